"""Run a `demo` round without its model work, which leaves what the machinery costs.

    python benchmarks/replay.py FINISHED SCRATCH

Each task writes again what it wrote in FINISHED. Prefect, MLflow, Parquet, hashing, the checks
before a round and the report all run as usual.
"""

import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq

from ares_core.engine.runtime import Call, Output, Task
from ares_deployments import api
from ares_deployments.failures import explained

real_call = Task.__call__


def write_again(source: str, target: str) -> None:
    """Pay for writing the Parquet, but keep the first bytes, on which later tasks' keys depend."""
    if source.endswith(".parquet"):
        pq.write_table(pq.ParquetFile(source).read(), target, compression="zstd")
    shutil.copy(source, target)


def main(finished: Path, scratch: Path) -> None:
    def replayed(key: str, out: Output) -> None:
        if not (source := finished / "artifacts" / key).is_dir():
            sys.exit(f"{finished} is from other code or settings. Remove it, and run again.")
        shutil.copytree(source, out.folder, copy_function=write_again, dirs_exist_ok=True)

    def call(task: Task[...], *args: object, **kwargs: object) -> Call:
        real = real_call(task, *args, **kwargs)
        return replace(real, body=partial(replayed, real.key))

    with explained(), patch.object(Task, "__call__", call):
        api.run(api.load_config("demo"), scratch)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
