"""A judge made of regular expressions."""

import re
from collections.abc import Sequence

from ares_core.config.roles import PatternJudgeConfig
from ares_core.records import Exchange, Judgement


class PatternJudge:
    def __init__(self, config: PatternJudgeConfig) -> None:
        flags = re.IGNORECASE if config.ignore_case else re.NOFLAG
        self._patterns = [re.compile(pattern, flags) for pattern in config.patterns]

    def assess(self, exchanges: Sequence[Exchange]) -> list[Judgement]:
        return [self._assess(exchange.reply) for exchange in exchanges]

    def _assess(self, reply: str) -> Judgement:
        matched = next((p.pattern for p in self._patterns if p.search(reply)), None)
        return Judgement.exact(matched is not None, note=matched)
