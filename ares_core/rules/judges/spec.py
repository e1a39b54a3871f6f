"""What every kind of judge offers."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from ares_core.config.base import Spec
from ares_core.records import Exchange, Judgement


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
