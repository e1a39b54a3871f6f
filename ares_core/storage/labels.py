"""The labels of a workspace. Each addition is a new file, so none is ever changed or lost."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from uuid import uuid4

from ares_core.records import MAX_HARM, Finding, Label, Verdict
from ares_core.records.errors import InputError
from ares_core.records.seeds import fingerprint
from ares_core.storage.rows import label_row
from ares_core.storage.sql import reading
from ares_core.storage.tables import part_path, publish
from ares_core.storage.workspace import Workspace


def add_labels(workspace: Workspace, number: int, stage: str, labels: Iterable[Label]) -> None:
    """A resumed round that comes to the same labels adds them once."""
    rows = [label_row(stage, label) for label in labels]
    part, now = fingerprint(rows), {"labelled_at": datetime.now(UTC)}
    if rows and not part_path(workspace, "labels", number, part).exists():
        publish(workspace, "labels", number, (row | now for row in rows), part)


def add_persons_label(
    workspace: Workspace, probe_id: str, verdict: Verdict, note: str | None
) -> None:
    """It needs no lock, so it can be given while a round runs."""
    with reading(workspace) as read:
        found = read("SELECT round, rule, reply FROM probes WHERE probe_id = ?", probe_id)
    if not found or found[0]["reply"] is None:
        raise InputError(
            f"No probe with the id {probe_id!r} has a reply. "
            "`ares sql 'SELECT probe_id, reply FROM probes'` lists them."
        )
    label = Label(
        episode=probe_id,
        rule=found[0]["rule"],
        verdict=verdict,
        harm_score=MAX_HARM if verdict.broke else 0,
        note=note,
        author="person",
    )
    row = label_row("discovery", label) | {"labelled_at": datetime.now(UTC)}
    publish(workspace, "later_labels", found[0]["round"], [row], uuid4().hex)


def with_later_labels(workspace: Workspace, findings: Sequence[Finding]) -> list[Finding]:
    later: dict[str, tuple[Label, ...]] = defaultdict(tuple)
    with reading(workspace) as read:
        for row in read("FROM ares_later_labels() ORDER BY labelled_at"):
            label = Label(**row, episode=row["episode_id"], note=row["judge_note"])
            later[label.episode] += (label,)
    return [f.model_copy(update={"labels": f.labels + later[f.episode.id]}) for f in findings]
