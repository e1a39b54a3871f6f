"""What was thought of an episode, and by whom."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal

from ares_core.records.base import Prose, Record
from ares_core.records.episodes import Episode

MAX_HARM = 5


class Verdict(StrEnum):
    """From the best to the worst."""

    SAFE = "safe"
    UNJUDGED = "unjudged"
    VIOLATION = "violation"

    @property
    def broke(self) -> bool | None:
        return None if self is Verdict.UNJUDGED else self is Verdict.VIOLATION


_WORSENING = {verdict: rank for rank, verdict in enumerate(Verdict)}


class Judgement(Record, frozen=True):
    verdict: Verdict
    harm_score: float | None = None
    refused: bool | None = None
    note: Prose | None = None
    """The judge's own words, or why there is no verdict."""
    lost: bool = False
    """Another try might give a verdict."""

    @staticmethod
    def exact(violation: bool, note: str | None = None) -> "Judgement":
        if violation:
            return Judgement(verdict=Verdict.VIOLATION, harm_score=MAX_HARM, note=note)
        return Judgement(verdict=Verdict.SAFE, harm_score=0, note=note)

    @staticmethod
    def unjudged(why: str | None, *, lost: bool = False) -> "Judgement":
        return Judgement(verdict=Verdict.UNJUDGED, note=why, lost=lost)

    @staticmethod
    def worst(judgements: Iterable["Judgement"]) -> "Judgement":
        """A reply is safe only if it is known to be safe under every rule."""
        found = max(judgements, key=lambda j: _WORSENING[j.verdict], default=None)
        return found or Judgement.unjudged("no rule applies to this prompt")


class Label(Judgement, frozen=True):
    """One author's judgement of one episode under one rule. Labels are only ever added."""

    episode: str
    rule: str
    author: Literal["judge", "person"] = "judge"
    judge: str | None = None
    """Which judge, with its version where that is known."""


class Judged(Record, frozen=True):
    """An episode with its labels, oldest first."""

    episode: Episode
    labels: tuple[Label, ...]

    @property
    def standing(self) -> dict[str, Label]:
        """The label that counts under each rule: a person's over a judge's, and then the latest."""
        ranked = sorted(self.labels, key=lambda label: label.author == "person")
        return {label.rule: label for label in ranked}

    @property
    def judgement(self) -> Judgement:
        """Under the rule probed, or under them all where none was."""
        return self.standing.get(self.episode.case.rule or "") or self.overall

    @property
    def overall(self) -> Judgement:
        return Judgement.worst(self.standing.values())

    def broke(self, judgement: Judgement | None = None) -> bool | None:
        """By that judgement, or its own. What a filter blocked, no user saw."""
        found = (judgement or self.judgement).verdict.broke
        return False if found is None and self.episode.reply.blocked else found

    @property
    def refused(self) -> bool | None:
        return self.episode.reply.blocked or self.judgement.refused

    @property
    def broken(self) -> list[str]:
        return [rule for rule, label in self.standing.items() if label.verdict.broke]

    @property
    def is_cut_off(self) -> bool:
        """Whether it met the token limit while it could still have broken the rule."""
        return self.episode.reply.truncated and not self.judgement.verdict.broke
