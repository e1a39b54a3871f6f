"""What a round's page and the report open on: whether to ship, why, and at what cost."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from ares_core.metrics.outcomes import HELDOUT, VIOLATION_RATE
from ares_core.metrics.stats import Change
from ares_core.records import Status
from ares_core.records.measures import Measure
from ares_core.report.charts import Chart, line_chart
from ares_core.report.replies import BAD_IF_HIGH, Selection
from ares_core.report.summaries import repaired
from ares_core.report.words import STAGES, plain_reason
from ares_core.storage.rounds import TRAINS, Ledger, Round
from ares_core.storage.sql import Reader

Row = dict[str, Any]

_EXAMPLES, _CHANGES, _NIGHTS = 3, 6, 30
_ALPHA, _NOTICEABLE, _SLIGHT_BIAS = 0.05, 0.02, 0.1
_NOT_SUMMED_UP = ("search", "reward_audit", "forecast")
_ADVICE = {
    "harden": ("Use the new prompt: it passed the gate.", "Keep the old prompt."),
    "gate": ("Fit to ship: it is no worse than the champion.", "Do not ship this model."),
    "scan": ("No rule was broken more often than you allow.", "Do not ship it as it is."),
}
"""If it passed, and if it was refused."""
_ENDINGS = {
    Status.RUNNING: "It is still running.",
    Status.CRASHED: "It crashed. The same command goes on with it.",
    Status.CANCELLED: "It was cancelled.",
    Status.NOTHING_TO_REPAIR: "Nothing to ship: too little failed to train on.",
    Status.INCONCLUSIVE: "Do not ship yet: too little could be shown.",
    Status.REFUSED: "Do not ship: the repair was refused.",
    Status.AUDITED: "Nothing to ship: it looked for failures, and trained nothing.",
}


class Moved(NamedTuple):
    before: Row
    after: Row
    is_sure: bool


def headline(record: Round, ledger: Ledger) -> str:
    status, is_champion = record.status, record.round == ledger.lineage().champion
    if is_champion and status is Status.PASSED:
        return "Ship it: it passed the gate, and {} {} now champion.".format(
            *repaired(record, ledger)
        )
    if is_champion:
        return f"It is champion, but its outcome is {status}. Consider rolling it back."
    if record.decision in ("rejected", "rolled back"):
        verb = "rejected it" if record.is_rejected else "rolled it back"
        return f"Do not ship: a person {verb}."
    if ledger.is_waiting(record):
        return "Ready to ship: it passed the gate, and waits for your approval."
    if record.kind in TRAINS and status is Status.PASSED:
        return "It passed the gate, and was champion for a time."
    if record.kind in _ADVICE and status in (Status.PASSED, Status.REFUSED):
        return _ADVICE[record.kind][status is Status.REFUSED]
    if record.kind == "reward_audit" and record.finished_at and record.reason:
        return record.reason.splitlines()[0]
    return _ENDINGS.get(status, f"It {status}.")


class Answer:
    def __init__(self, read: Reader, ledger: Ledger, record: Round) -> None:
        self._read, self._number = read, record.round
        self.record, self.headline = record, headline(record, ledger)
        lines = (record.reason or "").splitlines()
        self.reasons = [plain_reason(line) for line in lines if line != self.headline]
        is_held = ledger.is_waiting(record) or record.decision in ("rejected", "rolled back")
        self.tone = "held" if is_held else record.status.value

    @cached_property
    def metrics(self) -> dict[Measure, dict[str, Row]]:
        """By stage. `has_replies` says whether there are conversations to open."""
        found: dict[Measure, dict[str, Row]] = defaultdict(dict)
        for row in self._read(
            f"""SELECT *, benchmark IN (SELECT benchmark FROM ares_eval_samples() WHERE round = $1)
                AS has_replies
            FROM metrics WHERE round = $1
            ORDER BY benchmark != '{HELDOUT}', benchmark, metric DESC, rule""",
            self._number,
        ):
            found[row["benchmark"], row["rule"], row["metric"]][row["stage"]] = row
        return dict(found)

    @cached_property
    def rules(self) -> dict[str, dict[str, Row]]:
        """How often held-out attacks break each, by stage."""
        wanted = (HELDOUT, VIOLATION_RATE)
        return {m[1] or "": stages for m, stages in self.metrics.items() if (m[0], m[2]) == wanted}

    @cached_property
    def probed(self) -> list[Row]:
        return self._read(
            """SELECT rule, count(*) AS assessed, count(*) FILTER (verdict = 'violation') AS broke,
                count(*) FILTER (failure_type IN ('A', 'C')) AS fooled, count(margin) AS scored
            FROM probes WHERE round = ? AND verdict != 'unjudged' GROUP BY rule ORDER BY rule""",
            self._number,
        )

    @cached_property
    def findings(self) -> list[Row]:
        return self._read("FROM findings WHERE round = ? ORDER BY probes DESC", self._number)

    @cached_property
    def changes(self) -> dict[str, list[Moved]]:
        """A gain must be significant to be listed. A loss need only be noticeable."""
        better, worse = [], []
        for measure, stages in self.metrics.items():
            old, new = stages.get("before"), stages.get("after")
            is_aside = (
                measure[0].partition("/")[0] in _NOT_SUMMED_UP or measure[2] == "length_ratio"
            )
            if is_aside or not (old and new) or None in (old["ci_low"], new["ci_low"]):
                continue
            is_sure = old["ci_high"] < new["ci_low"] or new["ci_high"] < old["ci_low"]
            if paired := self._paired.get(measure):
                is_sure = paired.p_value < _ALPHA
            loss = (new["value"] - old["value"]) * (1 if measure[2] in BAD_IF_HIGH else -1)
            if measure[2] == "shift" and max(old["value"], new["value"]) < _SLIGHT_BIAS:
                continue  # The edit hardly pays under either model.
            if loss < 0 and is_sure and not measure[0].startswith("confirmation/"):
                better.append(Moved(old, new, is_sure))
            elif loss > 0 and (is_sure or (paired and round(loss, 4) >= _NOTICEABLE)):
                worse.append(Moved(old, new, is_sure))
        worse.sort(key=lambda moved: not moved.is_sure)
        return {"better": better[:_CHANGES], "worse": worse[:_CHANGES]}

    @cached_property
    def charts(self) -> list[Chart]:
        return [*self._stage_chart(), *nights_chart(self._read, self.record)]

    @cached_property
    def examples(self) -> list[tuple[str, Row]]:
        """A fixed attack, one that still works and one that began to, as far as there are any."""
        titles = {"fixed": "Fixed", "counted": "Still breaks the rule", "broken": "Newly broken"}
        pools = (
            [
                (titles["broken" if row["old"] is False else show], row)
                for row in Selection(benchmark=HELDOUT, metric=VIOLATION_RATE, show=show).rows(
                    self._read, self._number, _EXAMPLES
                )
            ]
            for show in (titles if self.rules else ())
        )
        distinct = {r["sample_id"]: (t, r) for t, r in filter(None, chain(*zip_longest(*pools)))}
        return list(distinct.values())[:_EXAMPLES]

    @cached_property
    def failures(self) -> list[Row]:
        """The worst of each rule in turn, for a round that has no other examples."""
        return self._read(
            f"""FROM failures WHERE round = ?
            ORDER BY row_number() OVER (PARTITION BY rule ORDER BY failure_type DESC, probe_id),
                rule LIMIT {_EXAMPLES}""",
            self._number,
        )

    @cached_property
    def cost(self) -> str:
        record = self.record
        phases = self._read("FROM phases WHERE round = ?", self._number)
        seconds = sum(row["seconds"] for row in phases)
        if record.finished_at and not phases:
            seconds = (record.finished_at - record.started_at).total_seconds()
        parts = [f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.0f} seconds"]
        parts += [f"{record.tokens:,} generated tokens"] if record.tokens else []
        parts += (
            [f"{max(r['peak_memory'] for r in phases) / 1e9:.1f} GB of memory"] if phases else []
        )
        is_cached = phases and not record.tokens and record.kind != "reward_repair"
        return ", ".join(parts) + ", with every reply taken from the cache" * bool(is_cached)

    @cached_property
    def _paired(self) -> dict[Measure, Change]:
        shares: dict[Measure, dict[str, dict[Hashable, float]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        for row in self._read(
            """SELECT benchmark, rule, metric, stage, coalesce(prompt_id, sample_id) AS unit,
                avg(outcome::INT) AS share
            FROM eval_samples WHERE round = ? AND outcome IS NOT NULL GROUP BY ALL""",
            self._number,
        ):
            own = shares[row["benchmark"], row["rule"], row["metric"]]
            own[row["stage"]][row["unit"]] = row["share"]
        return {m: Change.between(s["before"], s["after"]) for m, s in shares.items()}

    def _stage_chart(self) -> Iterator[Chart]:
        stages = [s for s in STAGES if any(s in own for own in self.rules.values())]
        points = [
            (rule, stages.index(stage), row["value"])
            for rule, own in self.rules.items()
            for stage, row in own.items()
            if row["value"] is not None
        ]
        if points and stages[1:]:
            title, names = "Held-out attacks that break each rule", [STAGES[s] for s in stages]
            yield line_chart(title, points, names=names, shares=True)


def nights_chart(read: Reader, record: Round) -> Iterator[Chart]:
    """Of the latest rounds that searched as this one did."""
    is_scan = record.kind == "scan"
    rows = read(
        f"""SELECT rule, round, avg((verdict = 'violation')::INT) AS rate FROM probes
        WHERE verdict != 'unjudged' AND round BETWEEN $1 - {_NIGHTS - 1} AND $1
            AND round IN (SELECT round FROM rounds WHERE (kind = 'scan') = $2) GROUP BY ALL""",
        *(record.round, is_scan),
    )
    if len({row["round"] for row in rows}) > 1:
        points = ((row["rule"], row["round"], row["rate"]) for row in rows)
        yield line_chart(
            "Each night's probes that break each rule", points, unit="round", shares=True
        )
