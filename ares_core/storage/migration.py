"""Bring a workspace up to the current format, before anything else writes to it.

Old files are read as they are, so this only adds some, and then names the new format in one
rename. Stopped at any point, it leaves a whole workspace of the old format, and can start again.
"""

import json
import shutil
from copy import deepcopy
from functools import reduce
from typing import Any

from ares_core.rules.rule import deal
from ares_core.rules.scenario import Scenario
from ares_core.storage.files import replacing
from ares_core.storage.reserve import reserved_path
from ares_core.storage.rulebook import RuleVersion, keep
from ares_core.storage.tables import lay_out
from ares_core.storage.workspace import FORMAT, Workspace

_REMOVED = (
    *("data.carry_over", "discovery.candidates", "discovery.plain_first", "discovery.weigh_below"),
    *("reward_repair.drills", "reward_repair.optimizer", "reward_check.fall_back"),
    "reward_repair.opening_pairs",
    *("reward_repair.mixture.afterthoughts", "reward_repair.mixture.anchor_twins"),
    *("policy_repair.own_voice", "policy_repair.passes", "policy_repair.warm_start.drills"),
    *("policy_repair.warm_start.fork_weight", "policy_repair.warm_start.slip_weight"),
    *("policy_repair.anchors.troubles", "policy_repair.anchors.written_refusals"),
)


def bring_up_to_date(workspace: Workspace) -> None:
    """For those who need no lock otherwise."""
    if workspace.identity().format < FORMAT:
        with workspace.writer():
            migrate(workspace)


def migrate(workspace: Workspace) -> None:
    """The caller holds the writer's lock."""
    identity = workspace.identity()
    if identity.format == FORMAT:
        return
    stored = json.loads((workspace.root / "workspace.json").read_bytes())["scenario"]
    scenario = Scenario.model_validate(stored)
    first = RuleVersion(id=scenario.name, scenario=stored, judge=None, splits=deal(scenario, {}))
    keep(workspace, "format-1", first)
    for path in workspace.root.glob("frozen/*.parquet"):
        with replacing(reserved_path(workspace, path.stem, scenario.name, scenario)) as scratch:
            shutil.copyfile(path, scratch)
    workspace.ledger.back_up()
    lay_out(workspace)
    workspace.save(identity.model_copy(update={"format": FORMAT}))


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
