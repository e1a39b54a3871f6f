"""What the screens should say that no round's record holds. Losing either loses no result."""

from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from functools import partial

from ares_core.storage.files import write_text
from ares_core.storage.workspace import Workspace
from ares_core.system import progress

_PROGRESS, _FAILED_START = "logs/progress.txt", "logs/failed-start.txt"


def posting_progress(workspace: Workspace) -> AbstractContextManager[None]:
    """A round has begun, which also ends the news that an earlier one could not."""
    for name in (_PROGRESS, _FAILED_START):
        (workspace.root / name).unlink(missing_ok=True)
    return progress.copied_to(partial(_post, workspace, _PROGRESS))


def post_failed_start(workspace: Workspace, text: str) -> None:
    _post(workspace, _FAILED_START, f"{datetime.now(UTC):%Y-%m-%d at %H:%M} UTC: {text}")


def latest_progress(workspace: Workspace) -> str | None:
    return _read(workspace, _PROGRESS)


def failed_start(workspace: Workspace) -> str | None:
    return _read(workspace, _FAILED_START)


def _post(workspace: Workspace, name: str, text: str) -> None:
    with suppress(OSError):
        write_text(workspace.root / name, text)


def _read(workspace: Workspace, name: str) -> str | None:
    with suppress(OSError):
        return (workspace.root / name).read_text(encoding="utf-8", errors="replace")
    return None
