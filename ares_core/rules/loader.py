"""Find a scenario by name or path."""

from pathlib import Path

from ares_core.config.documents import read_yaml
from ares_core.config.validation import validate
from ares_core.records.errors import InputError
from ares_core.rules.scenario import Scenario
from ares_core.storage.workspace import Workspace

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("packs/*.yaml"))}


def load_scenario(name: str) -> Scenario:
    path = BUILT_IN.get(name, Path(name))
    if not path.is_file():
        raise InputError(
            f"scenario is {name!r}, which is neither a file nor one of {', '.join(BUILT_IN)}."
        )
    return validate(Scenario, read_yaml(path), name)


def stored_scenario(workspace: Workspace) -> Scenario:
    return Scenario.model_validate(workspace.identity().scenario)
