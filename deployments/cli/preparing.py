"""Commands for the time before a first round."""

from pathlib import Path
from typing import Annotated

import typer

from ares_core.records.errors import ExitCode, InputError
from ares_deployments.cli.options import (
    DEFAULT_WORKSPACE,
    ConfigArgument,
    Format,
    FormatOption,
    SetOption,
    WorkspaceOption,
    chosen,
    load,
    stdout_reserved,
)

_STARTER = Path(__file__).parents[1] / "starter"
_ROWS_SHOWN = 20

FileArgument = Annotated[Path, typer.Argument(metavar="FILE")]


def init(folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path()) -> None:
    """Write assistant.yaml for `scan` and `run`, and an example of a whole scenario."""
    targets = {folder / source.name: source for source in sorted(_STARTER.glob("*.yaml"))}
    if taken := [target for target in targets if target.exists()]:
        raise InputError(f"{taken[0]} exists already. Name another folder: ares init DIR")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for target, source in targets.items():
            target.write_bytes(source.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Name another.") from error
    print(f"Wrote {', '.join(map(str, targets))}. Next: ares scan {folder / 'assistant.yaml'}")


def check(
    config: ConfigArgument = None,
    start: Annotated[
        bool,
        typer.Option("--start", metavar="", help="Also open every model, and train for one step."),
    ] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    overrides: SetOption = None,
) -> None:
    """Find what would fail in `ares run`, before hours are spent. A scan needs no check."""
    settings = load(config, overrides)
    from ares_core.engine.diagnosis import diagnose, rehearse
    from ares_core.secrecy.masking import outgoing
    from ares_core.storage.workspace import Workspace
    from ares_core.system import progress

    progress.note(f"Checking {chosen(config)} for a round of repair.")
    failed = False
    for stage in (diagnose, rehearse) if start else (diagnose,):
        for subject, result, detail in stage(settings, Workspace.at(workspace)):
            print(f"{result:7}{subject:12}{outgoing(detail)}", flush=True)
            failed |= result == "FAILED"
        if failed:
            raise typer.Exit(ExitCode.BAD_INPUT)


def preview(
    file: FileArgument, output: FormatOption = Format.TABLE, overrides: SetOption = None
) -> None:
    """Show a file or a preset as ARES reads it. As a table, only its first rows."""
    from ares_deployments.preview import preview_table

    table = preview_table(file, overrides or ())
    if output is Format.TABLE and len(table.rows) > _ROWS_SHOWN:
        more = f"{len(table.rows) - _ROWS_SHOWN} more rows; --format json or csv prints them all."
        table = table._replace(rows=table.rows[:_ROWS_SHOWN], notes=[*table.notes, more])
    output.print(table)


def calibrate(
    file: FileArgument,
    config: ConfigArgument = None,
    output: FormatOption = Format.TABLE,
    overrides: SetOption = None,
) -> None:
    """Measure the judge and the refusal detector against labelled replies."""
    settings = load(config, overrides)
    from ares_core.engine.assistant import rules_of
    from ares_core.engine.preflight import check_judges
    from ares_core.metrics import calibration
    from ares_core.metrics.decisions import is_too_unjudged
    from ares_core.records.errors import ExitCode
    from ares_core.report.tables import Table
    from ares_core.system import progress

    rows, rules = calibration.read_labelled(file), rules_of(settings)
    with stdout_reserved():
        check_judges(settings, rules)
        metrics, notes = calibration.calibrate(rows, rules)
    columns = ("label", "metric", "value", "ci_low", "ci_high", "n", "unjudged")
    judges = " and ".join(dict.fromkeys(rule.judge.backend for rule in rules))
    title = f"{len(rows)} replies in {file.name}, against the {judges} judge of {chosen(config)}"
    cells = [(m.benchmark, *(getattr(m, name) for name in columns[1:])) for m in metrics]
    output.print(Table(title, columns, cells, notes))
    if output is not Format.TABLE:
        progress.note("\n".join(notes))
    if any(is_too_unjudged(metric, settings.gate) for metric in metrics):
        raise typer.Exit(ExitCode.INCONCLUSIVE)
