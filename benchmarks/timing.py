"""Time a whole `ares` command from outside."""

import os
import subprocess
import sys
import time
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
    start = time.perf_counter()
    process = subprocess.Popen([ARES, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"ares {arguments[0]} failed.")
    return Timing(time.perf_counter() - start, usage.ru_maxrss / 1e6)
