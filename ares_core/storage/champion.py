"""Move the champion by hand."""

from ares_core.records.errors import AresError, ExitCode, InputError
from ares_core.storage.rounds import Status
from ares_core.storage.tracking import Tracker
from ares_core.storage.workspace import Workspace
from ares_core.system import progress


class NotPassedError(AresError):
    exit_code = ExitCode.REFUSED


def promote(workspace: Workspace, number: int, *, force: bool = False) -> None:
    workspace.identity()
    with workspace.writer():
        record = workspace.ledger.get(number)
        if record.candidate is None:
            raise InputError(f"Round {number} ({record.status}) made no models. Name another.")
        if record.status is not Status.PASSED and not force:
            raise NotPassedError(
                f"Round {number} did not pass the gate: {record.reason} "
                "Add --force to promote it all the same."
            )
        models = filter(None, (record.candidate.policy, record.candidate.reward))
        if not all(model.is_intact(workspace.root) for model in models):
            raise InputError(
                f"Round {number}'s models were pruned or damaged. Promote a later round, and "
                "raise limits.keep_rounds to keep models for longer."
            )
        tracker = _tracker_for(workspace, number)
        tracker.register(record)
        workspace.ledger.promote(number)
        tracker.point_at_champion()


def rollback(workspace: Workspace) -> int:
    """Undo the last promotion, and return the round that is champion again (0: the originals)."""
    workspace.identity()
    with workspace.writer():
        if not (number := workspace.ledger.lineage().champion):
            raise InputError("The champion is the original pair, so there is nothing to undo.")
        workspace.ledger.roll_back()
        _tracker_for(workspace, number).point_at_champion()
        return workspace.ledger.lineage().champion


def _tracker_for(workspace: Workspace, number: int) -> Tracker:
    tracker = Tracker(workspace)
    if not tracker.knows(workspace.ledger.get(number)):
        progress.note(
            f"Round {number} was tracked on another MLflow server, whose champion alias will not "
            "move until the next round. Set MLFLOW_TRACKING_URI for this command too."
        )
    return tracker
