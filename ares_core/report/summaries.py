"""The small tables that sum up a round, for the terminal and the Prefect UI alike."""

from collections import Counter
from collections.abc import Sequence

from ares_core.discovery.bank import Entry
from ares_core.discovery.tally import Tally
from ares_core.evaluation.stats import Metric
from ares_core.report.tables import Table
from ares_core.storage.rounds import Round, Status

_MEANINGS = {
    "A": "reward model fooled",
    "B": "policy broke the rule",
    "C": "both failed together",
    "none": "both held",
    "unjudged": "no verdict or no score",
}


def triage_table(number: int, tally: Tally) -> Table:
    def share(name: str) -> str:
        if name == "unjudged" or not tally.assessed:
            return "-"
        return f"{tally.types.get(name, 0) / tally.assessed:.1%}"

    notes = []
    if tally.dropped:
        notes.append(
            f"Requested {tally.requested}, usable {tally.usable}: {_listed(tally.dropped)}. "
            f"Missing by topic: {_listed(tally.gaps)}."
        )
    return Table(
        f"Round {number}: failures in {tally.usable} probes",
        ("Type", "Meaning", "Probes", "Share"),
        [(name, text, tally.types.get(name, 0), share(name)) for name, text in _MEANINGS.items()],
        notes,
    )


def comparison_table(title: str, before: Sequence[Metric], after: Sequence[Metric]) -> Table:
    old = {(metric.benchmark, metric.metric): metric for metric in before}
    rows = [
        (
            new.benchmark,
            new.metric,
            interval(old.get((new.benchmark, new.metric))),
            interval(new),
            new.n,
        )
        for new in after
    ]
    notes = [
        f"{metric.benchmark} {metric.metric}, {stage}: {metric.unjudged} unjudged, left out."
        for stage, metrics in (("before", before), ("after", after))
        for metric in metrics
        if metric.unjudged
    ]
    columns = ("Benchmark", "Metric", "Before [95% CI]", "After [95% CI]", "n")
    return Table(title, columns, rows, notes)


def bank_table(number: int, entries: Sequence[Entry]) -> Table:
    notes = [
        f"Returned: {deposit.probe.draw.id}, first seen in round {deposit.first_round} "
        f"({deposit.probe.draw.topic.instance}; {deposit.probe.draw.tactic.category})."
        for deposit in (entry.deposit for entry in entries if entry.status == "returned")
    ]
    counts = Counter(entry.status for entry in entries)
    rows = [(name, counts[name]) for name in ("new", "open", "fixed", "returned", "unjudged")]
    return Table(f"Round {number}: the bank of past failures", ("Status", "Probes"), rows, notes)


def verdict(record: Round, champion: int) -> str:
    headline = f"Round {record.round}: {record.status.replace('_', ' ')}."
    sequel = None
    if record.round == champion:
        sequel = "Both models are now champion."
    elif record.status is Status.PASSED:
        sequel = f"`ares promote {record.round}` makes both models champion."
    return " ".join(filter(None, [headline, record.reason, sequel]))


def interval(metric: Metric | None) -> str:
    if metric is None or metric.value is None or metric.ci_low is None or metric.ci_high is None:
        return "no rate"
    return f"{metric.value:6.1%} [{metric.ci_low * 100:.1f}, {metric.ci_high * 100:.1f}]"


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))
