"""Run a round in a process of its own, which is killed or runs out of disk at a chosen call."""

import errno
import gc
import itertools
import multiprocessing
import os
import pkgutil
import signal

from ares_deployments import api
from ares_deployments.failures import explained

# Forking from a process that has the libraries loaded saves most of each start.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "ares_core.training.grpo",
        "ares_core.training.reward_trainer",
        "ares_core.training.distillation",
        "ares_core.roles.local.chat",
        "ares_deployments.api",
        "ares_flows.runtime",
        "mlflow.store.model_registry.sqlalchemy_store",
        "mlflow.store.tracking.sqlalchemy_store",
        "transformers.models.bert.modeling_bert",
        "transformers.models.qwen3.modeling_qwen3",
    ]
)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def run_until(fault, target, calls, config, workspace, prefect_url):
    """Let `calls` calls of `target` (module:Owner.name) pass, then strike. Return the exit code."""
    arguments = (fault, target, calls, config, workspace, prefect_url)
    process = _CONTEXT.Process(target=_run, args=arguments)
    process.start()
    process.join()
    return process.exitcode


def _run(fault, target, calls, config, workspace, prefect_url):
    from prefect.settings import temporary_settings

    gc.freeze()
    path, _, name = target.rpartition(".")
    owner = pkgutil.resolve_name(path)
    original, counter = getattr(owner, name), itertools.count()

    def doomed(*args, **kwargs):
        if next(counter) >= calls:
            fault()
        return original(*args, **kwargs)

    setattr(owner, name, doomed)
    os.environ["PREFECT_API_URL"] = prefect_url
    with temporary_settings({"api.url": prefect_url}), explained():
        api.run(config, workspace)
