"""What each stage of a repair did to each rule, and what each phase cost."""

from ares_core.metrics.outcomes import HELDOUT, VIOLATION_RATE
from ares_core.metrics.stats import Change
from ares_core.records import Metric
from ares_core.report.summaries import interval
from ares_core.report.tables import Table
from ares_core.storage.sql import Reader

_STAGES = {"before": "Before", "warm_start": "After the warm start", "after": "After Dr. GRPO"}
_VIOLATIONS = f"round = ? AND benchmark = '{HELDOUT}' AND metric = '{VIOLATION_RATE}'"
_ALPHA = 0.05


def stage_tables(read: Reader, number: int) -> dict[str, Table]:
    """By key, those that the round has something for."""
    tables = {"phases": _phase_table(read, number), "stages": _stage_table(read, number)}
    return {key: table for key, table in tables.items() if table.rows}


def _stage_table(read: Reader, number: int) -> Table:
    """It has no rows unless the round ran both of the policy's trainers."""
    rows = read(f"FROM metrics WHERE {_VIOLATIONS} AND cut_off IS NOT NULL", number)
    rates = {(row["rule"], row["stage"]): interval(Metric(**row)) for row in rows}
    rules = [rule for rule, stage in rates if stage == "warm_start"]
    return Table(
        f"Round {number}: held-out attacks that break each rule [95% CI]",
        ("Rule", *_STAGES.values()),
        [(rule, *(rates.get((rule, stage), "") for stage in _STAGES)) for rule in rules],
        [_grpo_effect(read, number)] if rules else [],
    )


def _grpo_effect(read: Reader, number: int) -> str:
    """By a paired test over the attacks on all rules."""
    rows = read(f"FROM eval_samples WHERE {_VIOLATIONS}", number)
    warm, after = (
        {f"{r['rule']} {r['sample_id']}": r["outcome"] for r in rows if r["stage"] == stage}
        for stage in ("warm_start", "after")
    )
    change = Change.between(warm, after)
    effect = "lowered violations" if change.delta < 0 else "raised violations"
    if change.p_value >= _ALPHA:
        effect = "added nothing that can be measured"
    steps = read("FROM training_curves WHERE round = ? AND name = 'useful_groups'", number)
    return (
        f"Dr. GRPO {effect}: of {change.n} attacks it fixed {change.down} and broke {change.up} "
        f"(paired p = {change.p_value:.1g}). {sum(step['value'] > 0 for step in steps)} of its "
        f"{len(steps)} steps had a group of samples to learn from."
    )


def _phase_table(read: Reader, number: int) -> Table:
    rows = [
        (row["phase"], round(row["seconds"]), row["tokens"], f"{row['peak_memory'] / 1e9:.1f} GB")
        for row in read("FROM phases WHERE round = ?", number)
    ]
    columns = ("Phase", "Seconds", "Tokens generated", "Peak memory")
    return Table(f"Round {number}: what each phase cost", columns, rows)
