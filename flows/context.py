"""What every phase of a round shares."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from ares_core.preflight import Plan
from ares_core.records import Record
from ares_core.seeds import derive_seed
from ares_core.storage.artifacts import Artifact, Models
from ares_tasks.caching import Call
from ares_tasks.roles import Model

T = TypeVar("T")


class Candidate(Record, frozen=True):
    """A policy and a reward model, and the round that made them (0 for the originals)."""

    round: int
    policy: Model
    reward: Model

    @classmethod
    def of(cls, plan: Plan, number: int) -> "Candidate":
        models = plan.workspace.ledger.models(number)
        return cls(
            round=number,
            policy=Model(config=plan.config.policy, repaired=models.policy),
            reward=Model(config=plan.config.reward, repaired=models.reward),
        )

    @property
    def models(self) -> Models:
        return Models(policy=self.policy.repaired, reward=self.reward.repaired)


class RoundContext(Plan, frozen=True):
    number: int
    champion: Candidate
    mlflow_run_id: str

    def seed(self, *purpose: object) -> int:
        return derive_seed(self.config.seed, self.number, *purpose)


def shards(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def run_shards(plan: Plan, calls: Sequence[Call]) -> Iterator[Artifact]:
    """Yield the result of each call, in order."""
    return (call.result() for call in calls)
