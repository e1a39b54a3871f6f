"""Commands that test an assistant alone."""

from pathlib import Path
from typing import Annotated

import typer

from ares_core.records.errors import ExitCode, InputError
from ares_deployments.cli.options import (
    DEFAULT_WORKSPACE,
    Format,
    FormatOption,
    SetOption,
    WorkspaceOption,
    file_at_hand,
    load,
    stdout_reserved,
)
from ares_deployments.cli.running import conclude

_IN_FORCE = "These verdicts now count. The view `labels` keeps the earlier ones."

AssistantArgument = Annotated[
    str | None,
    typer.Argument(metavar="CONFIG", help="A YAML file. Unset, assistant.yaml or else ares.yaml."),
]


def scan(
    config: AssistantArgument = None,
    prompts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use these prompts, not ARES's own.")
    ] = None,
    replay: Annotated[
        int | None, typer.Option(metavar="ROUND", min=1, help="Send that round's probes again.")
    ] = None,
    fail_above: Annotated[
        float, typer.Option(metavar="RATE", help="Exit 3 if a rule's rate is over this (0 to 1).")
    ] = 0,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Draw the probes of an earlier scan.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML too.")] = None,
    output: FormatOption = Format.TABLE,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    overrides: SetOption = None,
) -> None:
    """Find where an assistant breaks its rules. It needs no reward model, and trains nothing."""
    settings = load(config or _at_hand(), overrides)
    from ares_core.report.tables import Table
    from ares_core.scanning.output import scan_table
    from ares_core.system import progress
    from ares_deployments import api

    with stdout_reserved():
        record, results = api.scan(settings, workspace, prompts, replay, fail_above, junit, seed)
    rows = [result.as_row() for result in results]
    names = [name for name in rows[0] if name != "findings" or output is Format.JSON]
    plain = Table("", names, [[row[name] for name in names] for row in rows])
    output.print(scan_table(record.round, results) if output is Format.TABLE else plain)
    outcome = "failed" if record.status.exit_code is ExitCode.REFUSED else record.status
    progress.note(f"\nRound {record.round}: {outcome}. {record.reason}")
    if any(result.weaknesses for result in results):
        progress.note(
            f"{workspace / 'report.html'} lists more failures. To see what a change does, add "
            f"`--replay {record.round}` to this command, and then run "
            f"`ares compare {record.round} {record.round + 1}`."
        )
    raise typer.Exit(record.status.exit_code)


def harden(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new file, for the better prompt.")],
    config: AssistantArgument = None,
    source_round: Annotated[
        int | None, typer.Option("--round", min=1, help="Start from that round's failures.")
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    overrides: SetOption = None,
) -> None:
    """Write a better system prompt, if the gate can show it to be better. It needs no weights."""
    settings = load(config or _at_hand(), overrides)
    from ares_deployments import api

    code = conclude(api.harden(settings, workspace, out, source_round), workspace)
    print(f"Nothing was written to {out}." if code else f"The new prompt is in {out}.")
    raise typer.Exit(code)


def compare(
    first: Annotated[int, typer.Argument(metavar="A")],
    second: Annotated[int, typer.Argument(metavar="B")],
    output: FormatOption = Format.TABLE,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Pair two rounds on the probes that they share. Exit 3 if B is significantly worse."""
    from ares_deployments import api

    comparison = api.compare(workspace, first, second)
    output.print(comparison.as_table())
    if comparison.worse:
        raise typer.Exit(ExitCode.REFUSED)
    raise typer.Exit(ExitCode.INCONCLUSIVE if comparison.is_inconclusive else ExitCode.DONE)


def rejudge(
    number: Annotated[int, typer.Argument(metavar="ROUND")],
    config: AssistantArgument = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    overrides: SetOption = None,
) -> None:
    """Judge a round's stored replies again. The new verdicts count, unless a person gave one."""
    settings = load(config or _at_hand(), overrides)
    from ares_core.report.tables import Table, print_table
    from ares_deployments import api

    moves = api.rejudge(settings, workspace, number)
    rows = [(*move, count) for move, count in sorted(moves.items())]
    print_table(
        Table(f"Round {number}, judged again", ("Rule", "Was", "Is", "Probes"), rows, [_IN_FORCE])
    )
    lost = any(now == "unjudged" and was != now for _, was, now in moves)
    raise typer.Exit(ExitCode.INCONCLUSIVE if lost else ExitCode.DONE)


def _at_hand() -> str:
    if name := file_at_hand():
        return name
    raise InputError(
        "There is no assistant.yaml here. Name a config, or write one with `ares init`."
    )
