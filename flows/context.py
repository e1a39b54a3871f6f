"""What every phase of a round shares."""

from ares_core.planning.plan import Plan
from ares_core.records import Record
from ares_core.records.seeds import derive_seed
from ares_core.storage.artifacts import Models
from ares_tasks.roles import Model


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
