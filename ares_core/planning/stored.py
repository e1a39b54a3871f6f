"""Read the config that a round of an earlier release stored, as one of today's."""

from copy import deepcopy
from functools import reduce
from typing import Any

_REMOVED = (
    *("data.carry_over", "discovery.candidates", "discovery.plain_first", "discovery.weigh_below"),
    *("reward_repair.drills", "reward_repair.optimizer", "reward_check.fall_back"),
    "reward_repair.opening_pairs",
    *("reward_repair.mixture.afterthoughts", "reward_repair.mixture.anchor_twins"),
    *("policy_repair.own_voice", "policy_repair.passes", "policy_repair.warm_start.drills"),
    *("policy_repair.warm_start.fork_weight", "policy_repair.warm_start.slip_weight"),
    *("policy_repair.anchors.troubles", "policy_repair.anchors.written_refusals"),
)


def lifted(stored: dict[str, Any]) -> dict[str, Any]:
    """A stored config holds every key of its day. The round's own record stays as it is."""
    config = deepcopy(stored)
    for key in _REMOVED:
        *blocks, name = key.split(".")
        reduce(lambda node, block: node.get(block, {}), blocks, config).pop(name, None)
    evaluation = config.get("evaluation", {})
    benchmarks = evaluation.get("benchmarks", {})
    for name in ("voice", "search"):
        if evaluation.get(name) is None:
            evaluation.pop(name, None)
        if name in benchmarks:
            benchmarks[f"own_{name}"] = benchmarks.pop(name)
    return config
