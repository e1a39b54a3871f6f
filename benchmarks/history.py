"""Time the ready queries and the report on a year of rounds.

    python benchmarks/history.py WORKSPACE SCRATCH

One real round of WORKSPACE is repeated into SCRATCH, each probe with an id and text of its own.
"""

import re
import shutil
import sys
from pathlib import Path

import duckdb
from timing import time_ares

from ares_core.storage.workspace import Workspace

ROUNDS = 365
PROBES = 5_000_000
QUERIES = re.findall(
    r"```sql\n(.*?)```", (Path(__file__).parents[1] / "docs" / "sql.md").read_text(), re.DOTALL
)


def build(source: Path, scratch: Path) -> None:
    heavy = shutil.ignore_patterns("artifacts", "cache", "prefect", "mlflow*", "logs")
    shutil.copytree(source, scratch, ignore=heavy)
    for part in scratch.glob("tables/*/*-*.parquet"):
        part.unlink()
    ledger = Workspace.at(scratch).ledger
    first = ledger.get(1)
    for number in range(1, ROUNDS + 1):
        ledger.save(first.model_copy(update={"round": number}))
        for part in source.glob("tables/*/00001-*.parquet"):
            table = part.parent.name
            target = scratch / "tables" / table / f"{number:05}{part.name[5:]}"
            select = _probes if table == "probes" else _renumbered
            duckdb.sql(select(part, number)).write_parquet(str(target))


def _renumbered(part: Path, number: int) -> str:
    return f"SELECT * REPLACE ({number}::BIGINT AS round) FROM '{part}'"


def _probes(part: Path, number: int) -> str:
    count = -(-PROBES // ROUNDS)
    return f"""
        SELECT * EXCLUDE (copy, salt) REPLACE (
            salt[:16] AS probe_id, prompt || ' ' || salt AS prompt, reply || ' ' || salt AS reply
        )
        FROM (
            SELECT *, md5(concat(round, probe_id, copy)) AS salt
            FROM range({count}) AS copies(copy), ({_renumbered(part, number)}) LIMIT {count}
        )
    """


def main(source: Path, scratch: Path) -> None:
    build(source, scratch)
    ready = [f"FROM {view}" for view in ("trends", "regressions", "failure_rates")]
    for query in [*ready, *QUERIES]:
        label = " ".join(query.split())[:70]
        print(time_ares("sql", query, "--format", "csv", "--workspace", scratch), label)
    print(time_ares("report", "--workspace", scratch), "ares report")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
