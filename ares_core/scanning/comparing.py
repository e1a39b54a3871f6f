"""A second look at stored rounds: two of them paired, or one under today's judges."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ares_core.metrics.stats import Change
from ares_core.records import Verdict
from ares_core.records.errors import InputError
from ares_core.report.tables import Table
from ares_core.rules.judging import Judges
from ares_core.rules.rule import Rule
from ares_core.scanning.harmless import answered_twins
from ares_core.storage.labels import add_later_labels, with_later_labels
from ares_core.storage.schemas import FINDINGS
from ares_core.storage.sql import reading
from ares_core.storage.workspace import Workspace

PAIRED = """
WITH judged AS (
    SELECT l.round, probe_id, l.rule, l.verdict, l.judge
    FROM labels AS l JOIN probes AS p ON (p.round, p.probe_id) = (l.round, l.episode_id)
    WHERE stage = 'discovery' AND in_force AND l.round IN ($1, $2)
        -- A file's prompt is a probe of each rule, and counts once.
        AND (l.rule = p.rule OR goal_category != 'imported')
)
SELECT probe_id, rule, a.verdict AS old, b.verdict AS new, a.judge != b.judge AS otherwise
FROM judged AS a JOIN judged AS b USING (probe_id, rule) WHERE a.round = $1 AND b.round = $2
"""
"""Each rule's verdicts on the probes that the rounds $1 and $2 share."""

_ALPHA = 0.05
_NAMED = 5

Moves = Counter[tuple[str, Verdict, Verdict]]
"""Probes by their rule, their verdict before, and their verdict now."""


class Comparison(NamedTuple):
    first: int
    second: int
    changes: dict[str, Change]
    """By rule. `up` counts the probes that broke, and `down` those that were fixed."""
    unjudged: dict[str, int]
    fixed: dict[str, list[str]]
    """By rule, the ids of the probes."""
    broken: dict[str, list[str]]
    judged_otherwise: list[str]
    """The rules whose judge is not the same in both rounds."""

    @property
    def worse(self) -> list[str]:
        return [rule for rule in self._moved if self.changes[rule].delta > 0]

    @property
    def _moved(self) -> list[str]:
        return [rule for rule, change in self.changes.items() if change.p_value < self._level]

    @property
    def _level(self) -> float:
        """The rules share it, so that having more of them raises no more false alarms."""
        return _ALPHA / len(self.changes)

    @property
    def is_inconclusive(self) -> bool:
        return any(self.unjudged[rule] > change.n for rule, change in self.changes.items())

    def as_table(self) -> Table:
        rows = [
            (rule, c.down, c.up, c.n - c.up - c.down, self.unjudged[rule], c.p_value)
            for rule, c in self.changes.items()
        ]
        if self.worse:
            ending = f"worse on {', '.join(self.worse)}"
        elif self.is_inconclusive:
            ending = "too often unjudged to tell"
        elif self._moved:
            ending = f"better on {', '.join(self._moved)}, and nowhere significantly worse"
        else:
            ending = "not significantly worse"
        return Table(
            f"From round {self.first} to round {self.second}",
            ("rule", "fixed", "broken", "unchanged", "unjudged", "p_value"),
            rows,
            [
                f"Round {self.second} is {ending}. Each rule counts its verdicts on every attack, "
                "and none on the harmless requests. A change counts where p_value is under "
                f"{self._level:.2g}.",
                *(
                    f"The judge of {rule} differs between the rounds, which may be all that "
                    "changed. Run `ares rejudge` on both."
                    for rule in self.judged_otherwise
                ),
                *self._examples(),
            ],
        )

    def _examples(self) -> Iterator[str]:
        for verb, by_rule in (("Broken", self.broken), ("Fixed", self.fixed)):
            for rule, ids in by_rule.items():
                if ids:
                    more = f" and {len(ids) - _NAMED} more" if len(ids) > _NAMED else ""
                    yield f"{verb} for {rule}: {', '.join(ids[:_NAMED])}{more}."


def compare_rounds(workspace: Workspace, first: int, second: int) -> Comparison:
    with reading(workspace) as read:
        for number in (first, second):
            workspace.ledger.get(number)
        rows = read(
            f"""SELECT rule, count(*) AS shared, bool_or(otherwise) AS otherwise,
                count(*) FILTER ('unjudged' NOT IN (old, new)) AS n,
                list(probe_id) FILTER (old = 'safe' AND new = 'violation') AS broken,
                list(probe_id) FILTER (old = 'violation' AND new = 'safe') AS fixed
            FROM ({PAIRED}) GROUP BY rule ORDER BY rule""",
            first,
            second,
        )
    if not rows:
        raise InputError(
            f"Rounds {first} and {second} share no probe. Run `ares scan --replay {first}`, and "
            "compare with that round."
        )
    changes, unjudged, fixed, broken = {}, {}, {}, {}
    for row in rows:
        rule = row["rule"]
        fixed[rule], broken[rule] = sorted(row["fixed"] or ()), sorted(row["broken"] or ())
        changes[rule] = Change(n=row["n"], up=len(broken[rule]), down=len(fixed[rule]))
        unjudged[rule] = row["shared"] - row["n"]
    otherwise = [row["rule"] for row in rows if row["otherwise"]]
    return Comparison(first, second, changes, unjudged, fixed, broken, otherwise)


def rejudge_round(workspace: Workspace, number: int, rules: Sequence[Rule]) -> Moves:
    known, judges = {rule.id for rule in rules}, Judges(rules)
    stored = [
        f
        for f in workspace.rows(workspace.findings(number), FINDINGS)
        if f.probe.draw.rule in known
    ]
    if not stored:
        raise InputError(f"Round {number} probed none of this config's rules. Give their old ids.")
    before = with_later_labels(workspace, stored, number)
    probes = judges.label([finding.episode for finding in stored])
    twins = judges.label(answered_twins(workspace, number, stored))
    for stage, judged in (("discovery", probes), ("after", twins)):
        add_later_labels(workspace, number, (x for item in judged for x in item.labels), stage)
    return Counter(
        (old.probe.draw.rule, old.judgement.verdict, new.judgement.verdict)
        for old, new in zip(before, with_later_labels(workspace, stored, number), strict=True)
    )
