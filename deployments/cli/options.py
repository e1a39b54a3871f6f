"""The arguments and options that several commands take."""

import sys
from contextlib import AbstractContextManager, redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

if TYPE_CHECKING:
    from ares_core.engine.config import RunConfig
    from ares_core.report.tables import Table


DEFAULT_WORKSPACE = Path("ares-workspace")

ConfigArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="CONFIG",
        help="A YAML file, or a preset: quickstart, demo, nightly, smoke or paper. "
        "Unset: assistant.yaml or ares.yaml if there is one here, or else quickstart.",
    ),
]
WorkspaceOption = Annotated[
    Path, typer.Option(envvar="ARES_WORKSPACE", metavar="DIR", help="Where everything is kept.")
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one setting.")
]


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"

    def print(self, table: "Table") -> None:
        from ares_core.report import tables

        printers = {"table": tables.print_table, "csv": tables.print_csv, "json": tables.print_json}
        printers[self](table)


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the rows.")]


def stdout_reserved() -> AbstractContextManager[object]:
    """What a user's own function prints must not end up among the rows."""
    return redirect_stdout(sys.stderr)


def file_at_hand() -> str | None:
    return next((name for name in ("assistant.yaml", "ares.yaml") if Path(name).is_file()), None)


def chosen(config: str | None) -> str:
    return config or file_at_hand() or "quickstart"


def load(config: str | None, overrides: list[str] | None) -> "RunConfig":
    from ares_deployments.configuration import load_config

    return load_config(chosen(config), overrides or ())


class Command(TyperCommand):
    def get_help_option(self, ctx: Any) -> Any:
        return _as_flag(super().get_help_option(ctx))


class Group(TyperGroup):
    def get_help_option(self, ctx: Any) -> Any:
        return _as_flag(super().get_help_option(ctx))


def _as_flag(option: Any) -> Any:
    option.metavar = ""
    return option
