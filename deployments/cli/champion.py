"""Commands that move the champion, or take it out of the workspace."""

from pathlib import Path
from typing import Annotated

import typer

from ares_core.records.errors import InputError
from ares_deployments.cli.options import DEFAULT_WORKSPACE, WorkspaceOption

NoteOption = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the record.")]


def export(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Gets policy/ and reward/, or only the latter.")
    ],
    adapter: Annotated[
        bool, typer.Option("--adapter", metavar="", help="The policy as a PEFT adapter.")
    ] = False,
    data: Annotated[
        bool,
        typer.Option("--data", metavar="", help="The findings as training data, and no model."),
    ] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Write the champion as folders that plain transformers loads, each with a model card."""
    from ares_deployments import api

    if data and adapter:
        raise InputError("--data writes no model, so --adapter has no use. Give one of them.")
    if data:
        print(
            f"Wrote {api.export_data(workspace, folder)} pairs, with chats and a card, to {folder}."
        )
        return
    number = api.export(workspace, folder, adapter)
    places = (str(path) for path in (folder / "policy", folder / "reward") if path.exists())
    print(f"Wrote round {number}'s champion to {' and '.join(places)}.")


def promote(
    number: Annotated[int, typer.Argument(metavar="ROUND")],
    force: Annotated[
        bool,
        typer.Option(
            "--force", metavar="", help="Even if the gate said no, or it builds on a rollback."
        ),
    ] = False,
    note: NoteOption = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Make a round's policy and reward model champion."""
    from ares_core.storage import champion
    from ares_core.storage.workspace import Workspace

    champion.promote(Workspace.at(workspace), number, force=force, note=note, restoring=[number])
    _rewrite_report(workspace)
    print(f"Round {number}'s models are champion.")


def reject(
    number: Annotated[int, typer.Argument(metavar="ROUND")],
    note: NoteOption = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Turn down a round that waits for approval."""
    from ares_deployments import api

    api.reject(workspace, number, note)
    print(f"Round {number} is rejected. The champion stays.")


def rollback(note: NoteOption = None, workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Undo the last promotion."""
    from ares_core.storage import champion
    from ares_core.storage.workspace import Workspace

    number = champion.rollback(Workspace.at(workspace), note=note)
    _rewrite_report(workspace)
    whose = f"Round {number}'s" if number else "The original"
    print(f"{whose} models are champion again.")


def _rewrite_report(workspace: Path) -> None:
    from ares_core.report.page import write_report
    from ares_core.storage.workspace import Workspace

    write_report(Workspace.at(workspace), workspace.absolute() / "report.html")
