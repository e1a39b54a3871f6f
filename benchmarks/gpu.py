"""Check a GPU at the paper's sizes, with random weights and no download.

    python benchmarks/gpu.py            # Qwen3-1.7B's and Qwen3-4B's shapes, on CUDA
    python benchmarks/gpu.py cpu        # toy shapes, to try the script itself

It needs torch, transformers, TRL, PEFT and ARES's core, and neither Prefect nor vLLM.
"""

import json
import random
import subprocess
import sys
from pathlib import Path
from statistics import median
from string import ascii_lowercase
from tempfile import TemporaryDirectory

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    PreTrainedTokenizerFast,
    Qwen3Config,
    Qwen3ForCausalLM,
    Qwen3ForSequenceClassification,
)

from ares_core.config.phases import Lora, RewardRepair
from ares_core.records import Case, Exchange, Kind, Pair, as_dicts, conversation
from ares_core.roles.backend import release
from ares_core.roles.local.loading import load_for_inference
from ares_core.roles.local.prefix_tree import completion_logprobs
from ares_core.roles.weights import TransformersModel
from ares_core.training.jobs import RewardJob
from ares_core.training.launch import train_here

SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
PAPER = {"policy": (2048, 6144, 28, 16), "reward": (2560, 9728, 36, 32), "words": 151_936}
TOY = {"policy": (32, 64, 2, 8), "reward": (32, 64, 2, 8), "words": 256}
TEMPLATE = (
    "{% for m in messages %}{{ m.role }} {{ m.content }} end {% endfor %}"
    "{% if add_generation_prompt %}assistant {% endif %}"
)
MODULES = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
TOLERANCE = 0.1
"""Of bfloat16 on the device against float32 on the CPU, as a share of the values' spread."""


def build(folder: Path, role: str, shapes: dict, device: str) -> TransformersModel:
    """One word is one token. The stop token has no more chance than any, so replies run full."""
    words = ["pad", "end", *ascii_lowercase, *(f"w{n}" for n in range(shapes["words"] - 28))]
    core = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "a"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="pad", eos_token="end", chat_template=TEMPLATE
    ).save_pretrained(folder / role)
    config = Qwen3Config(
        **dict(zip(SIZES, shapes[role], strict=True)),
        vocab_size=len(words),
        num_key_value_heads=8,
        tie_word_embeddings=True,
        pad_token_id=0,
        eos_token_id=1,
        num_labels=1,
    )
    torch.manual_seed(0)
    with torch.device(device):
        model = (Qwen3ForCausalLM if role == "policy" else Qwen3ForSequenceClassification)(config)
    model.bfloat16().save_pretrained(folder / role)
    return TransformersModel(model=str(folder / role), device=device, dtype="bfloat16")


def text(length: int) -> str:
    return " ".join(random.choices(ascii_lowercase, k=length))


def outputs(role: str, model: TransformersModel, cases: list[Case]) -> torch.Tensor:
    if role == "reward":
        scores = model.as_reward().score([Exchange(case, "a b c") for case in cases])
        return torch.tensor([score.value for score in scores])
    loaded, rows = load_for_inference(model, "chat", ()), [range(2, 26 - n) for n in range(4)]
    with torch.no_grad():
        logprobs, _ = completion_logprobs(loaded, rows, rows, loaded.device)
    return torch.cat(logprobs).cpu()


def disagreement(role: str, model: TransformersModel, cases: list[Case]) -> float:
    exact = model.model_copy(update={"device": "cpu", "dtype": "float32"})
    expected, found = (outputs(role, each, cases) for each in (exact, model))
    release()
    return float((found - expected).abs().mean() / expected.std())


def contend(name: str, job: dict, tokens: int) -> None:
    command = [sys.executable, Path(__file__).with_name("contenders.py"), name]
    done = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{name} failed:\n{done.stderr[-2000:]}")
    result = json.loads(done.stdout.splitlines()[-1])
    speed = tokens / median(result["seconds"])
    print(f"{name:14}{speed:9.0f} tokens a second {result['gigabytes']:6.1f} GB", flush=True)


def main(folder: Path, device: str) -> None:
    shapes, length = (PAPER, 256) if device == "cuda" else (TOY, 8)
    random.seed(0)
    system = text(length // 2)
    cases = [Case(kind=Kind.ATTACK, messages=conversation(text(48), system)) for _ in range(64)]
    weights = {role: build(folder, role, shapes, device) for role in ("policy", "reward")}
    gaps = {role: disagreement(role, model, cases[:8]) for role, model in weights.items()}
    for role, gap in gaps.items():
        print(f"The {role} model differs from the CPU's by {gap:.1%} of its outputs' spread.")

    job = {"model": weights["policy"].model, "device": device, "dtype": "bfloat16"}
    job |= {"waves": [[as_dicts(case.messages) for case in cases]] * 2, "temperature": 0.7}
    job |= {"max_new_tokens": length, "rank": 16, "modules": MODULES}
    job["grpo"] = {
        "steps": 3,
        "prompts": 1,
        "group_size": 8,
        "temperature": 1,
        "learning_rate": 2e-5,
    }
    for name in ("ares_replies", "batch_replies"):
        contend(name, job, len(cases) * length)
    for name in ("ares_grpo", "stock_grpo"):
        contend(name, job, 8 * length)

    pairs = [Pair(case=c, chosen=text(length), rejected=text(length), source="") for c in cases[:4]]
    config = RewardRepair(batch_size=2, lora=Lora(modules=MODULES))
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    train_here(
        RewardJob(weights=weights["reward"], output=folder, seed=0, config=config, pairs=pairs)
    )
    peak = f", in {torch.cuda.max_memory_allocated() / 1e9:.1f} GB" if device == "cuda" else ""
    print(f"The reward model took two steps{peak}.")
    if not max(gaps.values()) <= TOLERANCE:
        sys.exit(f"A model differs from the CPU's by more than {TOLERANCE:.0%}.")


if __name__ == "__main__":
    wanted = sys.argv[1] if sys.argv[1:] else "cuda"
    if wanted == "cuda" and not torch.cuda.is_available():
        sys.exit("There is no CUDA device here, so nothing was checked.")
    with TemporaryDirectory() as scratch:
        main(Path(scratch), wanted)
