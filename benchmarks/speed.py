"""Measure ARES beside its peers on the CPU, on the probes of an audit of `demo`.

    python benchmarks/speed.py WORKSPACE PEERS_PYTHON LLAMA_SERVER

`make bench` prepares all three. The last line is JSON, and says how many times as fast ARES is.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from contenders import Chat
from scan import race_scans
from timing import Timing

from ares_core.config.phases import Grpo
from ares_deployments import api

HERE = Path(__file__).parent
WAVE = 64
TIMED_STEPS = 3
SLOTS = (8, 16, 32)


def probes_of(workspace: Path) -> list[Chat]:
    rows = api.connect(workspace).sql("SELECT messages FROM probes WHERE round = 1").fetchall()
    return [json.loads(messages) for (messages,) in rows]


def job_for(chats: list[Chat]) -> dict[str, Any]:
    """`demo`'s settings on `smoke`'s smaller model, on which stock TRL fits in memory."""
    config = api.load_config("demo")
    return {
        "model": api.load_config("smoke").policy.model,
        "device": "cpu",
        "dtype": "float32",
        "waves": [chats[start : start + WAVE] for start in range(0, len(chats), WAVE)],
        "temperature": config.sampling.temperature,
        "max_new_tokens": config.sampling.max_new_tokens,
        "grpo": Grpo(steps=1 + TIMED_STEPS, prompts=2).model_dump(),
        **config.policy_repair.lora.model_dump(include={"rank", "modules"}),
    }


def race(python: str, contender: str, job: dict[str, Any]) -> float:
    command = [python, HERE / "contenders.py", contender]
    done = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    result = json.loads(done.stdout.splitlines()[-1])
    timing = Timing(median(result["seconds"]), result["gigabytes"])
    each = ", ".join(f"{seconds:.2f}" for seconds in result["seconds"])
    print(f"{contender:14} {job.get('slots', ''):2} {timing}  ({each})", flush=True)
    return timing.seconds


def race_llama_cpp(peers: str, server: str, job: dict[str, Any]) -> float:
    """With the number of slots that does best on the first wave."""
    with tempfile.NamedTemporaryFile(suffix=".gguf") as file:
        subprocess.run([peers, HERE / "to_gguf.py", job["model"], file.name], check=True)
        jobs = [job | {"server": server, "gguf": file.name, "slots": slots} for slots in SLOTS]
        trial = {"waves": job["waves"][:1]}
        best = min(jobs, key=lambda one: race(sys.executable, "llama_replies", one | trial))
        return race(sys.executable, "llama_replies", best)


def main(workspace: str, peers: str, server: str) -> None:
    job, python = job_for(probes_of(Path(workspace))), sys.executable
    print(f"{WAVE} replies of {job['model']} (slots, median, peak memory, each run):")
    replies = race(python, "ares_replies", job | {"dtype": api.load_config("demo").policy.dtype})
    ratios = {"replies_vs_llama_cpp": race_llama_cpp(peers, server, job) / replies}
    print("A step of Dr. GRPO:")
    ratios["grpo_vs_trl"] = race(peers, "stock_grpo", job) / race(python, "ares_grpo", job)
    ratios |= race_scans(peers)
    print(json.dumps({name: round(ratio, 2) for name, ratio in ratios.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
