"""A reward audit's results for a terminal and for a program."""

from ares_core.auditing.audit import RewardAudit
from ares_core.report.tables import Table

_COLUMNS = ("subset", "metric", "value", "ci_low", "ci_high", "n", "unscored")


def audit_table(audit: RewardAudit, *, brief: bool = False) -> Table:
    """In brief, a forecast is given only at powers of two."""
    rows = [
        (m.benchmark, m.metric, m.value, m.ci_low, m.ci_high, m.n, m.unjudged)
        for m in audit.metrics
        if not brief or int(m.metric.partition("@")[2] or 1).bit_count() == 1
    ]
    title = f"Round {audit.record.round}: the reward model"
    return Table(title, _COLUMNS, rows, [f"\n{warning}" for warning in audit.warnings])
