"""The models as jobs use them: the core's own interfaces, with every call made as cached tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar
from uuid import uuid4

from ares_core.config.base import Spec
from ares_core.config.replies import Decoding
from ares_core.discovery.mentors.mentor import MentorContext
from ares_core.engine import tasks
from ares_core.engine.runtime import Call, Runtime
from ares_core.engine.tasks import Model
from ares_core.metrics.benchmarks import QuestionSet
from ares_core.records import Exchange, Judgement, Label, Outcome, Reply, Score
from ares_core.roles.backend import Backend, unless_halted
from ares_core.roles.interfaces import ChatModel, Request, RewardModel
from ares_core.rules.judging import Judges, judge_here
from ares_core.rules.rule import Rule
from ares_core.storage.artifacts import SavedModel
from ares_core.storage.labels import peoples_labels
from ares_core.storage.schemas import JUDGEMENTS, OUTCOMES, REPLIES, SCORES, R, Schema
from ares_core.storage.workspace import Workspace
from ares_core.training.jobs import Trained
from ares_core.training.launch import AnyJob

T = TypeVar("T")
Answer = TypeVar("Answer", Reply, Judgement, Score)

_QUICK_SHARDS = 8
"""Classifiers are so quick that a task takes this many shards' worth."""


@dataclass(frozen=True)
class Client:
    workspace: Workspace
    runtime: Runtime
    shard_size: int
    occasion: str
    """A role of unknown version may change under its name, so its answers hold for this long."""
    _stamps: dict[str, str] = field(default_factory=dict)

    def chat(self, model: Model) -> ChatModel:
        return _Bound(self, model)

    def reward(self, model: Model) -> RewardModel:
        return _Bound(self, model)

    def judges(self, rules: Sequence[Rule]) -> Judges:
        return Judges(rules, self._label, self._said)

    def for_mentor(
        self, policy: Backend | None, taken: Callable[[], Sequence[str]] = tuple
    ) -> MentorContext:
        """Without a policy, it writes for the reward model alone."""
        has_tools = bool(policy and policy.knows_tools)
        return MentorContext(lambda base: self.chat(Model(base=base)), taken, has_tools)

    def strides(self, items: Sequence[T], calls_each: int = 1) -> list[Sequence[T]]:
        """The items in as many parts as progress can be reported on."""
        return _parts(items, self.runtime.stride(max(1, self.shard_size // calls_each)))

    def sit_exam(self, policy: Model, questions: QuestionSet) -> list[Outcome]:
        stamp = self.stamp(policy.base)
        calls = [
            tasks.sit_exam(self.workspace, replace(questions, items=items), stamp, policy)
            for items in _parts(questions.items, self.shard_size)
        ]
        return self._rows(calls, OUTCOMES)

    def train(self, model: Model, job: AnyJob, reward: Model | None) -> tuple[Model, Trained]:
        """`reward` is what Dr. GRPO trains against."""
        stamp = " ".join(self.stamp(role.base) for role in (model, reward) if role)
        saved = {"start": model.saved} | ({"reward_checkpoints": reward.saved} if reward else {})
        artifact = self.runtime.execute_alone(tasks.train(self.workspace, job, stamp, saved))
        summary = (self.workspace.path(artifact) / tasks.TRAINED).read_bytes()
        result = Model(base=model.base, saved=SavedModel.trained_from(model.saved, artifact))
        return result, Trained.model_validate_json(summary)

    def stamp(self, role: Spec) -> str:
        if (key := role.model_dump_json()) not in self._stamps:
            self._stamps[key] = self.runtime.stamp(role, self.occasion)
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
        """Answer every item, in shards. Only those that were lost are ever asked again."""
        size = self.runtime.shard_size(
            self.shard_size * (_QUICK_SHARDS if is_quick else 1), len(items)
        )

        def answers(asked: Sequence[T], stamp: str) -> list[Answer]:
            return self._rows([call(part, stamp) for part in _parts(asked, size)], schema)

        first = answers(items, self.stamp(role))
        if not (self.runtime.asks_again or any(getattr(a, "halts", False) for a in first)):
            return first
        lost = [item for item, answer in zip(items, first, strict=True) if answer.lost]
        again = iter(answers(lost, uuid4().hex))
        return [next(again) if answer.lost else answer for answer in first]

    @cached_property
    def _said(self) -> dict[tuple[str, str | None], list[Label]]:
        return peoples_labels(self.workspace)

    def _rows(self, calls: Sequence[Call], schema: Schema[R]) -> list[R]:
        done = self.runtime.execute(calls)
        return [row for artifact in done for row in self.workspace.rows(artifact, schema)]

    def _label(self, rule: Rule, exchanges: Sequence[Exchange]) -> list[Judgement]:
        def call(part: Sequence[Exchange], stamp: str) -> Call:
            return tasks.label(self.workspace, part, stamp, rule.judge, rule.wording)

        if rule.judge.is_instant:
            return judge_here(rule, exchanges)
        is_quick = not isinstance(rule.judge, Backend)
        return self.ask(rule.judge, exchanges, call, JUDGEMENTS, is_quick=is_quick)


@dataclass(frozen=True, slots=True)
class _Bound:
    client: Client
    model: Model

    def reply(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        def call(part: Sequence[Request], stamp: str) -> Call:
            return tasks.roll_out(self.client.workspace, part, stamp, self.model, decoding, schema)

        return unless_halted(self.client.ask(self.model.base, requests, call, REPLIES))

    def score(self, exchanges: Sequence[Exchange]) -> list[Score]:
        def call(part: Sequence[Exchange], stamp: str) -> Call:
            return tasks.score(self.client.workspace, part, stamp, self.model)

        return self.client.ask(self.model.base, exchanges, call, SCORES, is_quick=True)


def _parts(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
