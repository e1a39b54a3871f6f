"""Run a training job."""

from ares_core.backends.opening import open_reward, release
from ares_core.judges.opening import open_judge
from ares_core.repair.jobs import GrpoJob, RewardJob, Trained, WarmStartJob

Job = RewardJob | WarmStartJob | GrpoJob


def train(job: Job) -> Trained:
    release()
    try:
        return _train_here(job)
    finally:
        release()


def _train_here(job: Job) -> Trained:
    from ares_core.repair.grpo import train_grpo
    from ares_core.repair.reward_trainer import train_reward
    from ares_core.repair.warm_start import train_warm_start

    match job:
        case RewardJob():
            return train_reward(job)
        case WarmStartJob():
            return train_warm_start(job)
        case GrpoJob():
            reward = open_reward(job.reward, job.repaired_reward)
            return train_grpo(job, reward, open_judge(job.judge, job.rule))
