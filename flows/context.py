"""What every phase of a round shares."""

import random

from ares_core.planning.plan import Plan
from ares_core.records import Record
from ares_core.records.seeds import derive_seed
from ares_core.storage.artifacts import Models
from ares_core.storage.recorder import Recorder
from ares_flows.cast import Cast
from ares_tasks.models import Model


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
            policy=Model(base=plan.config.policy, saved=models.policy),
            reward=Model(base=plan.config.reward, saved=models.reward),
        )

    @property
    def models(self) -> Models:
        return Models(policy=self.policy.saved, reward=self.reward.saved)


class RoundContext(Plan, frozen=True):
    number: int
    champion: Candidate

    @property
    def recorder(self) -> Recorder:
        return Recorder(self.workspace, self.number)

    def cast(self) -> Cast:
        """What it is told holds for this round, even across a crash."""
        return Cast(self.workspace, self.config.discovery.shard_size, f"round {self.number}")

    def rng(self, purpose: str) -> random.Random:
        return random.Random(self.seed(purpose))

    def seed(self, *purpose: object) -> int:
        return derive_seed(self.config.seed, self.number, *purpose)
