"""Child processes that end when their parent does, even if the parent is killed outright.

This file runs between the two, with its input held open by the parent. When that closes,
the child's process group is asked to stop, and then made to.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_GRACE_SECONDS = 15


@contextmanager
def supervised(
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
            [*python, __file__, *python, *arguments],
            stdin=subprocess.PIPE,
            stdout=file,
            stderr=file if log else None,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        ) as process,
    ):
        yield process


def main(command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)

    def stop_with_parent() -> None:
        while os.read(sys.stdin.fileno(), 1024):
            pass
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(child.pid, signal.SIGTERM)
            child.wait(_GRACE_SECONDS)
        child.kill()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    code = child.wait()
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
