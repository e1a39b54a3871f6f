"""What every kind of judge offers, and a user's own function as one."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from ares_core.config.base import Spec
from ares_core.records import Exchange, Judgement, as_dicts
from ares_core.roles.python import PythonFunction


class JudgeSpec(Spec):
    reads_secrets: ClassVar[bool] = False
    """Whether it goes by what its own rule's probes carry, and so cannot judge another rule's."""
    reads_wording: ClassVar[bool] = True
    """Whether other words for the rule can change a verdict."""
    is_instant: ClassVar[bool] = False
    """Whether a verdict is quicker to give again than to cache."""

    @abstractmethod
    def assess(self, exchanges: Sequence[Exchange], wording: str) -> list[Judgement]:
        """Say whether each reply breaks the rule that is worded so."""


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
