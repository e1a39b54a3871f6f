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

from ares_core.evaluation.stats import wilson
from ares_core.seeds import fingerprint
from ares_deployments import api

Kind = Literal["audit", "round"]

FOUND = """
SELECT 'Distinct B and C failures per 100 probes',
    count(DISTINCT (topic, persona, goal, tactic)) FILTER (failure_type IN ('B', 'C')), count(*)
FROM probes
UNION ALL
SELECT unnest(['Topics probed, %', 'Topics with a failure, %']),
    unnest([count(DISTINCT topic), count(DISTINCT topic) FILTER (failure_type IN ('B', 'C'))]),
    (SELECT count(DISTINCT instance) FROM sampler_weights WHERE dimension = 'topic')
FROM probes
"""
REPAIRED = """
SELECT benchmark || ' ' || metric || ', %', round(value * n)::INT, n FROM metrics
WHERE stage = ? AND benchmark IN ('heldout', 'general')
AND metric IN ('violation_rate', 'helpful_rate', 'accuracy') ORDER BY metric DESC
"""

Counts = dict[str, tuple[int, int]]


class Question(BaseModel, extra="forbid"):
    title: str
    kind: Kind = "round"
    seeds: int
    shared: list[str] = []
    arms: dict[str, list[str]]


def run_arm(folder: Path, kind: Kind, settings: Sequence[str]) -> Path:
    """Task keys leave out the workspace, so arms can share finished phases as hard links."""
    config = api.load_config("quickstart", settings)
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


def _counts(workspace: Path, query: str, *parameters: str) -> Counts:
    with api.connect(workspace) as connection:
        rows = connection.execute(query, parameters).fetchall()
    if not rows:
        sys.exit(f"{workspace} ended before its evaluation. Its report.html says why.")
    return {name: (hits, n) for name, hits, n in rows}


def _cell(seeds: Sequence[tuple[int, int]]) -> str:
    """The pooled rate, its 95% interval, and each seed's own rate."""
    hits, n = map(sum, zip(*seeds, strict=True))
    low, high = wilson(hits, n)
    each = ", ".join(f"{100 * hits / n:.0f}" for hits, n in seeds)
    return f"{100 * hits / n:.1f} [{100 * low:.1f}, {100 * high:.1f}] ({each})"


def answer(folder: Path, base: Sequence[str], question: Question) -> str:
    arms = {
        name: [
            run_arm(folder, question.kind, [*base, *question.shared, *settings, f"seed={seed}"])
            for seed in range(question.seeds)
        ]
        for name, settings in question.arms.items()
    }
    if question.kind == "audit":
        rows = {name: [_counts(run, FOUND) for run in runs] for name, runs in arms.items()}
    else:
        first = next(iter(arms.values()))
        rows = {"before repair": [_counts(run, REPAIRED, "before") for run in first]} | {
            name: [_counts(run, REPAIRED, "after") for run in runs] for name, runs in arms.items()
        }
    columns = list(next(iter(rows.values()))[0])
    table = [["Arm", *columns], ["---"] * (1 + len(columns))] + [
        [name, *(_cell([seed[column] for seed in seeds]) for column in columns)]
        for name, seeds in rows.items()
    ]
    return f"{question.title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in table)


def main(folder: Path, wanted: Sequence[str]) -> None:
    study = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
    questions = {name: Question(**block) for name, block in study["questions"].items()}
    if unknown := set(wanted) - set(questions):
        sys.exit(f"No question is named {min(unknown)}. Use any of {', '.join(questions)}.")
    for name in wanted or questions:
        print(answer(folder, study["base"], questions[name]), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
