"""Child processes that never outlive us."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ares_core.system import tether


@contextmanager
def tethered(
    arguments: Sequence[str], log: Path | None = None, env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Run `python ARGUMENTS` for the length of the block, with its output in `log` if given."""
    # -P keeps the working folder off the import path, where a user's own files could shadow ours.
    python = [sys.executable, "-P"]
    if log:
        log.parent.mkdir(parents=True, exist_ok=True)
    with (
        (log or Path(os.devnull)).open("ab") as file,
        subprocess.Popen(
            [*python, tether.__file__, *python, *arguments],
            stdin=subprocess.PIPE,
            stdout=file,
            stderr=file if log else None,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        ) as process,
    ):
        yield process
