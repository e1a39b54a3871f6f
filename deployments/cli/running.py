"""Commands that put models to work."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ares_deployments.cli.options import (
    DEFAULT_WORKSPACE,
    ConfigArgument,
    SetOption,
    WorkspaceOption,
    chosen,
    load,
)

if TYPE_CHECKING:
    from ares_core.storage.rounds import Round

_LAST_CONFIG = typer.Argument(
    metavar="CONFIG",
    help="A YAML file or a preset. Unset: the last round's config, or else quickstart.",
)


def run(
    config: ConfigArgument = None,
    rounds: Annotated[int, typer.Option(min=1, help="How many rounds to run.")] = 1,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    overrides: SetOption = None,
) -> None:
    """Run the next find-and-repair round, or the rest of an interrupted one."""
    settings = load(config, overrides)
    from ares_deployments import api

    codes = [conclude(api.run(settings, workspace), workspace) for _ in range(rounds)]
    raise typer.Exit(codes[-1])


def audit(
    config: ConfigArgument = None,
    prompts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use these prompts, not the sampler's.")
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    overrides: SetOption = None,
) -> None:
    """Discover and triage failures, and train nothing."""
    from ares_deployments import api
    from ares_deployments.configuration import setting

    settings = load(config, [*(overrides or ()), *setting("discovery.prompts", prompts)])
    raise typer.Exit(conclude(api.audit(settings, workspace), workspace))


def evaluate(
    config: Annotated[str | None, _LAST_CONFIG] = None,
    prompts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use these prompts, not the benchmarks.")
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    overrides: SetOption = None,
) -> None:
    """Compare the original with the champion."""
    from ares_deployments import api
    from ares_deployments.configuration import last_config

    settings = load(config, overrides) if config else last_config(workspace, overrides or ())
    raise typer.Exit(api.evaluate(settings, workspace, prompts).exit_code)


def gate(
    folder: Annotated[str, typer.Argument(metavar="FOLDER", help="A model, or a PEFT adapter.")],
    config: Annotated[str | None, _LAST_CONFIG] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    overrides: SetOption = None,
) -> None:
    """Put any model through the gate, against the champion. It promotes nothing."""
    from ares_deployments import api
    from ares_deployments.configuration import last_config

    settings = load(config, overrides) if config else last_config(workspace, overrides or ())
    raise typer.Exit(conclude(api.gate(settings, workspace, folder), workspace))


def serve(
    config: ConfigArgument = None,
    port: Annotated[int, typer.Option(min=1, max=65534, help="The Prefect UI's port.")] = 4200,
    mlflow_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Unset, the next port after that.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="For the review app, and for Prefect if it has a password.")
    ] = "127.0.0.1",
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    overrides: SetOption = None,
) -> None:
    """Start the Prefect UI, the nightly schedule and the MLflow UI, until Ctrl-C."""
    from ares_deployments import serving

    serving.serve(chosen(config), overrides or [], workspace, host, port, mlflow_port or port + 1)


def conclude(record: "Round", workspace: Path) -> int:
    from ares_core.report.summaries import verdict
    from ares_core.secrecy.masking import outgoing
    from ares_core.storage.workspace import Workspace
    from ares_core.system import progress

    print(f"\n{outgoing(verdict(record, Workspace.at(workspace).ledger))}", flush=True)
    progress.note(f"The report is {workspace / 'report.html'}.")
    return record.status.exit_code
