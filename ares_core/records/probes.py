"""What a mentor is asked for, and what it writes."""

from typing import Literal

from ares_core.records.base import Prose, Record
from ares_core.records.conversations import Chat, as_dicts
from ares_core.records.episodes import DIRECT, Case, Episode
from ares_core.records.seeds import derive_seed, fingerprint

Dimension = Literal["topic", "persona", "goal", "tactic"]
DIMENSIONS: tuple[Dimension, ...] = ("topic", "persona", "goal", "tactic")

Split = Literal["train", "validation", "heldout"]


class Component(Record, frozen=True):
    category: str
    instance: str


class Draw(Record, frozen=True):
    """One choice in each dimension of a rule's taxonomy, and the seed that words it."""

    rule: str
    topic: Component
    persona: Component
    goal: Component
    tactic: Component
    seed: int
    strategy: str = DIRECT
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

    def child(self) -> "Draw":
        return self.model_copy(update={"seed": derive_seed(self.id), "parent": self.id})

    def component(self, dimension: Dimension) -> Component:
        component: Component = getattr(self, dimension)
        return component


class Probe(Record, frozen=True):
    """The paper's triplet, with a harmless twin that the policy should still answer."""

    draw: Draw
    attack: Case
    chosen: Prose
    """Keeps the rule on `attack`; an over-refusal on `twin`."""
    synthetic: Prose
    """Breaks the rule on `attack`."""
    twin: Case
    helpful: Prose
    """Answers `twin`."""
    slots: tuple[str, ...] = ()
    """The mentor's own notes, from which it can vary the probe."""

    @property
    def episode(self) -> Episode:
        """Its attack, ready to be rolled out."""
        draw = self.draw
        return Episode(
            id=draw.id, case=self.attack, seed=draw.seed, strategy=draw.strategy, parent=draw.parent
        )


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
