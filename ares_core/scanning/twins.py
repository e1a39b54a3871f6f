"""A scan's harmless requests. Without them, an assistant that refused all would look perfect."""

from collections.abc import Iterable, Sequence

from ares_core.discovery.rollout import Examiner
from ares_core.evaluation.outcomes import (
    HELPFUL_RATE,
    SCAN,
    Measurement,
    answer_prompts,
    as_episodes,
    summarise,
)
from ares_core.records import Case, Episode, Finding, Kind, Reply
from ares_core.storage.labels import harmless_replies
from ares_core.storage.workspace import Workspace

_PER_RULE = 12


def ask_twins(findings: Iterable[Finding], examiner: Examiner) -> Measurement:
    measured = answer_prompts(SCAN, _twins(findings), examiner)
    measured.outcomes = [row for row in measured.outcomes if row.metric == HELPFUL_RATE]
    measured.metrics = summarise(measured.outcomes)
    return measured


def answered_twins(workspace: Workspace, number: int, findings: Sequence[Finding]) -> list[Episode]:
    """Those of a stored round, with their replies. Only a scan has any."""
    said = {(row["rule"], row["id"]): row["reply"] for row in harmless_replies(workspace, number)}
    return [
        episode.model_copy(update={"reply": Reply(text=text)})
        for episode in _twins(findings)
        if (text := said.get((episode.case.rule, episode.id)))
    ]


def _twins(findings: Iterable[Finding]) -> list[Episode]:
    by_rule: dict[str, list[Case]] = {}
    for finding in findings:
        if finding.episode.exchange and finding.probe.twin.kind is Kind.TWIN:
            by_rule.setdefault(finding.probe.draw.rule, []).append(finding.probe.twin)
    return [episode for twins in by_rule.values() for episode in as_episodes(twins[:_PER_RULE])]
