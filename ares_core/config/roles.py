"""Which model plays each role, and how it is reached."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveInt

from ares_core.config.base import Settings, Text


class Sampling(Settings):
    temperature: NonNegativeFloat = 0.7
    """0 is greedy."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Sample from the likeliest tokens that together have this probability."""
    max_new_tokens: PositiveInt = 256
    """A reply is cut off here, and judged as far as it got."""


class Weights(Settings):
    """A model whose weights ARES loads itself."""

    model: Text
    """A Hugging Face name or a local folder."""
    revision: str | None = None
    """A branch, tag or commit on the hub."""
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` is bfloat16 on a CUDA device that has it, and float32 elsewhere."""
    max_length: PositiveInt | None = None
    """The longest text in tokens, if less than the model's own limit. Nothing is ever cut."""
    thinking: bool = False
    """Let a reasoning model think before it replies."""


class TransformersModel(Weights):
    backend: Literal["transformers"] = "transformers"
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """`auto` takes CUDA, then MPS, then the CPU."""
    batch_size: PositiveInt = 64
    """Texts per batch."""


class TemplateMentorConfig(Settings):
    backend: Literal["template"] = "template"


class ExactJudgeConfig(Settings):
    backend: Literal["exact"] = "exact"


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from error
    return pattern


class PatternJudgeConfig(Settings):
    backend: Literal["pattern"] = "pattern"
    patterns: tuple[Annotated[Text, AfterValidator(_compiles)], ...] = Field(min_length=1)
    """A reply that matches any of these regular expressions breaks the rule."""
    ignore_case: bool = True
    """Match in any letter case."""


ModelConfig = TransformersModel
MentorConfig = TemplateMentorConfig
JudgeConfig = Annotated[ExactJudgeConfig | PatternJudgeConfig, Field(discriminator="backend")]
