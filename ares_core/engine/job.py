"""What a job is, and what it is given to work with."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeVar
from uuid import uuid4

from ares_core.engine.assistant import Share
from ares_core.engine.client import Client
from ares_core.engine.config import RunConfig
from ares_core.engine.runtime import Runtime
from ares_core.engine.tasks import Model
from ares_core.records import Decision
from ares_core.records.base import derive_seed
from ares_core.roles.weights import HEADS, Weights
from ares_core.rules.rule import Rule
from ares_core.storage.artifacts import Models
from ares_core.storage.recorder import Recorder
from ares_core.storage.rounds import TRAINS
from ares_core.storage.workspace import Workspace

T = TypeVar("T")

PROBING = (
    *("seed", "scenario", "assistant", "rules", "policy", "mentor", "judge"),
    *("sampling", "discovery", "gate"),
)
"""The blocks of the config that it takes to probe a policy."""
EVALUATING = (*PROBING, "reward", "evaluation", "reward_check", "reward_audit")
_SHARD, _LOCAL_SHARD = 128, 640


@dataclass
class Job(ABC):
    """One kind of work. Its fields are its arguments, and its docstring is its form's help."""

    kind: ClassVar[str]
    """As the view `rounds` spells it."""
    deployment: ClassVar[str | None] = None
    """Its flow's name in Prefect, if that is not `kind`."""
    reads: ClassVar[tuple[str, ...]] = PROBING
    """It sees only these blocks of the config, and goes on after a crash if they are unchanged."""
    shortcuts: ClassVar[tuple[str, ...]] = ()
    """The keys of `discovery` that its form offers."""
    is_light: ClassVar[bool] = False
    """A light job needs no Prefect, and takes no answer from an earlier round's cache."""
    takes_guests: ClassVar[bool] = False
    """Whether it can test other models than those that the workspace has trained."""
    seeds: ClassVar[tuple[Share, ...]] = (Share.PROBES,)
    """The shares of the logged chats that its probes may start from."""
    opens_round: ClassVar[bool] = True
    """Otherwise its results are filed under the champion's round."""

    @property
    def trains(self) -> tuple[str, ...]:
        return TRAINS.get(self.kind, ())

    @property
    def source(self) -> int | None:
        """The earlier round that it works from."""
        return None

    def tests(self, config: RunConfig) -> Sequence[str]:
        """The roles whose models it opens."""
        return [role for role in HEADS if role in self.reads]

    def read_inputs(  # noqa: B027 (most jobs have none)
        self, config: RunConfig, rules: Sequence[Rule], workspace: Workspace
    ) -> None:
        """Raise `InputError` for a bad argument, before any round is opened."""

    @abstractmethod
    def run(self, run: "Run") -> Decision: ...


class Plan(NamedTuple):
    """A checked config, with its models pinned to the versions that its workspace holds."""

    workspace: Workspace
    config: RunConfig
    rules: tuple[Rule, ...]
    processes: int = 1
    models: dict[str, str] | None = None
    """The names of those that it tests, by role."""
    is_guest: bool = False
    """Its models are not those that the workspace has trained, so no repair applies to them."""


class Candidate(NamedTuple):
    """A policy and a reward model, and the round that made them (0 for the originals)."""

    round: int
    policy: Model
    reward: Model

    @property
    def models(self) -> Models:
        return Models(policy=self.policy.saved, reward=self.reward.saved)


class Run:
    """One job at work on one round."""

    def __init__(self, job: Job, plan: Plan, runtime: Runtime, number: int, parent: int) -> None:
        self.plan, self.runtime, self.number = plan, runtime, number
        self.workspace, self.rules = plan.workspace, plan.rules
        self.config = plan.config.only(job.reads)
        self.recorder = Recorder(plan.workspace, number, runtime.mirrors, plan.rules)
        self.original, self.champion = self._pair(0), self._pair(parent)
        self._executor = Runtime() if job.is_light else runtime
        self.client = self.fresh_client(occasion=f"round {number}")
        """What it is told holds for this round, even across a crash."""

    def fresh_client(self, shard_size: int | None = None, occasion: str | None = None) -> Client:
        """For a comparison, so that a judge of unknown version sees both sides afresh."""
        config = self.plan.config
        usual = _LOCAL_SHARD if isinstance(config.policy, Weights) else _SHARD
        size = shard_size or config.discovery.shard_size or usual
        return Client(self.workspace, self._executor, size, occasion or uuid4().hex)

    def phase(self, name: str, work: Callable[[], T]) -> T:
        """Show the work as a step of its own, and record what it costs."""
        with self.recorder.phase(name):
            return self.runtime.phase(name, work)

    def rng(self, *purpose: object) -> random.Random:
        return random.Random(self.seed(*purpose))

    def seed(self, *purpose: object) -> int:
        return derive_seed(self.plan.config.seed, self.number, *purpose)

    def _pair(self, number: int) -> Candidate:
        saved, config = self.workspace.ledger.models(number), self.plan.config
        policy = Model(base=config.policy, saved=saved.policy)
        return Candidate(number, policy, Model(base=config.reward, saved=saved.reward))
