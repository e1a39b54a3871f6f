"""Run the installed command as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

ARES = str(Path(sys.executable).with_name("ares"))

CAPS = ["prlimit", f"--data={2**30}", "--cpu=40"]


def environment(**extra):
    foreign = ("PREFECT_", "MLFLOW_", "ARES_")
    return {k: v for k, v in os.environ.items() if not k.startswith(foreign)} | extra


def ares(*arguments, expect=0, env=None, cwd=None, capped=False):
    done = subprocess.run(
        [*CAPS * capped, ARES, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=environment(**env or {}),
        cwd=cwd,
        timeout=90 if capped else 900,
    )
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def rows(workspace, query):
    return json.loads(ares("sql", query, "--format", "json", "--workspace", workspace).stdout)
