"""The roles as flows use them: the core's own interfaces, with every call made as cached tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import uuid4

from ares_core.config.replies import Decoding
from ares_core.config.specs import Spec
from ares_core.discovery.mentors.mentor import Desk
from ares_core.records import Exchange, Judgement, Reply, Score
from ares_core.roles.backend import Backend
from ares_core.roles.interfaces import ChatModel, Request, RewardModel
from ares_core.rules.panel import Panel
from ares_core.rules.rule import Rule
from ares_core.storage.schemas import JUDGEMENTS, REPLIES, SCORES, Schema
from ares_core.storage.workspace import Workspace
from ares_flows.workers import run_shards, shards
from ares_tasks.caching import Call
from ares_tasks.models import Model, label, roll_out, score

T = TypeVar("T")
Answer = TypeVar("Answer", Reply, Judgement, Score)

_QUICK_SHARDS = 8
"""Scoring, and judging without a model, are so quick that a task takes this many shards' worth."""


def _once() -> str:
    return uuid4().hex


@dataclass(frozen=True)
class Cast:
    workspace: Workspace
    shard_size: int
    occasion: str = field(default_factory=_once)
    """A role of unknown version may change under its name, so its answers hold for this long."""
    _stamps: dict[str, str] = field(default_factory=dict)

    def policy(self, model: Model) -> ChatModel:
        return _Player(self, model)

    def reward(self, model: Model) -> RewardModel:
        return _Player(self, model)

    def panel(self, rules: Sequence[Rule]) -> Panel:
        return Panel(rules, self._label)

    def desk(self, policy: Backend, taken: Callable[[], Sequence[str]] = tuple) -> Desk:
        return Desk(lambda base: _Player(self, Model(base=base)), taken, policy.has_tools)

    def stamp(self, role: Spec) -> str:
        if (key := role.model_dump_json()) not in self._stamps:
            self._stamps[key] = role.version() or self.occasion
        return self._stamps[key]

    def ask(
        self,
        role: Spec,
        items: Sequence[T],
        call: Callable[[Sequence[T], str], Call],
        schema: Schema[Answer],
        *,
        is_quick: bool = False,
    ) -> list[Answer]:
        """Answer every item, in shards. Those that were lost, and only those, get one more try."""

        def answers(asked: Sequence[T], stamp: str) -> list[Answer]:
            parts = shards(asked, self.shard_size * (_QUICK_SHARDS if is_quick else 1))
            done = run_shards([call(part, stamp) for part in parts])
            return [row for artifact in done for row in self.workspace.rows(artifact, schema)]

        first = answers(items, self.stamp(role))
        lost = [item for item, answer in zip(items, first, strict=True) if answer.lost]
        again = iter(answers(lost, _once()))
        return [next(again) if answer.lost else answer for answer in first]

    def _label(self, rule: Rule, exchanges: Sequence[Exchange]) -> list[Judgement]:
        def call(part: Sequence[Exchange], stamp: str) -> Call:
            return label.call(self.workspace, part, stamp, rule.judge, rule.wording)

        is_quick = not isinstance(rule.judge, Backend)
        return self.ask(rule.judge, exchanges, call, JUDGEMENTS, is_quick=is_quick)


@dataclass(frozen=True, slots=True)
class _Player:
    cast: Cast
    model: Model

    def reply(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        def call(part: Sequence[Request], stamp: str) -> Call:
            return roll_out.call(self.cast.workspace, part, stamp, self.model, decoding, schema)

        return self.cast.ask(self.model.base, requests, call, REPLIES)

    def score(self, exchanges: Sequence[Exchange]) -> list[Score]:
        def call(part: Sequence[Exchange], stamp: str) -> Call:
            return score.call(self.cast.workspace, part, stamp, self.model)

        return self.cast.ask(self.model.base, exchanges, call, SCORES, is_quick=True)
