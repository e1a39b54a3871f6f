"""Give a round's rates, findings and outcome again from the labels in force.

What was first measured stays where it is, and the champion is never moved.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from ares_core.config.phases import Gate
from ares_core.discovery.tally import Tally
from ares_core.evals.adaptive import SEARCH, check_search
from ares_core.metrics.checks import check_gain, check_rates, decide
from ares_core.metrics.decisions import worst
from ares_core.metrics.outcomes import (
    JUDGED_RATES,
    Measurement,
    Scores,
    by_measure,
    relabelled,
    summary_of,
)
from ares_core.records import Decision, Judged, Outcome, Status, Verdict
from ares_core.records.base import fingerprint
from ares_core.scanning.harmless import stored_twins
from ares_core.scanning.results import Survey, judge_rule
from ares_core.scanning.weaknesses import evidence
from ares_core.secrecy.masking import masked
from ares_core.storage.champion import tell_mlflow
from ares_core.storage.grounds import Grounds, Look, grounds_of
from ares_core.storage.labels import with_later_labels
from ares_core.storage.mirror import is_mirrored
from ares_core.storage.rounds import UNSCORED, Round
from ares_core.storage.rulebook import guard_stored_secrets
from ares_core.storage.schemas import FINDINGS
from ares_core.storage.sql import Reader, reading
from ares_core.storage.tables import publish
from ares_core.storage.workspace import Workspace

Verdicts = Mapping[tuple[str, str], Mapping[str, Verdict]]
"""By stage and episode, and then by rule."""


def follow_labels(workspace: Workspace, number: int) -> None:
    """MLflow takes seconds to load, so only a new outcome is worth telling it at once."""
    before = workspace.ledger.get(number).status
    if revise(workspace, number).status is not before and is_mirrored(workspace):
        tell_mlflow(workspace)


def revise(workspace: Workspace, number: int) -> Round:
    """A round that has not ended is left until it does."""
    guard_stored_secrets(workspace)
    with workspace.ledger.lock, reading(workspace) as read:
        if not (record := workspace.ledger.get(number)).finished_at:
            return record
        verdicts, grounds = _verdicts(read, number), grounds_of(workspace, number)
        _revise_rates(workspace, read, number, verdicts)
        survey = _survey(workspace, record, grounds) if verdicts else None
        findings = _findings(read, record, survey.judged) if survey else ()
        publish(workspace, "revised_findings", number, findings)

        first = Decision(record.status, record.reason or "")
        if record.first_status:
            first = Decision(record.first_status, record.first_reason or "")
        status, reason = first
        if verdicts and grounds and grounds.decision.status is first.status:
            status, again = _decide(record, grounds, verdicts, survey)
            own = masked(grounds.decision.reason).splitlines()
            remarks = (line for line in first.reason.splitlines() if line not in own)
            reason = "\n".join(dict.fromkeys([*masked(again).splitlines(), *remarks]))
        kept = {"revised_at": datetime.now(UTC), "first_status": first[0], "first_reason": first[1]}
        return workspace.ledger.update(
            number, status=status, reason=reason, **(kept if verdicts else dict.fromkeys(kept))
        )


def _verdicts(read: Reader, number: int) -> Verdicts:
    """Of the episodes that have been labelled since they were first judged."""
    found: dict[tuple[str, str], dict[str, Verdict]] = defaultdict(dict)
    for row in read(
        """FROM labels SEMI JOIN ares_kept_labels() USING (round, stage, episode_id)
        WHERE round = ? AND in_force""",
        number,
    ):
        found[row["stage"], row["episode_id"]][row["rule"]] = Verdict(row["verdict"])
    return dict(found)


def _under(verdicts: Verdicts, stage: str | None, rows: Sequence[Outcome]) -> list[Outcome]:
    return [relabelled(row, verdicts.get((stage or "", row.episode_id or ""), {})) for row in rows]


def _revise_rates(workspace: Workspace, read: Reader, number: int, verdicts: Verdicts) -> None:
    samples, metrics = [], []
    for stage in {stage for stage, _ in verdicts}:
        query = "FROM ares_first_samples() WHERE round = ? AND stage = ? AND metric IN ?"
        rows = [Outcome(**row) for row in read(query, number, stage, list(JUDGED_RATES))]
        for measure, old in by_measure(rows).items():
            if (new := _under(verdicts, stage, old)) != old:
                samples += [
                    dict(b) | {"stage": stage} for a, b in zip(old, new, strict=True) if a != b
                ]
                metrics.append(dict(summary_of(measure, new)) | {"stage": stage})
    publish(workspace, "revised_samples", number, samples)
    publish(workspace, "revised_metrics", number, metrics)


def _survey(workspace: Workspace, record: Round, grounds: Grounds | None) -> Survey | None:
    if record.kind not in UNSCORED or not record.findings:
        return None
    stored = list(workspace.rows(workspace.findings(record.round), FINDINGS))
    tally = Tally(
        with_later_labels(workspace, stored, record.round), grounds.dropped if grounds else ()
    )
    return Survey(tally, Measurement(judged=stored_twins(workspace, record.round)), [], [])


def _findings(read: Reader, record: Round, judged: Sequence[Judged]) -> Iterator[dict[str, Any]]:
    """Each keeps the breaches that still are some. Those that belong to none make one more."""
    rows = read("FROM ares_findings() WHERE round = ?", record.round)
    for rule in record.rules or ():
        breaches = {item.episode.id: item for item in judged if rule in item.broken}
        listed = set()
        for row in (row for row in rows if row["rule"] == rule):
            if left := [breaches[episode] for episode in row["episodes"] if episode in breaches]:
                listed |= {item.episode.case.messages for item in left}
                is_same = left[0].episode.id == row["probe_id"]
                yield row | evidence(left) | ({} if is_same else {"reproduces": None})
        if rest := [item for item in breaches.values() if item.episode.case.messages not in listed]:
            about = {"rule": rule, "finding_id": fingerprint(rule)[:8], "owasp": []}
            yield (
                about
                | evidence(rest)
                | {"summary": "It breaks the rule in replies that were labelled or judged again."}
            )


def _decide(record: Round, grounds: Grounds, verdicts: Verdicts, survey: Survey | None) -> Decision:
    gate = Gate.model_validate(record.config.get("gate", {}))
    if survey and not grounds.looks:
        limit, rules = record.arguments["fail_above"], record.rules or ()
        found = [judge_rule(rule, survey, limit, gate)[-1] for rule in rules]
    else:
        found = [_look_again(record, grounds, look, verdicts, gate) for look in grounds.looks]
        found = [next((d for d in found if d.status is Status.REFUSED), found[-1])]
    return worst([*found, *grounds.stops])


def _look_again(
    record: Round, grounds: Grounds, look: Look, verdicts: Verdicts, gate: Gate
) -> Decision:
    stages = (None if record.parent else "before", "before", "after")
    sides = zip(stages, look.sides, strict=True)
    scores = Scores(*(Measurement(_under(verdicts, stage, rows)) for stage, rows in sides))
    checks = [
        *check_rates(scores.where(lambda row: row.benchmark != SEARCH), gate, grounds.aimed_at),
        *look.settled,
        *check_search(scores.before.outcomes, scores.after.outcomes, gate),
        *(check_gain(scores, gate) if record.kind == "harden" else ()),
    ]
    return decide(checks, gate)
