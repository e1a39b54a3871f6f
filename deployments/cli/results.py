"""Commands that read a workspace. They never wait for its writer."""

from pathlib import Path
from typing import Annotated

import typer

from ares_core.records.errors import InputError
from ares_deployments.cli.options import DEFAULT_WORKSPACE, Format, FormatOption, WorkspaceOption


def sql(
    query: Annotated[str, typer.Argument(help="One SELECT over the workspace's views.")],
    output: FormatOption = Format.TABLE,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Query the results with read-only SQL."""
    from ares_core.report.tables import Table
    from ares_core.storage import sql as storage
    from ares_core.storage.workspace import Workspace

    output.print(Table("", *storage.query(Workspace.at(workspace), query)))


def report(
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Unset, report.html in the workspace.")
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Write one self-contained HTML page."""
    from ares_core.report.page import write_report
    from ares_core.storage.workspace import Workspace

    path = out or workspace / "report.html"
    try:
        write_report(Workspace.at(workspace), path.absolute())
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another --out.") from error
    print(path)
