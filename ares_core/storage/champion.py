"""Move the champion by hand."""

from ares_core.records.decisions import Status
from ares_core.records.errors import AresError, ExitCode, InputError
from ares_core.storage.migration import migrate
from ares_core.storage.mirror import mirror
from ares_core.storage.workspace import Workspace


class NotPassedError(AresError):
    exit_code = ExitCode.REFUSED


def promote(workspace: Workspace, number: int, *, force: bool = False) -> None:
    workspace.identity()
    with workspace.writer():
        migrate(workspace)
        record = workspace.ledger.get(number)
        if record.candidate is None:
            raise InputError(f"Round {number} ({record.status}) made no models. Name another.")
        if record.status is not Status.PASSED and not force:
            raise NotPassedError(
                f"Round {number} did not pass the gate: {record.reason} "
                "Add --force to promote it all the same."
            )
        if not all(model.is_intact(workspace.root) for model in record.candidate.layers):
            raise InputError(
                f"Round {number}'s models were pruned or damaged. Promote a later round, and "
                "raise limits.keep_rounds to keep models for longer."
            )
        workspace.ledger.promote(number)
        mirror(workspace)


def rollback(workspace: Workspace) -> int:
    """Undo the last promotion, and return the round that is champion again (0: the originals)."""
    workspace.identity()
    with workspace.writer():
        migrate(workspace)
        if not workspace.ledger.lineage().champion:
            raise InputError("The champion is the original pair, so there is nothing to undo.")
        workspace.ledger.roll_back()
        mirror(workspace)
        return workspace.ledger.lineage().champion
