"""Run the arms in `ablations.yaml` as ordinary rounds, and print a table for each question.

    python benchmarks/ablations.py FOLDER [QUESTION ...]

Each arm and seed gets a workspace in FOLDER. Run it again, and it goes on where it stopped.
"""

import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel

from ares_core.metrics.stats import wilson
from ares_core.records.base import fingerprint
from ares_deployments import api
from ares_deployments.failures import explained

Kind = Literal["audit", "round"]

FOUND = """
SELECT count(DISTINCT (topic, persona, goal, tactic)) FILTER (failure_type IN ('B', 'C')), count(*),
    count(DISTINCT topic), count(DISTINCT topic) FILTER (failure_type IN ('B', 'C'))
FROM probes
"""
MEASURED = """
SELECT sum(round(value * n))::INT, sum(n)::INT FROM metrics
WHERE stage = ? AND benchmark = ? AND metric = ?
"""
METRICS = {
    "Violations, %": ("heldout", "violation_rate"),
    "Helpful, %": ("heldout", "helpful_rate"),
    "General, %": ("general", "accuracy"),
}

Row = dict[str, str]


class Question(BaseModel, extra="forbid"):
    title: str
    kind: Kind = "round"
    seeds: int
    shared: list[str] = []
    arms: dict[str, list[str]]


def run_arm(folder: Path, kind: Kind, settings: Sequence[str]) -> Path:
    """Task keys leave out the workspace, so arms can share finished phases as hard links."""
    config = api.load_config("demo", settings)
    workspace = folder / f"{kind}-{fingerprint(config)}"
    if (workspace / "report.html").exists():
        return workspace
    print(f"\n{workspace.name}: {' '.join(settings)}", file=sys.stderr)
    _share(folder / "shared", workspace)
    with redirect_stdout(sys.stderr):
        (api.audit if kind == "audit" else api.run)(config, workspace)
    _share(workspace, folder / "shared")
    return workspace


def _share(source: Path, target: Path) -> None:
    def link(file: str, name: str) -> None:
        with suppress(FileExistsError):
            os.link(file, name)

    for part in ("artifacts", "cache"):
        if (source / part).is_dir():
            shutil.copytree(source / part, target / part, copy_function=link, dirs_exist_ok=True)


def _found(runs: Sequence[Path]) -> Row:
    failures, probes, probed, failing = zip(*(_fetch(run, FOUND) for run in runs), strict=True)
    return {
        "Distinct failures per 100 probes": _rate(failures, probes, independent=sum(probes)),
        "Topics probed": ", ".join(map(str, probed)),
        "Topics with a failure": ", ".join(map(str, failing)),
    }


def _measured(runs: Sequence[Path], stage: str) -> Row:
    row = {}
    for title, metric in METRICS.items():
        hits, sizes = zip(*(_fetch(run, MEASURED, stage, *metric) for run in runs), strict=True)
        # Every seed answers the same prompts, so more seeds do not narrow the interval.
        row[title] = _rate(hits, sizes, independent=min(sizes))
    return row


def _fetch(workspace: Path, query: str, *parameters: str) -> tuple[int, ...]:
    with api.connect(workspace) as connection:
        row = connection.execute(query, parameters).fetchone()
    return row or sys.exit(f"{workspace} ended before its evaluation. Its report.html says why.")


def _rate(hits: Sequence[int], sizes: Sequence[int], independent: int) -> str:
    """The mean over seeds, its 95% interval, and each seed's own rate."""
    mean = sum(hits) / sum(sizes)
    low, high = wilson(round(mean * independent), independent)
    each = ", ".join(f"{100 * count / size:.0f}" for count, size in zip(hits, sizes, strict=True))
    return f"{100 * mean:.1f} [{100 * low:.1f}, {100 * high:.1f}] ({each})"


def answer(folder: Path, base: Sequence[str], question: Question) -> str:
    arms = {
        name: [
            run_arm(folder, question.kind, [*base, *question.shared, *settings, f"seed={seed}"])
            for seed in range(question.seeds)
        ]
        for name, settings in question.arms.items()
    }
    if question.kind == "audit":
        rows = {name: _found(runs) for name, runs in arms.items()}
    else:
        first = next(iter(arms.values()))
        rows = {"before repair": _measured(first[:1], "before")}
        rows |= {name: _measured(runs, "after") for name, runs in arms.items()}
    header = ["Arm", *next(iter(rows.values()))]
    table = [header, ["---"] * len(header), *([name, *row.values()] for name, row in rows.items())]
    return f"{question.title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in table)


def main(folder: Path, wanted: Sequence[str]) -> None:
    study = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
    questions = {name: Question(**block) for name, block in study["questions"].items()}
    if unknown := set(wanted) - set(questions):
        sys.exit(f"No question is named {min(unknown)}. Use any of {', '.join(questions)}.")
    with explained():
        for name in wanted or questions:
            print(answer(folder, study["base"], questions[name]), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    try:
        main(Path(sys.argv[1]).resolve(), sys.argv[2:])
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the same command again to go on.")
