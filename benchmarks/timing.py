"""Time a whole command from outside."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

ARES = Path(sys.executable).with_name("ares")


class Timing(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak of the largest process."""

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.gigabytes:5.2f} GB"


def time_ares(*arguments: str | Path) -> Timing:
    return time_process(ARES, *arguments)


def time_process(*command: str | Path, env: Mapping[str, str] | None = None) -> Timing:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {shlex.join(map(str, command))}")
    return Timing(time.perf_counter() - start, usage.ru_maxrss / 1e6)
