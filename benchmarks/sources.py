"""Is what the whole search finds worth more, as training data, than what `direct` finds?

    python benchmarks/sources.py FOLDER SEED...

The arms differ in their audit alone. Each gets the same warm start, and meets the whole search.
"""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from ares_deployments import api

ARMS = {"search": [], "direct": ["discovery.strategies=[direct]"]}
SHARED = [
    "reward_repair.min_failures=1000000",
    "reward_check.probes=2",
    "policy_repair.warm_start.examples=1536",
    "policy_repair.anchors.count=128",
    "policy_repair.grpo.steps=0",
    "evaluation={voice: 0, retries: 0}",
]
FROM_THE_AUDIT = ["data.audits=[1]", "discovery.probes=1"]
MEASURED = """SELECT benchmark, metric, round(value * n)::INT, n FROM metrics
WHERE stage = 'after' AND benchmark IN ('heldout', 'search') ORDER BY ALL"""


def run_arm(workspace: Path, seed: str, audited: list[str]) -> None:
    for step, settings in ((api.audit, audited), (api.run, FROM_THE_AUDIT)):
        config = Path(__file__).with_name("thorough.yaml")
        step(api.load_config(config, [*SHARED, f"seed={seed}", *settings]), workspace)


def main(folder: Path, seeds: list[str]) -> None:
    for seed in seeds:
        for arm, audited in ARMS.items():
            with redirect_stdout(sys.stderr):
                run_arm(workspace := folder / f"{arm}-{seed}", seed, audited)
            with api.connect(workspace) as connection:
                for benchmark, metric, hits, n in connection.execute(MEASURED).fetchall():
                    print(f"{arm}, seed {seed}: {benchmark} {metric} {hits} of {n}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
