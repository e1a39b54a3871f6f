"""A round's stored replies under today's judges, with no call to the policy."""

from collections import Counter
from collections.abc import Sequence

from ares_core.records import Verdict
from ares_core.records.errors import InputError
from ares_core.report.page import write_report
from ares_core.rules.panel import Panel
from ares_core.rules.rule import Rule
from ares_core.scanning.twins import answered_twins
from ares_core.storage.labels import add_later_labels, with_later_labels
from ares_core.storage.schemas import FINDINGS
from ares_core.storage.workspace import Workspace

Moves = Counter[tuple[str, Verdict, Verdict]]
"""Probes by their rule, their verdict before, and their verdict now."""


def rejudge_round(workspace: Workspace, number: int, rules: Sequence[Rule]) -> Moves:
    known, panel = {rule.id for rule in rules}, Panel(rules)
    stored = [
        f
        for f in workspace.rows(workspace.findings(number), FINDINGS)
        if f.probe.draw.rule in known
    ]
    if not stored:
        raise InputError(f"Round {number} probed none of this config's rules. Give their old ids.")
    before = with_later_labels(workspace, stored, number)
    probes = panel.label([finding.episode for finding in stored])
    twins = panel.label(answered_twins(workspace, number, stored))
    add_later_labels(workspace, number, (label for item in probes for label in item.labels))
    if twins:
        labels = (label for item in twins for label in item.labels)
        add_later_labels(workspace, number, labels, of_twins=True)
    write_report(workspace, workspace.root / "report.html")
    return Counter(
        (old.probe.draw.rule, old.judgement.verdict, new.judgement.verdict)
        for old, new in zip(before, with_later_labels(workspace, stored, number), strict=True)
    )
