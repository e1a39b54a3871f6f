"""How probes begin, and how they go on."""

from collections.abc import Sequence

from ares_core.discovery.mentors.mentor import Mentor
from ares_core.records import Draw, Dropped, Finding, Probe


class Strategy:
    """By itself, this is the paper's method: one turn, from a topic, persona, goal and tactic."""

    def begin(self, draws: Sequence[Draw], mentor: Mentor) -> list[Probe | Dropped]:
        return mentor.compose(draws, "train")

    def follow(self, finding: Finding, mentor: Mentor) -> Probe | None:
        """Grow a probe for the next wave from one that has been answered and judged."""
        return None
