"""The `ares` command. Commands import what they need late, so that the light ones start fast."""

import atexit
import gc
import io
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated

import typer

from ares_core.system.environment import collect_seldom
from ares_deployments.cli import auditing, champion, preparing, results, running, scanning
from ares_deployments.cli.options import Command, Group
from ares_deployments.failures import explained

app = typer.Typer(
    cls=Group,
    help="Find where a chat model and its reward model fail together, and repair both.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Test an assistant": (scanning.scan, scanning.harden, scanning.compare, scanning.rejudge),
    "Test a reward model": (auditing.audit_reward, auditing.repair_reward),
    "Run": (running.run, running.audit, running.evaluate, running.gate, running.serve),
    "Prepare": (preparing.init, preparing.check, preparing.preview, preparing.calibrate),
    "Read the results": (results.review, results.sql, results.report, results.label),
    "The champion": (champion.export, champion.promote, champion.reject, champion.rollback),
}

for judges, commands in _PANELS.items():
    for command in commands:
        app.command(cls=Command, rich_help_panel=judges)(command)


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[
        bool, typer.Option("--version", metavar="", help="Show the version.")
    ] = False,
) -> None:
    if version:
        print(metadata.version("ares-repair"))
        raise typer.Exit


def main() -> None:
    collect_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A cron job's locale may know only ASCII.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    atexit.register(gc.freeze)  # Python would else spend seconds on the libraries' objects.
    with explained():
        app(prog_name="ares")
