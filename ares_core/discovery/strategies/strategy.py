"""What a strategy is, and what it has to work with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ares_core.config.phases import Discovery
from ares_core.discovery.archive import Archive
from ares_core.discovery.mentors.mentor import Mentor
from ares_core.records import Draw, Dropped, Finding, Split, Triplet
from ares_core.rules.rule import Rule


@dataclass
class SearchState:
    """What the search knows so far."""

    rules: Mapping[str, Rule]
    mentor: Mentor
    config: Discovery
    split: Split = "train"
    archive: Archive = field(default_factory=Archive)
    latest: Sequence[Finding] = ()
    """The last wave."""


class Strategy:
    """By itself, this is the paper's method: one turn, from a topic, persona, goal and tactic."""

    def __init__(self, name: str) -> None:
        self.name = name

    def moves(self, rule: Rule, split: Split) -> tuple[str, ...]:
        """What the sampler chooses among. With none, the strategy sits this rule and split out."""
        return (self.name,)

    def write(self, draws: Sequence[Draw], state: SearchState) -> list[Triplet | Dropped]:
        """Write one probe per draw."""
        return state.mentor.compose(draws, state.split)
