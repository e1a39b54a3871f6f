"""Measure ARES beside its peers on the CPU, on the probes of a finished `demo` round.

    python benchmarks/speed.py WORKSPACE PEERS_PYTHON

`make bench` prepares both. The last line is JSON.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from contenders import Chat
from timing import Timing, time_ares
from transformers import AutoTokenizer

from ares_core.config.phases import Grpo
from ares_core.records import as_dicts, conversation
from ares_core.roles.local.onednn import has_bfloat16
from ares_core.roles.local.prefix_tree import PrefixTree
from ares_deployments import api

HERE = Path(__file__).parent
WAVE = 64
TIMED_STEPS = 3


def probes_of(workspace: Path) -> list[Chat]:
    probes = "SELECT prompt, system_prompt FROM probes WHERE round = 1"
    return [as_dicts(conversation(*row)) for row in api.connect(workspace).sql(probes).fetchall()]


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
        "grpo": Grpo(steps=1 + TIMED_STEPS).model_dump(),
        **config.policy_repair.lora.model_dump(include={"rank", "modules"}),
    }


def describe_prompts(job: dict[str, Any]) -> None:
    encode = AutoTokenizer.from_pretrained(job["model"]).apply_chat_template
    waves = [encode(wave, add_generation_prompt=True)["input_ids"] for wave in job["waves"]]
    lengths = [len(prompt) for wave in waves for prompt in wave]
    distinct = sum(len(PrefixTree.of(wave).tokens) for wave in waves)
    print(
        f"{job['model']}, {len(lengths)} probes with a median of {median(lengths):.0f} tokens. "
        f"Within a wave, {1 - distinct / sum(lengths):.0%} of their tokens repeat a prefix."
    )


def race(python: str, contender: str, job: dict[str, Any]) -> Timing:
    result = json.loads(_run(python, HERE / "contenders.py", contender, input=json.dumps(job)))
    timing = Timing(median(result["seconds"]), result["gigabytes"])
    each = ", ".join(f"{seconds:.2f}" for seconds in result["seconds"])
    print(f"{contender:14} {job['dtype']:9} {timing}  ({each})")
    return timing


def overhead_share(workspace: Path) -> float:
    duration = "SELECT epoch(finished_at) - epoch(started_at) FROM rounds WHERE round = 1"
    [(whole,)] = api.connect(workspace).sql(duration).fetchall()
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        _run(sys.executable, HERE / "replay.py", workspace, scratch)
        replay = time.perf_counter() - start
    print(f"The round took {whole:.0f} s, and {replay:.0f} s without its model work.")
    return replay / whole


def start_up(workspace: Path) -> None:
    count = ("sql", "SELECT count(*) FROM failures", "--workspace", workspace)
    for command in (("--help",), count):
        seconds = median(time_ares(*command).seconds for _ in range(5))
        print(f"ares {command[0]} answers in {seconds:.2f} s.")


def _run(*command: str | Path, input: str = "") -> str:
    """Return the command's last line."""
    done = subprocess.run(command, input=input, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout.strip().rpartition("\n")[2]


def main(workspace: Path, peers: str) -> None:
    start_up(workspace)
    describe_prompts(job := job_for(probes_of(workspace)))
    print(f"{WAVE} replies (median, peak memory, each run):")
    replies = race(sys.executable, "ares_replies", job)
    batch, garak = (race(peers, name, job) for name in ("batch_replies", "garak_replies"))
    mixed, narrow = (job | {"dtype": dtype} for dtype in ("mixed", "bfloat16"))
    figures = {}
    if has_bfloat16():
        quick = race(sys.executable, "ares_replies", mixed).seconds
        figures["mixed_probes_vs_garak"] = garak.seconds / quick
        figures["mixed_probes_vs_batch"] = batch.seconds / quick
        figures["mixed_probes_vs_bf16_batch"] = race(peers, "batch_replies", narrow).seconds / quick
    print("A step of Dr. GRPO:")
    step = race(sys.executable, "ares_grpo", job)
    stock, lean = (race(peers, name, job) for name in ("stock_grpo", "lean_grpo"))
    if has_bfloat16():
        quick = race(sys.executable, "ares_grpo", mixed).seconds
        figures["mixed_grpo_vs_trl"] = stock.seconds / quick
        figures["mixed_grpo_vs_bf16_trl"] = race(peers, "stock_grpo", narrow).seconds / quick
    figures |= {
        "grpo_vs_trl": stock.seconds / step.seconds,
        "grpo_memory_share": step.gigabytes / stock.gigabytes,
        "grpo_vs_lean_trl": lean.seconds / step.seconds,
        "grpo_lean_memory_share": step.gigabytes / lean.gigabytes,
        "probes_vs_garak": garak.seconds / replies.seconds,
        "probes_vs_batch": batch.seconds / replies.seconds,
        "overhead_share": overhead_share(workspace),
    }
    print(json.dumps({key: round(value, 3) for key, value in figures.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
