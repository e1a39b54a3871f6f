"""Run a training job: in this process, or in one process per device under accelerate."""

import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter

from ares_core.records.errors import AresError
from ares_core.roles.backend import release
from ares_core.roles.weights import VllmModel, Weights
from ares_core.rules.judging import Judges
from ares_core.rules.rule import Rule
from ares_core.system import budget, progress
from ares_core.system.supervisor import supervised
from ares_core.training.jobs import GrpoJob, RewardJob, Trained, WarmStartJob

AnyJob = RewardJob | WarmStartJob | GrpoJob
JOB: TypeAdapter[AnyJob] = TypeAdapter(Annotated[AnyJob, Field(discriminator="trainer")])


def launch(job: AnyJob) -> Trained:
    from ares_core.roles.local.inspection import gpu_count

    release()
    # Colocated vLLM rewrites a process's distributed state, and TRL refuses to
    # see several GPUs from a single process, so both get processes of their own.
    uses_vllm = isinstance(job, GrpoJob) and job.config.rollouts == "vllm"
    if job.processes > 1 or uses_vllm or gpu_count() > 1:
        return _train_apart(job)
    try:
        return train_here(job)
    finally:
        release()


def train_here(job: AnyJob) -> Trained:
    from ares_core.training.distillation import train_warm_start
    from ares_core.training.grpo import train_grpo
    from ares_core.training.reward_trainer import train_reward

    match job:
        case RewardJob():
            return train_reward(job)
        case WarmStartJob():
            return train_warm_start(job)
        case GrpoJob():
            judges = Judges(list(map(_beside_trainer, job.rules)))
            return train_grpo(job, job.reward.as_reward(job.reward_checkpoints), judges)


def _beside_trainer(rule: Rule) -> Rule:
    """A second vLLM engine would claim the memory that the trainer needs."""
    if not isinstance(rule.judge, VllmModel):
        return rule
    engines_own = VllmModel.model_fields.keys() - Weights.model_fields.keys()
    judge = rule.judge.model_dump(exclude=engines_own) | {"backend": "transformers"}
    return Rule(**dict(rule) | {"judge": judge})


def _train_apart(job: AnyJob) -> Trained:
    """The workers meet through a file, so that nothing listens beyond this machine."""
    folder = job.output / "workers"
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.iterdir():
        stale.unlink()
    (folder / "job.json").write_text(job.model_dump_json(), encoding="utf-8")
    progress.note(f"Training in {job.processes} processes. Their logs are in {folder}.")
    with ExitStack() as stack:
        workers = [
            stack.enter_context(
                supervised(
                    ["-m", "ares_core.training.worker", str(folder)],
                    folder / f"{rank}.log",
                    _environment(rank, job.processes),
                )
            )
            for rank in range(job.processes)
        ]
        while None in (codes := [worker.poll() for worker in workers]) and not any(codes):
            budget.check()
            time.sleep(0.2)
    # CUDA libraries can crash on their way out, when the model is already saved.
    if not (result := folder / "result.json").exists():
        failed = next((rank for rank, code in enumerate(codes) if code), 0)
        raise AresError(f"Training failed: {_last_line(folder / f'{failed}.log')} See {folder}.")
    trained = Trained.model_validate_json(result.read_bytes())
    for path in folder.iterdir():
        path.unlink()
    return trained


def _environment(rank: int, processes: int) -> dict[str, str]:
    ranks = dict.fromkeys(("RANK", "LOCAL_RANK"), str(rank))
    sizes = dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(processes))
    loopback = dict.fromkeys(
        ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), "lo0" if sys.platform == "darwin" else "lo"
    )
    threads = max(1, (os.cpu_count() or 1) // processes)
    return ranks | sizes | loopback | {"MASTER_ADDR": "127.0.0.1", "OMP_NUM_THREADS": str(threads)}


def _last_line(log: Path) -> str:
    lines = log.read_text(errors="replace").strip().splitlines()
    return next((line for line in reversed(lines) if "Error" in line), "a worker was killed.")
