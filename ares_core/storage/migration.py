"""Bring a workspace up to the current format, before anything else writes to it.

Old files are read as they are, so this only adds some, and then names the new format in one
rename. Stopped at any point, it leaves a whole workspace of the old format, and can start again.
"""

import json
import shutil

from ares_core.rules.rule import deal
from ares_core.rules.scenario import Scenario
from ares_core.storage.files import replacing
from ares_core.storage.reserve import reserved_path
from ares_core.storage.rulebook import RuleVersion, keep
from ares_core.storage.tables import lay_out
from ares_core.storage.workspace import FORMAT, Workspace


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
