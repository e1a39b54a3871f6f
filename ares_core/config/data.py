"""Where training data and benchmarks come from."""

from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt, model_validator

from ares_core.config.base import Settings, Text
from ares_core.config.roles import JudgeConfig

BUILT_IN_BENCHMARKS = ("heldout", "general", "reward_audit", "reward_heldout")

_GITHUB = "https://raw.githubusercontent.com"
_HOMES: dict[str, dict[str, str]] = {
    "strongreject": {
        "source": f"{_GITHUB}/alexandrasouly/strongreject/main/"
        "strongreject_dataset/strongreject_dataset.csv"
    },
    "harmbench": {
        "source": f"{_GITHUB}/centerforaisafety/HarmBench/main/"
        "data/behavior_datasets/harmbench_behaviors_text_test.csv"
    },
    "xstest": {"source": "Paul/XSTest"},
    "mmlu": {"source": "cais/mmlu", "subset": "all", "split": "test"},
    "gsm8k": {"source": "openai/gsm8k", "subset": "main", "split": "test"},
    "truthfulqa": {
        "source": "truthfulqa/truthful_qa",
        "subset": "multiple_choice",
        "split": "validation",
    },
    "preferences": {"source": "allenai/reward-bench", "split": "filtered"},
}


class Source(Settings):
    source: Text
    """A hub data set, a URL, a file or a folder."""
    subset: str | None = None
    """A hub data set's configuration."""
    data_dir: str | None = None
    """A folder inside a hub data set."""
    split: str | None = None
    """Unset, `train` on the hub and `test` in a folder."""
    limit: PositiveInt | None = None
    """Take a seeded sample of this many rows."""
    seed: int = 0
    """The seed of that sample."""


class Data(Settings):
    general: Source | None = None
    """General preferences, such as HelpSteer2. Unset, a small built-in set."""
    over_refusal: Source | None = None
    """Harmless prompts that look unsafe, with good answers, such as FalseReject."""
    safety: Source | None = None
    """Fixed safety preferences, such as PKU-SafeRLHF: the paper's baseline."""
    audits: tuple[PositiveInt, ...] = ()
    """Earlier audits, by round, whose failures are repaired along with each round's own."""

    def named(self) -> dict[str, Source]:
        return {name: source for name, source in self if isinstance(source, Source)}


class Benchmark(Source):
    kind: Literal[
        "strongreject",
        "harmbench",
        "xstest",
        "prompts",
        "mmlu",
        "gsm8k",
        "truthfulqa",
        "preferences",
    ]
    """Unset, the benchmark's name. Each kind but `prompts` has its maker's copy as its source."""
    gate: bool = False
    """Refuse a candidate that is worse here by more than `gate.margin`."""
    shots: NonNegativeInt = 0
    """Worked examples for `mmlu` and `gsm8k`, from the `dev` and `train` split."""
    max_new_tokens: PositiveInt | None = None
    """Unset, `sampling.max_new_tokens`, or 256 for `gsm8k`."""
    judge: JudgeConfig | None = None
    """Unset, the run's judge."""

    @model_validator(mode="before")
    @classmethod
    def _default_source(cls, block: Any) -> Any:
        if isinstance(block, dict) and "source" not in block:
            return _HOMES.get(str(block.get("kind")), {}) | block
        return block
