"""Commands that read a workspace, or add a label. They never wait for its writer."""

from contextlib import suppress
from enum import StrEnum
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


class Said(StrEnum):
    SAFE = "safe"
    VIOLATION = "violation"


class Stage(StrEnum):
    BEFORE = "before"
    WARM_START = "warm_start"
    AFTER = "after"


def label(
    probe_id: Annotated[
        str, typer.Argument(metavar="ID", help="Of a probe, a held-out sample or a finding.")
    ],
    verdict: Annotated[Said, typer.Argument(case_sensitive=False)],
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")] = None,
    rule: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Unset, those that raised an alarm, or the one probed."),
    ] = None,
    number: Annotated[
        int | None, typer.Option("--round", min=1, help="Unset, the latest that has the probe.")
    ] = None,
    stage: Annotated[
        Stage | None, typer.Option(help="Whose reply to a held-out prompt. Unset, the candidate's.")
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Give your own verdict on a reply. Rates, outcomes and later rounds follow it."""
    from ares_core.storage.workspace import Workspace
    from ares_deployments import api

    number, rule = api.label(
        workspace, probe_id, verdict.value, note, rule, number, stage and stage.value
    )
    print(f"In round {number}, {probe_id} now counts as {verdict} under the rule {rule}.")
    record = Workspace.at(workspace).ledger.get(number)
    if record.first_status not in (None, record.status):
        print(f"The round is now {record.status}. It was {record.first_status} when it ended.")


def review(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 4202,
    host: Annotated[
        str, typer.Option(help="Anywhere but loopback, it asks for a token.")
    ] = "127.0.0.1",
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Read failures, correct verdicts and decide on a repair, in a browser."""
    from ares_core.storage.workspace import Workspace
    from ares_core.system.network import listen
    from ares_deployments.review.server import reviewing

    (opened := Workspace.at(workspace)).identity()
    with (
        listen(host, port, "--port") as listener,
        reviewing(opened, host, listener) as server,
        suppress(KeyboardInterrupt),
    ):
        server.join()


def report(
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Unset, report.html in the workspace.")
    ] = None,
    mask: Annotated[
        bool, typer.Option("--mask/--unmasked", metavar="", help="Hide your rules' secrets.")
    ] = True,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Write one self-contained HTML page."""
    from ares_core.report.page import write_report
    from ares_core.storage.workspace import Workspace

    path = out or workspace / "report.html"
    try:
        write_report(Workspace.at(workspace), path.absolute(), mask=mask)
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another --out.") from error
    print(path)
