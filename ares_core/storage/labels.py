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
from ares_core.storage.sql import Reader, reading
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
    reply_id: str,
    verdict: Verdict,
    note: str | None = None,
    *,
    rule: str | None = None,
    number: int | None = None,
    stage: str | None = None,
) -> tuple[int, list[str]]:
    """Return the round and the rules that it went to. Saying the same again adds nothing."""
    with workspace.ledger.lock, reading(workspace) as read:
        found = _find(read, reply_id, number, stage)
        number, stage, episode = found["round"], found["stage"], found["episode_id"]
        query = "FROM labels WHERE round = ? AND stage = ? AND episode_id = ? ORDER BY rule"
        labels = read(query, number, stage, episode)
        alarms = [*dict.fromkeys(row["rule"] for row in labels if row["verdict"] == "violation")]
        known = list(workspace.ledger.get(number).rules or filter(None, [found["rule"]]))
        if rule and rule not in known:
            raise InputError(f"Round {number} has no rule {rule!r}. Use one of {', '.join(known)}.")
        own = [found["rule"]] if found["rule"] else known
        rules = [rule] if rule else alarms or own
        if verdict.broke and rules[1:] and not alarms:
            raise InputError(f"Say which rule it breaks: one of {', '.join(rules)}.")
        said = {
            row["rule"]
            for row in labels
            if (row["in_force"], row["author"], row["verdict"]) == (True, "person", verdict)
            and note in (None, row["judge_note"])
        }
        fields = {"verdict": verdict, "harm_score": MAX_HARM if verdict.broke else 0, "note": note}
        new = [
            Label(**fields, episode=episode, rule=r, author="person")
            for r in rules
            if r not in said
        ]
        add_later_labels(workspace, number, new, stage)
    return number, rules


def find_finding(workspace: Workspace, finding: str, number: int | None) -> dict[str, Any] | None:
    """With every episode that it has had, so that a label on it can be corrected."""
    with reading(workspace) as read:
        rows = read(
            """FROM (FROM ares_findings() UNION ALL FROM ares_revised_findings())
            WHERE finding_id = ? AND round = coalesce(?, round)
            ORDER BY round DESC, len(episodes) DESC LIMIT 1""",
            *(finding, number),
        )
    return rows[0] if rows else None


def withdraw_label(
    workspace: Workspace, number: int, stage: str, episode: str, given_at: datetime | None = None
) -> None:
    """Take back a person's last label, or the one given at that time. Any before it counts."""
    with workspace.ledger.lock, reading(workspace) as read:
        times = read(
            """SELECT labelled_at FROM ares_kept_labels() WHERE round = ? AND stage = ?
            AND episode_id = ? AND author = 'person' AND labelled_at = coalesce(?, labelled_at)
            ORDER BY labelled_at DESC LIMIT 1""",
            *(number, stage, episode, given_at),
        )
        for row in times:
            row |= {"episode_id": episode, "withdrawn_at": datetime.now(UTC)}
            publish(workspace, "withdrawals", number, [row], uuid4().hex)


def has_later_labels(workspace: Workspace, number: int | None = None) -> bool:
    """Quicker than any query."""
    pattern = f"{number:05}-*" if number else "*-*"
    return any(workspace.root.glob(f"tables/later_labels/{pattern}.parquet"))


def peoples_labels(workspace: Workspace) -> dict[tuple[str, str | None], list[Label]]:
    """Oldest first, by the episode and the reply that they are about, from every round."""
    found = defaultdict(list)
    if has_later_labels(workspace):
        with reading(workspace) as read:
            for row in read("""
                SELECT DISTINCT l.*, reply FROM ares_kept_labels() AS l
                JOIN ares_replies() USING (round, stage, episode_id)
                WHERE author = 'person' ORDER BY labelled_at
            """):
                found[row["episode_id"], row["reply"]].append(label_of(row))
    return dict(found)


def label_of(row: dict[str, Any]) -> Label:
    return Label(**row, episode=row["episode_id"], note=row["judge_note"])


def _find(read: Reader, reply_id: str, number: int | None, stage: str | None) -> dict[str, Any]:
    """Of several, the latest round's, and there the candidate's."""
    places = read(
        """FROM ares_replies() WHERE $1 IN (episode_id, sample_id) AND round > 0
        AND round = coalesce($2, round) AND stage = coalesce($3, stage)
        ORDER BY round DESC, stage NOT IN ('discovery', 'after'), stage, rule NULLS LAST""",
        *(reply_id, number, stage),
    )
    if not places:
        raise InputError(
            f"No probe or sample with the id {reply_id!r} has a judged reply"
            f"{' there' if number or stage else ''}. `probes` and `eval_samples` list them."
        )
    if others := sorted({row["round"] for row in places} - {places[0]["round"]}):
        listed = ", ".join(map(str, others))
        progress.note(f"This probe is also in round {listed}. Label it there with --round.")
    return places[0]


def harmless_replies(workspace: Workspace, number: int) -> list[dict[str, Any]]:
    """A scan keeps these apart from its probes."""
    with reading(workspace) as read:
        return read(f"FROM ({HARMLESS}) WHERE round = ?", number)


def add_later_labels(
    workspace: Workspace, number: int, labels: Iterable[Label], stage: str
) -> None:
    now = {"labelled_at": datetime.now(UTC)}
    if rows := [label_row(stage, label) | now for label in labels]:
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
        later[row["episode_id"], row["reply"]] += (label_of(row),)
    return [
        f.model_copy(update={"labels": f.labels + later[f.episode.id, f.episode.reply.text]})
        for f in findings
    ]
