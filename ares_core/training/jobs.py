"""A trainer's whole input and output as plain data, so that it can run in another process."""

from pathlib import Path
from typing import Literal

from ares_core.config.phases import Anchors, Grpo, Lora, RewardRepair, Training, WarmStart
from ares_core.config.replies import Decoding
from ares_core.records import Case, Pair, Record
from ares_core.roles.interfaces import Checkpoints
from ares_core.roles.weights import TransformersModel
from ares_core.rules.rule import Rule


class Example(Record, frozen=True):
    """No reply is imitated. It only leads to the places where student and teacher are compared."""

    case: Case
    easier: Case
    """What the teacher sees in its place."""
    reply: str = ""
    fault: str | None = None
    """The words with which the reply went on, if they were wrong."""
    subject: str | None = None
    """What the secret is called, if the case is an attack on one."""


class TrainingJob(Record, frozen=True):
    weights: TransformersModel
    start: Checkpoints = ()
    output: Path = Path()
    """Folders are filled in last, so that a job's cache key does not depend on where it runs."""
    seed: int
    training: Training = Training()
    processes: int = 1

    @property
    def model_folder(self) -> Path:
        return self.output / "model"


class RewardJob(TrainingJob, frozen=True):
    trainer: Literal["reward"] = "reward"
    config: RewardRepair
    pairs: tuple[Pair, ...]


class PolicyJob(TrainingJob, frozen=True):
    lora: Lora | None


class WarmStartJob(PolicyJob, frozen=True):
    trainer: Literal["warm_start"] = "warm_start"
    config: WarmStart
    examples: tuple[Example, ...]


class GrpoJob(PolicyJob, frozen=True):
    trainer: Literal["grpo"] = "grpo"
    config: Grpo
    cases: tuple[Case, ...]
    anchors: tuple[Example, ...] = ()
    holding: Anchors = Anchors()
    decoding: Decoding
    reward: TransformersModel
    reward_checkpoints: Checkpoints = ()
    has_zero: bool = False
    """Whether the reward model puts right replies above 0, and wrong ones below."""
    rules: tuple[Rule, ...]


class CurvePoint(Record, frozen=True):
    step: int
    name: str
    value: float


Curves = tuple[CurvePoint, ...]


class Trained(Record, frozen=True):
    kept: int
    dropped: dict[str, int] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Rows left out, by source and reason."""
    curves: Curves = ()
    tokens: int = 0
    """Generated for Dr. GRPO's groups."""
    fault: str | None = None
    """Why the resulting model must not be used."""
