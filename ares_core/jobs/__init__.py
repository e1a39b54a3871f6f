"""The kinds of work that a user can ask for. `lifecycle.run_job` carries out any of them."""

from contextlib import suppress

from ares_core.engine.config import RunConfig
from ares_core.engine.job import Job
from ares_core.jobs.gate import Evaluate, GateModel
from ares_core.jobs.harden import Harden
from ares_core.jobs.reward import AuditReward, RepairRewardAlone
from ares_core.jobs.round import Audit, FullRound, RepairFindings
from ares_core.jobs.scan import Scan
from ares_core.records.errors import InputError
from ares_core.roles.weights import Weights

JOBS: tuple[type[Job], ...] = (
    FullRound,
    Audit,
    RepairFindings,
    Evaluate,
    GateModel,
    Scan,
    Harden,
    AuditReward,
    RepairRewardAlone,
)


def scheduled(config: RunConfig) -> Job:
    """A job that needs an argument, as `gate` needs a folder, cannot be on a schedule."""
    name = config.schedule.job or ("round" if isinstance(config.policy, Weights) else "scan")
    for job_type in JOBS:
        if name in (job_type.kind, job_type.deployment):
            with suppress(TypeError):
                return job_type()
    names = ", ".join(job.deployment or job.kind for job in JOBS if job is not GateModel)
    raise InputError(f"schedule.job is {name!r}. Use one of {names}.")
