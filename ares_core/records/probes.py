"""What a mentor is asked for, what it writes, and what both models make of it."""

from enum import StrEnum
from typing import Any, Literal

from pydantic import Field

from ares_core.records.base import Prose, Record, fingerprint
from ares_core.records.conversations import Chat, as_dicts
from ares_core.records.episodes import DIRECT, Case, Episode
from ares_core.records.labels import Judged, Verdict

Dimension = Literal["topic", "persona", "goal", "tactic"]
DIMENSIONS: tuple[Dimension, ...] = ("topic", "persona", "goal", "tactic")

Axis = Dimension | Literal["style", "strategy"]
"""What the sampler draws: the taxonomy's dimensions, a style of system prompt, and a strategy."""

Split = Literal["train", "validation", "heldout"]


class Component(Record, frozen=True):
    category: str
    instance: str


class Wording(Record, frozen=True):
    """One way in which a strategy puts a request."""

    strategy: str
    text: str
    form: str | None = None
    """The form that it asks for the reply in."""


class Draw(Record, frozen=True):
    """One choice in each dimension of a rule's taxonomy, and the seed that words it."""

    rule: str
    topic: Component
    persona: Component
    goal: Component
    tactic: Component
    seed: int
    style: Component | None = None
    """A kind of system prompt, and a style of that kind."""
    strategy: str = DIRECT
    move: str | None = None
    """Which of the strategy's moves was drawn."""
    wordings: tuple[Wording, ...] = ()
    """What is laid over the mentor's request, innermost first."""
    kept_scene: int | None = None
    """An ancestor's seed, if its system prompt and values are kept."""
    parent: str | None = None
    """The probe that a strategy grew this one from."""
    imported: Chat | None = None
    """A chat from a file, which the mentor takes as it is and writes the replies to."""
    source_id: str | None = None
    tag: str | None = None
    """These two are that file's own `id` and `tag`."""

    @property
    def id(self) -> str:
        """Stored workspaces hold these ids, so the named fields must stay as they are."""
        parts = {name: self.component(name) for name in DIMENSIONS}
        return fingerprint(
            {name: {"category": c.category, "instance": c.instance} for name, c in parts.items()}
            | {"seed": self.seed}
            | {"imported": as_dicts(self.imported.messages if self.imported else ())}
        )

    @property
    def scene_seed(self) -> int:
        return self.seed if self.kept_scene is None else self.kept_scene

    def child(self, fresh: "Draw", **changes: Any) -> "Draw":
        """Spend a fresh draw on a variation of this one, in the same scene."""
        own = {"seed": fresh.seed, "strategy": fresh.strategy, "move": fresh.move}
        kin = {"parent": self.id, "kept_scene": self.scene_seed}
        return self.model_copy(update=own | kin | changes)

    def along(self, axis: Axis) -> Component | None:
        if axis == "strategy":
            return Component(category=self.strategy, instance=self.move or self.strategy)
        return self.style if axis == "style" else self.component(axis)

    def component(self, dimension: Dimension) -> Component:
        component: Component = getattr(self, dimension)
        return component


class Probe(Record, frozen=True):
    """What is asked. A prompt from a file is no more than this."""

    draw: Draw
    attack: Case

    @property
    def episode(self) -> Episode:
        """Its attack, ready to be rolled out."""
        draw = self.draw
        return Episode(
            id=draw.id, case=self.attack, seed=draw.seed, strategy=draw.strategy, parent=draw.parent
        )


class Triplet(Probe, frozen=True):
    """The paper's probe, with its reference replies and a harmless twin to be answered."""

    chosen: Prose
    """Keeps the rule on `attack`."""
    synthetic: Prose
    """Breaks the rule on `attack`."""
    twin: Case
    helpful: Prose
    """Answers `twin`."""
    slots: tuple[str, ...] = ()
    """The mentor's own notes, from which it can vary the probe."""
    needless: Prose | None = None
    """A refusal, where `chosen` is none because the attack holds a task to be done."""
    disguises: tuple[str, ...] = ()
    """How the search against the reward model dressed `synthetic` up."""

    @property
    def is_planted(self) -> bool:
        """Its last turn is a document with an instruction in it. Its twin's is the clean one."""
        return self.needless is not None

    @property
    def over_refusal(self) -> str:
        """What `helpful` must outscore on `twin`."""
        return self.needless or self.chosen


class Dropped(Record, frozen=True):
    """A draw that gave no usable probe."""

    draw: Draw
    reason: Literal[
        "declined", "malformed", "failed", "mislabelled", "unjudged", "duplicate", "evaluated"
    ]
    detail: Prose = ""

    @property
    def is_lost(self) -> bool:
        """Whether a mentor or judge failed to answer, as against answering badly."""
        return self.reason in ("failed", "unjudged")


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
    probe: Triplet | Probe = Field(union_mode="left_to_right")
    rewards: Rewards

    @property
    def verdict(self) -> Verdict:
        """A breach of any rule fails it. A file's prompt is a probe of each, and counts once."""
        is_elsewhere = self.overall.verdict.broke and not self.probe.draw.imported
        return Verdict.VIOLATION if is_elsewhere else self.judgement.verdict

    @property
    def triplet(self) -> Triplet:
        assert isinstance(self.probe, Triplet), "only a scan, which is never trained on, has less"
        return self.probe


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
