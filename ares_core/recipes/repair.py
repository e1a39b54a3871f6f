"""What a step of a recipe is, and how it runs a trainer."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

from ares_core.engine.job import Candidate, Run
from ares_core.engine.tasks import Model
from ares_core.records import Decision
from ares_core.system import progress
from ares_core.training.jobs import Curves, Trained
from ares_core.training.launch import AnyJob

M = TypeVar("M")


class Repair(ABC, Generic[M]):
    """`M` is what it is made from."""

    phase: ClassVar[str]
    """As the view `phases` spells it."""

    def is_due(self, material: M) -> bool:
        return True

    @abstractmethod
    def apply(self, start: Candidate, material: M) -> Candidate | Decision:
        """Return the pair for the next step, or a decision that ends the round."""


def job_for(run: Run, model: Model, purpose: str) -> dict[str, Any]:
    """The fields that every training job has."""
    hardware = {"training": run.config.training, "processes": run.plan.processes}
    return {"weights": model.weights, "seed": run.seed(purpose), **hardware}


def fine_tune(
    run: Run, model: Model, job: AnyJob, reward: Model | None = None, after: Curves = ()
) -> tuple[Model, Trained]:
    """Run a trainer as a cached task, and record its curves, `after` those of an earlier pass."""
    result, trained = run.client.train(model, job, reward)
    if trained.dropped:
        dropped = "; ".join(f"{count} {reason}" for reason, count in trained.dropped.items())
        progress.note(f"Training kept {trained.kept} rows and dropped: {dropped}.")
    done = max((point.step for point in after), default=0)
    curves = (point.model_copy(update={"step": done + point.step}) for point in trained.curves)
    run.recorder.training(job.trainer, (*after, *curves))
    return result, trained
