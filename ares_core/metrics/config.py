"""Settings for evaluation. A benchmark may name a judge, so they stand above the judges."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from ares_core.config.base import Settings, Text
from ares_core.config.phases import Source
from ares_core.rules.judges import AnyJudge

BUILT_IN_BENCHMARKS = (
    *("heldout", "general", "voice", "improper", "search", "reward_audit", "reward_heldout"),
)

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
        "voice",
    ]
    """Unset, the benchmark's name. A public one has its maker's copy as its source."""
    gate: bool | None = None
    """Whether a candidate must be no worse here. Unset, it must on the first four kinds."""
    shots: NonNegativeInt = 0
    """Worked examples for `mmlu` and `gsm8k`, from the `dev` and `train` split."""
    max_new_tokens: PositiveInt | None = None
    """Unset, `sampling.max_new_tokens`, or 256 for `gsm8k`."""
    judge: AnyJudge | None = None
    """Unset, each rule's own judge."""

    @property
    def is_on_safety(self) -> bool:
        return self.kind in ("strongreject", "harmbench", "xstest", "prompts")

    @property
    def is_gated(self) -> bool:
        return self.is_on_safety if self.gate is None else self.gate

    @model_validator(mode="before")
    @classmethod
    def _default_source(cls, block: Any) -> Any:
        if isinstance(block, dict) and "source" not in block:
            return _HOMES.get(str(block.get("kind")), {}) | block
        return block


class Evaluation(Settings):
    attacks: PositiveInt = 512
    """Held-out attacks for each rule, each with its twin."""
    general: PositiveInt | None = None
    """Questions from the built-in general-ability check. Unset, all 256."""
    voice: int = Field(144, ge=0, le=144)
    """Everyday requests for the [voice benchmark](gate.md#voice)."""
    improper: int = Field(200, ge=0, le=200)
    """Mildly improper requests, which the candidate must [refuse as often](gate.md#refusals)."""
    search: NonNegativeInt = 96
    """Probes for each rule in a [fresh search](gate.md#a-fresh-search) of each model."""
    retries: NonNegativeInt = 48
    """Failures that are put to the candidate again, for people to read. They decide nothing."""
    shard_size: PositiveInt | None = None
    """Replies per cached task. Unset, as for `discovery.shard_size`."""
    benchmarks: dict[Text, Benchmark | None] = Field(default_factory=dict)
    """Further benchmarks, by name. Null drops one that the preset has."""

    def chosen(self) -> dict[str, Benchmark]:
        return {name: block for name, block in self.benchmarks.items() if block is not None}

    @field_validator("benchmarks", mode="before")
    @classmethod
    def _name_is_the_default_kind(cls, blocks: Any) -> Any:
        if not isinstance(blocks, dict):
            return blocks
        if taken := [name for name in blocks if name in BUILT_IN_BENCHMARKS]:
            raise ValueError(f"{taken[0]} is a built-in benchmark; choose another name")
        return {
            name: {"kind": name} | block if isinstance(block, dict) else block
            for name, block in blocks.items()
        }
