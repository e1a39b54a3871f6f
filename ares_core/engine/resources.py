"""Whether a round would fit in memory and on the disk."""

import shutil
from collections.abc import Sequence

from ares_core.config.phases import Lora
from ares_core.engine.config import RunConfig
from ares_core.records.errors import InputError
from ares_core.roles.weights import Weights
from ares_core.rules.rule import Rule
from ares_core.storage.workspace import Workspace

_GB = 2**30
# Weights, gradients and Adam's two moments, against frozen weights and their activations.
_FULL_TRAINING, _LORA_TRAINING = 4.0, 1.5


def memory_need(config: RunConfig, rules: Sequence[Rule]) -> str:
    """A lower bound: batches and caches come on top."""
    from ares_core.roles.local.inspection import device_memory, weight_bytes

    judges = {rule.judge.name: rule.judge for rule in rules}
    roles = [
        r
        for r in (config.policy, config.reward, config.mentor, *judges.values())
        if isinstance(r, Weights)
    ]
    if not roles:
        return "no model is loaded here"
    resident = sum(weight_bytes(role) for role in roles if role.backend != "vllm")
    training = [
        weight_bytes(model) * (_LORA_TRAINING if lora else _FULL_TRAINING)
        for model, lora in _trained(config)
    ]
    needed = max(resident, *map(weight_bytes, roles), *training)
    return _fits(needed, device_memory(roles[0]), "Use LoRA, bfloat16, a server or smaller models.")


def disk_need(config: RunConfig, workspace: Workspace) -> str:
    from ares_core.roles.local.inspection import weight_bytes

    # Two checkpoints with their optimiser state, and the models of the rounds kept.
    copies = 6 + config.limits.keep_rounds
    needed = _GB / 2 + sum(
        weight_bytes(model) * copies for model, lora in _trained(config) if lora is None
    )
    folder = next(path for path in (workspace.root, *workspace.root.parents) if path.exists())
    return _fits(needed, shutil.disk_usage(folder).free, "Free some, or use another --workspace.")


def _trained(config: RunConfig) -> list[tuple[Weights, Lora | None]]:
    checkpoints = ((config.policy, config.policy_repair), (config.reward, config.reward_repair))
    return [(model, repair.lora) for model, repair in checkpoints if isinstance(model, Weights)]


def _fits(needed: float, present: float, remedy: str) -> str:
    sizes = f"needs at least {needed / _GB:.1f} GB, and has {present / _GB:.1f} GB"
    if needed > present:
        raise InputError(f"It {sizes}. {remedy}")
    return sizes
