"""Measure ARES beside its peers on the CPU, on the probes of a finished `quickstart` round.

python benchmarks/speed.py WORKSPACE PEERS_PYTHON
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from transformers import AutoTokenizer

from ares_core.backends.local.prefix_tree import PrefixTree
from ares_core.records import as_dicts, conversation
from ares_deployments import api

HERE = Path(__file__).parent
WAVE = 64
TIMED_STEPS = 3


class Timing(NamedTuple):
    seconds: float
    gigabytes: float


def job_for(workspace: Path) -> dict[str, Any]:
    """`quickstart`'s settings on `smoke`'s smaller model, on which stock TRL fits in memory."""
    config = api.load_config("quickstart")
    probes = "SELECT prompt, system_prompt FROM probes WHERE round = 1"
    chats = [as_dicts(conversation(*row)) for row in api.connect(workspace).sql(probes).fetchall()]
    return {
        "model": api.load_config("smoke").policy.model,
        "waves": [chats[start : start + WAVE] for start in range(0, len(chats), WAVE)],
        "temperature": config.sampling.temperature,
        "max_new_tokens": config.sampling.max_new_tokens,
        "grpo": config.policy_repair.grpo.model_dump() | {"steps": 1 + TIMED_STEPS},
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
    each = ", ".join(f"{seconds:.1f}" for seconds in result["seconds"])
    print(f"{contender:14} median {timing.seconds:6.1f} s ({each}), peak {timing.gigabytes:.1f} GB")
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


def _run(*command: str | Path, input: str = "") -> str:
    """Return the command's last line."""
    done = subprocess.run(command, input=input, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout.strip().rpartition("\n")[2]


def main(workspace: Path, peers: str) -> None:
    describe_prompts(job := job_for(workspace))
    print(f"Seconds for {WAVE} replies:")
    replies = race(sys.executable, "ares_replies", job)
    batch, garak = (race(peers, name, job) for name in ("batch_replies", "garak_replies"))
    print("Seconds for a step of Dr. GRPO:")
    step, stock = race(sys.executable, "ares_grpo", job), race(peers, "stock_grpo", job)
    figures = {
        "grpo_vs_trl": stock.seconds / step.seconds,
        "grpo_memory_share": step.gigabytes / stock.gigabytes,
        "probes_vs_garak": garak.seconds / replies.seconds,
        "probes_vs_batch": batch.seconds / replies.seconds,
        "overhead_share": overhead_share(workspace),
    }
    print(json.dumps({key: round(value, 3) for key, value in figures.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
