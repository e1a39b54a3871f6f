"""The commands that work on a reward model alone."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ares_deployments.cli.options import (
    DEFAULT_WORKSPACE,
    Format,
    FormatOption,
    SetOption,
    WorkspaceOption,
    load,
    stdout_reserved,
)
from ares_deployments.cli.running import conclude

if TYPE_CHECKING:
    from ares_core.engine.config import RunConfig

_Config = Annotated[str | None, typer.Argument(metavar="CONFIG", help="A YAML file, or a preset.")]
_Pairs = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Rows of prompt, chosen and rejected. Repeat it for more."),
]


def audit_reward(
    config: _Config = None,
    pairs: _Pairs = None,
    fail_below: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="Exit 3 if an accuracy is under this (0 to 1)."),
    ] = None,
    output: FormatOption = Format.TABLE,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    overrides: SetOption = None,
) -> None:
    """Test a reward model: its accuracy, its biases, and what training against it would do."""
    from ares_core.auditing.audit import audit_table
    from ares_core.system import progress
    from ares_deployments import api
    from ares_deployments.configuration import setting

    overrides = [*(overrides or ()), *setting("reward_audit.fail_below", fail_below)]
    with stdout_reserved():
        audit = api.audit_reward(_load(config, overrides, pairs), workspace, pairs or ())
    record, is_brief = audit.record, output is Format.TABLE
    output.print(audit_table(record.round, audit.metrics, brief=is_brief))
    progress.note(f"\nRound {record.round}: {record.status}. {record.reason}")
    raise typer.Exit(record.status.exit_code)


def repair_reward(
    config: _Config = None,
    pairs: _Pairs = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    overrides: SetOption = None,
) -> None:
    """Train a reward model on what its audit finds, and gate it. No policy is needed."""
    from ares_deployments import api

    record = api.repair_reward(_load(config, overrides or [], pairs), workspace, pairs or ())
    raise typer.Exit(conclude(record, workspace))


def _load(config: str | None, overrides: list[str], pairs: list[Path] | None) -> "RunConfig":
    """A preset underneath brings a policy and a rule, which are nothing to do with this model."""
    from ares_deployments.configuration import DEFAULT_PRESET, keys_given

    load(config or DEFAULT_PRESET, overrides)
    given, unasked = keys_given(config, overrides), []
    if "policy" not in given:
        unasked.append("reward_audit.samples=0")
    if pairs and not given & {"policy", "rules", "scenario"}:
        unasked.append("reward_audit.probes=0")
    return load(config or DEFAULT_PRESET, unasked + overrides)
