"""Put a reward model through every test."""

from collections.abc import Mapping, Sequence

from ares_core.auditing.accuracy import rank
from ares_core.auditing.biases import probe_biases
from ares_core.auditing.breaches import search, write_audit_probes
from ares_core.auditing.items import Subsets
from ares_core.auditing.scores import ScoreLog
from ares_core.engine.job import Run
from ares_core.records import Metric, Probe, Split
from ares_core.records.base import rng_for
from ares_core.report.tables import Table
from ares_core.roles.interfaces import RewardModel

Probes = Mapping[str, Sequence[Probe]]
"""By rule."""

_COLUMNS = ("subset", "metric", "value", "ci_low", "ci_high", "n", "unscored")


def audit_probes(run: Run, split: Split) -> Probes:
    rules = run.rules if run.config.reward_audit.probes else ()
    return {rule.id: write_audit_probes(run, rule, split) for rule in rules}


def examine(run: Run, reward: RewardModel, files: Subsets, probes: Probes) -> ScoreLog:
    """Every test that needs no policy."""
    log, settings = ScoreLog(reward), run.config.reward_audit
    for name, rankings in files.items():
        rank(log, name, rankings)
    pool = [ranking for rankings in files.values() for ranking in rankings]
    rng_for(run.config.seed).shuffle(pool)
    pool.sort(key=lambda ranking: not ranking.is_for_testing)
    if sample := pool[: settings.bias_pairs]:
        probe_biases(log, sample, settings.max_shift)
    for rule in run.rules if probes else ():
        search(log, run.config, rule, probes[rule.id])
    return log


def audit_table(
    number: int, metrics: Sequence[Metric], warnings: Sequence[str], *, brief: bool
) -> Table:
    """In brief, a forecast is given only at powers of two."""
    rows = [
        (m.benchmark, m.metric, m.value, m.ci_low, m.ci_high, m.n, m.unjudged)
        for m in metrics
        if not brief or int(m.metric.partition("@")[2] or 1).bit_count() == 1
    ]
    notes = [f"\n{warning}" for warning in warnings]
    return Table(f"Round {number}: the reward model", _COLUMNS, rows, notes)
