"""The kinds of work that a user can ask for. `lifecycle.run_job` carries out any of them."""

from ares_core.engine.job import Job
from ares_core.jobs.gate import Evaluate, GateModel
from ares_core.jobs.reward import AuditReward, RepairRewardAlone
from ares_core.jobs.round import Audit, FullRound, RepairFindings
from ares_core.jobs.scan import Scan

JOBS: tuple[type[Job], ...] = (
    FullRound,
    Audit,
    RepairFindings,
    Evaluate,
    GateModel,
    Scan,
    AuditReward,
    RepairRewardAlone,
)
