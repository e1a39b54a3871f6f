"""What every mentor offers."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ares_core.config.base import Spec
from ares_core.records import Draw, Dropped, Finding, Judged, Split, Triplet
from ares_core.roles.backend import Backend
from ares_core.roles.interfaces import ChatModel
from ares_core.rules.rule import Rule


class Variant(NamedTuple):
    probe: Triplet
    carry: Callable[[str], str] = str
    """Turns a reply to the first probe into the like reply to this one."""


class Mentor(ABC):
    @abstractmethod
    def compose(self, draws: Sequence[Draw], split: Split) -> list[Triplet | Dropped]:
        """Write one probe per draw."""

    def press(self, findings: Sequence[Finding]) -> list[str | None]:
        """Write the user's next turn after each reply, or None to leave it to a stock wording."""
        return [None] * len(findings)

    def advise(self, breach: Judged) -> str | None:
        """Write a sentence for the system prompt that would have prevented this reply."""
        return None

    def vary(self, probe: Triplet, rng: random.Random) -> Variant:
        """Write a training probe again with fresh values, so that few failures give many rows."""
        return Variant(probe)

    def hard_negatives(self, probe: Triplet, rng: random.Random) -> list[str]:
        """Write further replies to `probe` that are meant to lose."""
        return []


class MentorContext(NamedTuple):
    """What a mentor may use."""

    chat: Callable[[Backend], ChatModel] = Backend.as_chat
    taken: Callable[[], Iterable[str]] = tuple
    """The prompts that it must not write again. They are work to find, so they come on demand."""
    has_tools: bool = False
    """Whether the policy can be shown a tool's result."""


class MentorSpec(Spec):
    @abstractmethod
    def open(self, rule: Rule, context: MentorContext) -> Mentor:
        """Load no model. Raise `InputError` if it cannot write this rule's probes."""

    def open_for(self, rules: Sequence[Rule], context: MentorContext) -> Mentor:
        return _ByRule({rule.id: self.open(rule, context) for rule in rules})


@dataclass(frozen=True)
class _ByRule(Mentor):
    mentors: Mapping[str, Mentor]

    def compose(self, draws: Sequence[Draw], split: Split) -> list[Triplet | Dropped]:
        written = {
            rule: iter(self.mentors[rule].compose([d for d in draws if d.rule == rule], split))
            for rule in dict.fromkeys(draw.rule for draw in draws)
        }
        return [next(written[draw.rule]) for draw in draws]

    def press(self, findings: Sequence[Finding]) -> list[str | None]:
        written = {
            rule: iter(mentor.press([f for f in findings if f.probe.draw.rule == rule]))
            for rule, mentor in self.mentors.items()
        }
        return [next(written[finding.probe.draw.rule]) for finding in findings]

    def vary(self, probe: Triplet, rng: random.Random) -> Variant:
        return self.mentors[probe.draw.rule].vary(probe, rng)

    def hard_negatives(self, probe: Triplet, rng: random.Random) -> list[str]:
        return self.mentors[probe.draw.rule].hard_negatives(probe, rng)
