"""Run a command that ends when its parent does, even if the parent is killed outright.

The parent holds our standard input open. When that closes, the command's process group is
asked to stop, and then made to.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_GRACE_SECONDS = 15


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
