"""The `ares` command. Commands import what they need late, so that the light ones start fast."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ares_deployments.failures import explained

if TYPE_CHECKING:
    from ares_core.config.run import RunConfig
    from ares_core.report.tables import Table
    from ares_core.storage.rounds import Round

app = typer.Typer(
    help="Find where a chat model and its reward model fail together, and repair both.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


DEFAULT_WORKSPACE = Path("ares-workspace")

ConfigArgument = Annotated[
    str, typer.Argument(metavar="[CONFIG]", help="A YAML file, or a preset: quickstart, smoke.")
]
WorkspaceOption = Annotated[
    Path, typer.Option(envvar="ARES_WORKSPACE", metavar="DIR", help="Where everything is kept.")
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one setting.")
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the rows.")]


@app.command()
def run(
    config: ConfigArgument = "quickstart",
    rounds: Annotated[int, typer.Option(min=1, help="How many rounds to run.")] = 1,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    overrides: SetOption = None,
) -> None:
    """Run the next find-and-repair round, or the rest of an interrupted one."""
    settings = _load(config, overrides)
    from ares_deployments import api

    codes = [_conclude(api.run(settings, workspace)) for _ in range(rounds)]
    raise typer.Exit(codes[-1])


@app.command()
def audit(
    config: ConfigArgument = "quickstart",
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    overrides: SetOption = None,
) -> None:
    """Discover and triage failures, and train nothing."""
    settings = _load(config, overrides)
    from ares_deployments import api

    raise typer.Exit(_conclude(api.audit(settings, workspace)))


@app.command()
def evaluate(
    config: Annotated[
        str | None,
        typer.Argument(
            metavar="[CONFIG]",
            help="A YAML file or a preset. Unset: the last round's config, or else quickstart.",
        ),
    ] = None,
    prompts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use these prompts, not the benchmarks.")
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    overrides: SetOption = None,
) -> None:
    """Compare the original with the champion."""
    from ares_deployments import api
    from ares_deployments.configuration import last_config

    settings = _load(config, overrides) if config else last_config(workspace, overrides or ())
    raise typer.Exit(api.evaluate(settings, workspace, prompts).exit_code)


@app.command()
def sql(
    query: Annotated[str, typer.Argument(help="One SELECT over the workspace's views.")],
    output: FormatOption = Format.TABLE,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Query the results with read-only SQL."""
    from ares_core.report.tables import Table
    from ares_core.storage import sql as storage
    from ares_core.storage.workspace import Workspace

    _print(Table("", *storage.query(Workspace.at(workspace), query)), output)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Gets policy/ and reward/.")],
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Write the champion as folders that plain transformers loads."""
    from ares_deployments import api

    number = api.export(workspace, folder)
    print(f"Round {number}'s models are in {folder / 'policy'} and {folder / 'reward'}.")


def main() -> None:
    with explained():
        app()


def _load(config: str, overrides: list[str] | None) -> "RunConfig":
    from ares_deployments.configuration import load_config

    return load_config(config, overrides or ())


def _conclude(record: "Round") -> int:
    from ares_core.report.summaries import verdict
    from ares_core.report.tables import printable

    print(f"\n{printable(verdict(record))}", flush=True)
    return record.status.exit_code


def _print(table: "Table", output: Format) -> None:
    from ares_core.report import tables

    printers = {"table": tables.print_table, "csv": tables.print_csv, "json": tables.print_json}
    printers[output](table)
