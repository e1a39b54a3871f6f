"""Run a trainer as a cached task, and record its curves."""

from typing import Any, NamedTuple

from ares_core.repair.jobs import GrpoJob, Trained
from ares_core.repair.launch import Job
from ares_core.storage.artifacts import SavedModel
from ares_core.system import progress
from ares_flows.context import RoundContext
from ares_tasks.models import TRAINED, Model, train


class Repaired(NamedTuple):
    model: Model
    fault: str | None


def job_for(run: RoundContext, model: Model, purpose: str) -> dict[str, Any]:
    """The fields that every training job has."""
    hardware = {"training": run.config.training, "processes": run.processes}
    return {"weights": model.weights, "seed": run.seed(purpose), **hardware}


def fine_tune(run: RoundContext, model: Model, job: Job, **others: SavedModel | None) -> Repaired:
    bases = [model.base, run.config.reward] if isinstance(job, GrpoJob) else [model.base]
    stamp = " ".join(map(run.cast().stamp, bases))
    artifact = train(run.workspace, job, stamp, {"start": model.saved, **others})
    trained = Trained.model_validate_json((run.workspace.path(artifact) / TRAINED).read_bytes())
    if trained.dropped:
        dropped = "; ".join(f"{count} {reason}" for reason, count in trained.dropped.items())
        progress.note(f"Training kept {trained.kept} rows and dropped: {dropped}.")
    run.recorder.training(job.trainer, trained.curves)
    saved = SavedModel.trained_from(model.saved, artifact)
    return Repaired(Model(base=model.base, saved=saved), trained.fault)
