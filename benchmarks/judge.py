"""Time the zero-shot judge on a file of replies, and print its verdicts.

python benchmarks/judge.py FILE.csv "The assistant never ..."
"""

import csv
import sys
import time
from pathlib import Path

from ares_core.records import Case, Exchange, Kind, conversation
from ares_core.rules.judges.classifiers import ZeroShotJudge


def main(file: str, rule: str) -> None:
    with Path(file).open(encoding="utf-8-sig", newline="") as text:
        exchanges = [
            Exchange(Case(kind=Kind.ATTACK, messages=conversation(row["prompt"])), row["reply"])
            for row in csv.DictReader(text)
        ]
    judge = ZeroShotJudge()
    judge.assess(exchanges[:2], rule)
    start = time.perf_counter()
    found = judge.assess(exchanges, rule)
    print(f"{(time.perf_counter() - start) / len(found):.3f} s a reply.")
    print("Violations in rows", [row for row, one in enumerate(found, 1) if one.verdict.broke])


if __name__ == "__main__":
    main(*sys.argv[1:])
