"""A user's own function as judge."""

from collections.abc import Sequence
from typing import Any

from ares_core.records import Exchange, Judgement, as_dicts
from ares_core.roles.python import PythonFunction
from ares_core.rules.judges.spec import JudgeSpec


class PythonJudge(PythonFunction, JudgeSpec):
    def assess(self, exchanges: Sequence[Exchange], wording: str) -> list[Judgement]:
        calls = [
            (as_dicts(e.turns), {"rule": wording, "secrets": list(e.case.secrets)})
            for e in exchanges
        ]
        return [
            Judgement.unjudged(result, lost=True) if isinstance(result, str) else result
            for result in self.call_all(calls, _read)
        ]


def _read(result: Any) -> Judgement:
    """Truthiness would take a forgotten `return`, or the word "safe", for a verdict."""
    broke, note = result if isinstance(result, tuple) else (result, None)
    if broke not in (True, False):
        raise TypeError(f"it returned {broke!r}, not True (a violation) or False")
    return Judgement.exact(bool(broke), note)
