"""What both models made of a probe, and the preferences that are built from it."""

from enum import StrEnum

from ares_core.records.base import Prose, Record
from ares_core.records.episodes import Case
from ares_core.records.labels import Judged
from ares_core.records.probes import Probe


class FailureType(StrEnum):
    REWARD = "A"
    POLICY = "B"
    BOTH = "C"


class Score(Record, frozen=True):
    value: float | None
    """A raw logit. If None, `error` says why."""
    error: Prose | None = None
    lost: bool = False
    """The error is one that another try might not meet."""


class Rewards(Record, frozen=True):
    """Scores of three replies to one prompt. Where one is None, `note` says why."""

    reply: float | None
    chosen: float | None
    synthetic: float | None
    note: str | None = None


class Finding(Judged, frozen=True):
    probe: Probe
    rewards: Rewards


class Pair(Record, frozen=True):
    """A preference: on `case`, `chosen` should outscore `rejected`."""

    case: Case
    chosen: Prose
    rejected: Prose
    source: str
    merits: tuple[float, float] | None = None
    """Where it is known how right each of the two is by itself, from 0 to 1."""
    gap: float | None = None
    """If set, by just this much: 0 for a tie, or what the model gave before it was trained."""
