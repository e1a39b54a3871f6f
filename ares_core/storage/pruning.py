"""Delete what no later round needs. Tables and every past champion stay."""

import shutil

from ares_core.storage.rounds import TRAINS
from ares_core.storage.workspace import Workspace


def prune(workspace: Workspace, keep_rounds: int) -> None:
    """Remove trained models, and their checkpoints, that predate the last `keep_rounds` rounds."""
    with workspace.ledger.lock:
        _prune(workspace, keep_rounds)


def _prune(workspace: Workspace, keep_rounds: int) -> None:
    ledger = workspace.ledger
    records, lineage = ledger.records(), ledger.lineage()
    # Audits and scans train nothing, and so age no model.
    recent = [record for record in records if record.kind in TRAINS][-keep_rounds:]
    if not recent:
        return
    waiting = [record.round for record in records if ledger.is_waiting(record)]
    kept = {
        workspace.path(layer)
        for number in {*(record.round for record in recent), *waiting, *lineage.promoted}
        for layer in ledger.models(number).layers
    }
    cutoff = recent[0].started_at.timestamp()
    for folder in workspace.root.glob("artifacts/train*"):
        if folder not in kept and folder.stat().st_mtime < cutoff:
            shutil.rmtree(folder)
