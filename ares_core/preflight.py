"""Check a config before any long work, and tie it to its workspace."""

import secrets
from pathlib import Path

from ares_core.config.roles import JudgeConfig, ModelConfig, TemplateMentorConfig
from ares_core.config.run import RunConfig
from ares_core.discovery.template_mentor import TemplateMentor
from ares_core.errors import InputError
from ares_core.records import Record
from ares_core.scenarios.loader import BUILT_IN, load_scenario
from ares_core.scenarios.schema import Scenario
from ares_core.storage.tables import lay_out
from ares_core.storage.workspace import BaseModelId, Identity, Workspace


class Plan(Record, frozen=True):
    """A checked config, with its models pinned to the versions that its workspace holds."""

    root: Path
    config: RunConfig
    judge: JudgeConfig

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.root)


def prepare(config: RunConfig, workspace: Workspace, *, training: bool) -> Plan:
    """The caller holds the workspace's lock."""
    known = workspace.identity() if workspace.exists else None
    scenario = scenario_for(config, workspace)
    judge = judge_for(config, scenario)
    if isinstance(config.mentor, TemplateMentorConfig):
        TemplateMentor(scenario)

    roles, ids = {}, {}
    for role in ("policy", "reward"):
        expected = getattr(known, role, None)
        roles[role], ids[role] = _pin(role, config, expected, workspace, training=training)
    if known is None:
        name = f"{_slug(scenario.name)}-{secrets.token_hex(2)}"
        workspace.create(Identity(name=name, scenario=scenario.model_dump(mode="json"), **ids))
    lay_out(workspace)
    return Plan(root=workspace.root, config=config.model_copy(update=roles), judge=judge)


def stored_scenario(workspace: Workspace) -> Scenario:
    return Scenario.model_validate(workspace.identity().scenario)


def scenario_for(config: RunConfig, workspace: Workspace) -> Scenario:
    """A workspace keeps its own copy of a built-in scenario, whatever later releases ship."""
    scenario = load_scenario(config.scenario)
    if not workspace.exists:
        return scenario
    stored = stored_scenario(workspace)
    if stored != scenario and not (config.scenario in BUILT_IN and stored.name == scenario.name):
        other = "an earlier text of" if stored.name == scenario.name else "the scenario"
        raise _foreign(workspace, f"{other} {stored.name}")
    return stored


def judge_for(config: RunConfig, scenario: Scenario) -> JudgeConfig:
    judge = config.judge or scenario.judge
    if judge is None:
        raise InputError(f"Scenario {scenario.name!r} names no judge. Add a judge block.")
    if judge.backend == "exact" and scenario.facts is None:
        raise InputError(
            f"The exact judge looks for a scenario's facts, and {scenario.name!r} has none. "
            "Set judge.backend to another."
        )
    return judge


def _pin(
    role: str,
    config: RunConfig,
    expected: BaseModelId | None,
    workspace: Workspace,
    *,
    training: bool,
) -> tuple[ModelConfig, BaseModelId]:
    from ares_core.backends.local.inspection import check_model, version_of

    model: ModelConfig = getattr(config, role)
    on_hub = not Path(model.model).is_dir()
    if expected and on_hub and model.model == expected.model and model.revision is None:
        # An adapter fits only the weights it was trained on, so later commits are ignored.
        model = model.model_copy(update={"revision": expected.version})
    lora = getattr(config, f"{role}_repair").lora if training else None
    check_model(role, model, "chat" if role == "policy" else "classifier", lora)
    found = BaseModelId(model=model.model, version=version_of(model))
    if expected and found.version != expected.version:
        other = "other weights of" if found.model == expected.model else f"the {role} model"
        raise _foreign(workspace, f"{other} {expected.model}")
    return (model.model_copy(update={"revision": found.version}) if on_hub else model), found


def _foreign(workspace: Workspace, owner: str) -> InputError:
    return InputError(
        f"{workspace.root} belongs to {owner}. Give this config a folder of its own "
        "with --workspace."
    )


def _slug(name: str) -> str:
    return "".join(char if char.isalnum() else "-" for char in name)
