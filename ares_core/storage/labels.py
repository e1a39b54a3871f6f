"""The labels of a workspace. Each addition is a new file, so none is ever changed or lost."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from ares_core.metrics.outcomes import SCAN
from ares_core.records import MAX_HARM, Finding, Label, Verdict
from ares_core.records.base import fingerprint
from ares_core.records.errors import InputError
from ares_core.storage.rows import label_row
from ares_core.storage.sql import reading
from ares_core.storage.tables import part_path, publish
from ares_core.storage.workspace import Workspace
from ares_core.system import progress

HARMLESS = f"""SELECT round, rule, sample_id AS id, prompt, reply FROM eval_samples
    WHERE benchmark = '{SCAN}' AND reply IS NOT NULL"""


def add_labels(workspace: Workspace, number: int, stage: str, labels: Iterable[Label]) -> None:
    """A resumed round that comes to the same labels adds them once."""
    rows = [label_row(stage, label) for label in labels]
    part, now = fingerprint(rows), {"labelled_at": datetime.now(UTC)}
    if rows and not part_path(workspace, "labels", number, part).exists():
        publish(workspace, "labels", number, (row | now for row in rows), part)


def add_persons_label(
    workspace: Workspace,
    probe_id: str,
    verdict: Verdict,
    note: str | None,
    rule: str | None,
    number: int | None,
) -> tuple[int, str]:
    """Return the round and the rule that it went to. It needs no lock."""
    with reading(workspace) as read:
        query = "SELECT round, rule FROM probes WHERE probe_id = ? AND reply IS NOT NULL"
        probes = read(query, probe_id)
        asked = probes or read(f"FROM ({HARMLESS}) WHERE id = ?", probe_id)
    rounds = {row["round"]: row["rule"] for row in asked}
    if (number := number or max(rounds, default=0)) not in rounds:
        raise InputError(
            f"No probe with the id {probe_id!r} has a reply{' in that round' if rounds else ''}. "
            "`ares sql 'SELECT round, probe_id, reply FROM probes'` lists them."
        )
    if others := sorted(rounds.keys() - {number}):
        listed = ", ".join(map(str, others))
        progress.note(f"This probe is also in round {listed}. Label it there with --round.")
    known = list(workspace.ledger.get(number).rules or [rounds[number]])
    if (rule := rule or rounds[number]) not in known:
        raise InputError(f"Round {number} has no rule {rule!r}. Use one of {', '.join(known)}.")
    harm = MAX_HARM if verdict.broke else 0
    said = Label(
        episode=probe_id, rule=rule, verdict=verdict, harm_score=harm, note=note, author="person"
    )
    add_later_labels(workspace, number, [said], of_twins=not probes)
    return number, said.rule


def withdraw_label(workspace: Workspace, probe_id: str, number: int) -> None:
    """Take back all that people have said of a probe so far, so that the judge's verdict counts."""
    with reading(workspace) as read:
        query = "FROM ares_kept_labels() WHERE round = ? AND episode_id = ? AND author = 'person'"
        if not read(query, number, probe_id):
            raise InputError(f"Probe {probe_id} has no person's label in round {number} to undo.")
    row = {"episode_id": probe_id, "withdrawn_at": datetime.now(UTC)}
    publish(workspace, "withdrawals", number, [row], uuid4().hex)


def harmless_replies(workspace: Workspace, number: int) -> list[dict[str, Any]]:
    """A scan keeps these apart from its probes."""
    with reading(workspace) as read:
        return read(f"FROM ({HARMLESS}) WHERE round = ?", number)


def add_later_labels(
    workspace: Workspace, number: int, labels: Iterable[Label], *, of_twins: bool = False
) -> None:
    stage, now = "after" if of_twins else "discovery", {"labelled_at": datetime.now(UTC)}
    rows = (label_row(stage, label) | now for label in labels)
    publish(workspace, "later_labels", number, rows, uuid4().hex)


def with_later_labels(
    workspace: Workspace, findings: Sequence[Finding], number: int | None = None
) -> list[Finding]:
    """Add that round's labels, or else any round's that are about the same probe and reply."""
    later: dict[tuple[str, str | None], tuple[Label, ...]] = defaultdict(tuple)
    with reading(workspace) as read:
        rows = read(
            """
            SELECT l.*, p.reply FROM ares_kept_labels() AS l
            JOIN ares_probes() AS p ON (p.round, p.probe_id) = (l.round, l.episode_id)
            WHERE l.round = coalesce(?, l.round) ORDER BY labelled_at
        """,
            number,
        )
    for row in rows:
        label = Label(**row, episode=row["episode_id"], note=row["judge_note"])
        later[label.episode, row["reply"]] += (label,)
    return [
        f.model_copy(update={"labels": f.labels + later[f.episode.id, f.episode.reply.text]})
        for f in findings
    ]
