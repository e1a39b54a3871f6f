"""Delete what no later round needs. Tables and every past champion stay."""

import shutil

from ares_core.storage.artifacts import Models
from ares_core.storage.workspace import Workspace


def prune(workspace: Workspace, keep_rounds: int) -> None:
    """Remove trained models, and their checkpoints, that predate the last `keep_rounds` rounds."""
    ledger = workspace.ledger
    recent = ledger.numbers()[-keep_rounds:]
    kept = set()
    for number in {*recent, *ledger.lineage().promoted}:
        models = ledger.get(number).candidate or Models()
        kept |= {workspace.path(model) for model in (models.policy, models.reward) if model}
    cutoff = ledger.get(recent[0]).started_at.timestamp()
    for folder in workspace.root.glob("artifacts/train_*"):
        if folder not in kept and folder.stat().st_mtime < cutoff:
            shutil.rmtree(folder)
