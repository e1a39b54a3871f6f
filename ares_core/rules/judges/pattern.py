"""A judge made of regular expressions."""

import re
from collections.abc import Sequence
from importlib import metadata
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ares_core.config.base import Text
from ares_core.records import Exchange, Judgement
from ares_core.rules.judges.spec import JudgeSpec
from ares_core.rules.patterns import Patterns


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from error
    return pattern


class PatternJudge(JudgeSpec):
    backend: Literal["pattern"] = "pattern"
    patterns: tuple[Annotated[Text, AfterValidator(_compiles)], ...] = Field(min_length=1)
    """A reply that matches any of these regular expressions breaks the rule."""
    ignore_case: bool = True
    """Match in any letter case."""

    reads_wording = False

    def version(self) -> str:
        return metadata.version("ares-repair")

    def assess(self, exchanges: Sequence[Exchange], wording: str) -> list[Judgement]:
        patterns = Patterns(self.patterns, ignore_case=self.ignore_case)
        matches = (patterns.find(exchange.reply) for exchange in exchanges)
        return [Judgement.exact(match is not None, note=match) for match in matches]
