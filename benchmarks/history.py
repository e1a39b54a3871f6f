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


def build(source: Path, scratch: Path, rounds: int = ROUNDS, probes: int = PROBES) -> None:
    heavy = shutil.ignore_patterns("artifacts", "cache", "prefect", "mlflow*", "logs")
    shutil.copytree(source, scratch, ignore=heavy)
    for part in scratch.glob("tables/*/*-*.parquet"):
        part.unlink()
    ledger = Workspace.at(scratch).ledger
    first = ledger.get(1)
    for number in range(1, rounds + 1):
        ledger.save(first.model_copy(update={"round": number}))
        for part in source.glob("tables/*/00001-*.parquet"):
            table = part.parent.name
            target = scratch / "tables" / table / f"{number:05}{part.name[5:]}"
            rows = f"SELECT * REPLACE ({number}::BIGINT AS round) FROM '{part}'"
            if table == "labels":
                rows += " WHERE stage = 'discovery'"
            if table in ("probes", "labels"):
                rows = _multiplied(rows, -(-probes // rounds), table)
            duckdb.sql(rows).write_parquet(str(target))


def _multiplied(rows: str, count: int, table: str) -> str:
    key, own = "episode_id", ""
    if table == "probes":
        key = "probe_id"
        own = ", prompt || salt AS prompt, reply || salt AS reply, family || (copy // 4) AS family"
    return f"""
        SELECT * EXCLUDE (copy, salt) REPLACE (salt[:16] AS {key} {own}) FROM (
            SELECT *, md5(concat(round, {key}, copy)) AS salt
            FROM range({count}) AS copies(copy) CROSS JOIN ({rows})
            WHERE copy <= {count} // (SELECT greatest(count(*), 1) FROM ({rows}))
            ORDER BY copy, {key} LIMIT {count}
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
