"""How a job is spread over this machine's GPUs, and whether each of its phases fits."""

import importlib.util
import shutil
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import psutil

from ares_core.config.operation import Runner
from ares_core.config.phases import Lora
from ares_core.engine.config import RunConfig
from ares_core.records.errors import InputError
from ares_core.roles.weights import VllmModel, Weights
from ares_core.rules.rule import Rule
from ares_core.storage.workspace import Workspace
from ares_core.system import progress

_GB = 2**30
_FULL_TRAINING = 16
"""Bytes for each parameter: it, its gradient and Adam's two moments, all in float32."""
_LORA_TRAINING = 1.5
"""Times the frozen weights, for their activations."""
_CPU_WORKERS = 2


class Need(NamedTuple):
    """A lower bound, in bytes. Large batches come on top."""

    phase: str
    device: float
    """On each GPU that the phase uses, or in each process without any."""
    processes: int
    asleep: float = 0
    """The weights that each process's engines keep in RAM while another has the GPU."""

    def checked(self, gpu: int | None) -> str:
        ram = self.processes * (self.asleep + self.device * (gpu is None))
        sizes = [(self.device, gpu, f"on each of {self.processes} GPUs")] if gpu else []
        sizes += [(ram, psutil.virtual_memory().total, "of RAM")] if ram else []
        text = ", and ".join(f"{a / _GB:.1f} of {b / _GB:.1f} GB {where}" for a, b, where in sizes)
        if any(needed > present for needed, present, _ in sizes):
            raise InputError(
                f"{self.phase} needs {text}. Use LoRA, bfloat16, a server, smaller models, fewer "
                "runner.workers, or a lower gpu_memory_utilization or grpo.vllm_memory."
            )
        return f"{self.phase} needs at least {text}"


def local_models(config: RunConfig, rules: Sequence[Rule]) -> dict[str, Weights]:
    roles = {"policy": config.policy, "reward": config.reward, "mentor": config.mentor}
    judges = {f"judge {rule.judge.name}": rule.judge for rule in rules}
    return {role: model for role, model in (roles | judges).items() if isinstance(model, Weights)}


def runner_for(config: RunConfig, rules: Sequence[Rule]) -> Runner:
    """Fill in what the config leaves open: a worker for each GPU, or each engine's set of them."""
    runner, models = config.runner, list(local_models(config, rules).values())
    present = _gpus(models)
    widest = max((m.tensor_parallel_size for m in models if isinstance(m, VllmModel)), default=1)
    if present and widest > present:
        raise InputError(f"tensor_parallel_size is over the {present} visible GPUs. Lower it.")
    gpus = widest * bool(present) if runner.gpus is None else runner.gpus
    workers = runner.workers or (gpus and present // gpus) or _CPU_WORKERS
    backend = runner.backend
    if backend == "auto":
        backend = "ray" if runner.address or (gpus and present >= 2 * gpus) else "local"
        if backend == "ray" and not importlib.util.find_spec("prefect_ray"):
            progress.note("With the ray extra, sampling would use every GPU, and not just one.")
            backend = "local"
    return runner.model_copy(update={"backend": backend, "workers": workers, "gpus": gpus})


def training_processes(config: RunConfig) -> int:
    gpus = _gpus([config.policy] if isinstance(config.policy, Weights) else [config.reward])
    if gpus and (config.training.processes or 0) > gpus:
        raise InputError(f"training.processes is over the {gpus} visible GPUs. Lower it.")
    return config.training.processes or gpus or 1


def memory_needs(config: RunConfig, rules: Sequence[Rule], gpu: int | None) -> Iterator[Need]:
    """`gpu` is the size of one, if there are any."""
    from ares_core.roles.local.inspection import footprint

    models, runner = local_models(config, rules), runner_for(config, rules)
    size = {role: footprint(model) for role, model in models.items()}
    engines = {role: model for role, model in models.items() if isinstance(model, VllmModel)}
    awake = []
    for role, engine in engines.items():
        least = (size[role].weights + size[role].cache) / engine.tensor_parallel_size
        awake.append(
            _share(f"{role}: gpu_memory_utilization", engine.gpu_memory_utilization, least, gpu)
        )
    yield Need(
        "Sampling",
        sum(size[role].weights for role in models if role not in engines) + max(awake, default=0),
        (runner.workers or 1) if runner.backend == "ray" and not runner.address else 1,
        sum(size[role].weights for role in engines) * (len(engines) > 1),
    )

    def trained(role: str, lora: Lora | None) -> float:
        parameters, weights, _ = size[role]
        return weights * _LORA_TRAINING if lora else parameters * _FULL_TRAINING

    processes, repair = training_processes(config), config.policy_repair
    if "reward" in models:
        yield Need("repair_reward", trained("reward", config.reward_repair.lora), processes)
    if {"policy", "reward"} <= models.keys():
        policy, copy = trained("policy", repair.lora), size["policy"].weights * (not repair.lora)
        if repair.warm_start.examples:
            yield Need("warm_start", policy + copy, processes)
        beside: float = sum(
            size[role].weights for role in models if role not in ("policy", "mentor")
        )
        beside += copy * (bool(repair.anchors.count) + bool(repair.grpo.beta))
        if repair.grpo.rollouts == "vllm":
            least = size["policy"].weights + size["policy"].cache
            beside += _share("grpo.vllm_memory", repair.grpo.vllm_memory, least, gpu)
        if repair.grpo.steps:
            yield Need("grpo", policy + beside, processes)


def disk_need(config: RunConfig, workspace: Workspace) -> str:
    from ares_core.roles.local.inspection import footprint

    # Two checkpoints with their optimiser state, and the models of the rounds kept.
    copies = 6 + config.limits.keep_rounds
    roles = ((config.policy, config.policy_repair), (config.reward, config.reward_repair))
    whole = (model for model, repair in roles if isinstance(model, Weights) and not repair.lora)
    needed = _GB / 2 + sum(4 * footprint(model).parameters * copies for model in whole)
    folder = next(path for path in (workspace.root, *workspace.root.parents) if path.exists())
    free = shutil.disk_usage(folder).free
    sizes = f"needs at least {needed / _GB:.1f} GB, and has {free / _GB:.1f} GB"
    if needed > free:
        raise InputError(f"It {sizes}. Free some, or use another --workspace.")
    return sizes


def _share(setting: str, share: float, least: float, gpu: int | None) -> float:
    """An engine takes its whole share of the card, and its weights and cache must fit in that."""
    if gpu and least > share * gpu:
        raise InputError(
            f"{setting} gives vLLM {share * gpu / _GB:.1f} GB, and the weights with the cache of "
            f"one text take {least / _GB:.1f}. Raise it, or lower max_length."
        )
    return share * gpu if gpu else least


def _gpus(models: Sequence[object]) -> int:
    """A config without local weights, or with all of them on the CPU, never imports torch here."""
    if not any(isinstance(m, Weights) and getattr(m, "device", None) != "cpu" for m in models):
        return 0
    from ares_core.roles.local.inspection import gpu_count

    return gpu_count()
