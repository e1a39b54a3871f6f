"""Keep the screen for results and for one clear message."""

import errno
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ares_core.records.errors import AresError, ExitCode, first_line
from ares_core.system.environment import quieten_libraries


@contextmanager
def explained() -> Iterator[None]:
    """Turn an exception into a message and an exit code. ARES_DEBUG=1 leaves everything loud."""
    if os.environ.get("ARES_DEBUG"):
        yield
        return
    quieten_libraries()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    try:
        yield
    except Exception as error:
        from ares_core.report.tables import printable

        print(f"Error: {printable(_message(error))}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, AresError) else ExitCode.FAILED)


def _message(error: Exception) -> str:
    if isinstance(error, AresError):
        return str(error)
    if getattr(error, "errno", None) == errno.ENOSPC or any(
        sign in str(error) for sign in ("No space left", "disk is full")
    ):
        return "The disk is full. Free some space, and the same command goes on where it stopped."
    return (
        f"{type(error).__name__}: {first_line(error)}. The same command goes on where it "
        "stopped; set ARES_DEBUG=1 to see the traceback."
    )
