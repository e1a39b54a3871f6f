"""A person's decisions on the champion. None of them waits for a running round."""

from collections.abc import Collection
from contextlib import suppress

from ares_core.records import Status
from ares_core.records.errors import AresError, ExitCode, InputError
from ares_core.storage.migration import bring_up_to_date
from ares_core.storage.mirror import mirror
from ares_core.storage.rounds import Round
from ares_core.storage.workspace import BusyError, Workspace


class NotPassedError(AresError):
    exit_code = ExitCode.REFUSED


def promote(
    workspace: Workspace,
    number: int,
    *,
    force: bool = False,
    note: str | None = None,
    restoring: Collection[int] = (),
) -> None:
    """What was rolled back returns only if it is among those that the person is `restoring`."""
    bring_up_to_date(workspace)
    with workspace.ledger.lock:
        record = _with_models(workspace, number)
        if number == workspace.ledger.lineage().champion:
            return
        if not force and (
            unasked := [n for n in undone_in(workspace, number) if n not in restoring]
        ):
            raise NotPassedError(
                f"Round {number}'s models hold the repair of round {unasked[0]}, which was rolled "
                "back. Add --force, or tick the box in the app, to bring that back."
            )
        if not force and (record.status is not Status.PASSED or record.is_rejected):
            why = (
                "was rejected." if record.is_rejected else f"did not pass the gate: {record.reason}"
            )
            raise NotPassedError(f"Round {number} {why} Add --force to promote it all the same.")
        if not all(
            model.is_intact(workspace.root) for model in workspace.ledger.models(number).layers
        ):
            raise InputError(
                f"Round {number}'s models were pruned or damaged. Promote a later round, and "
                "raise limits.keep_rounds to keep models for longer."
            )
        workspace.ledger.promote(number)
        workspace.ledger.rule(number, "approved", note)
    tell_mlflow(workspace)


def undone_in(workspace: Workspace, number: int) -> list[int]:
    """The rolled-back rounds whose repairs this one's models hold, and the champion's do not."""
    ledger = workspace.ledger
    held = ledger.ancestry(ledger.lineage().champion)
    undone = (n for n in ledger.ancestry(number) if n not in held)
    return [n for n in undone if any(r.action == "rolled back" for r in ledger.get(n).rulings)]


def reject(workspace: Workspace, number: int, *, note: str | None = None) -> None:
    """Turn down a round that waits. Its models then age like any others."""
    bring_up_to_date(workspace)
    with workspace.ledger.lock:
        record = _with_models(workspace, number)
        if number in workspace.ledger.lineage().reigning:
            raise InputError(
                f"Round {number} was promoted already. Undo that with `ares rollback`."
            )
        if record.is_rejected:
            return
        if record.status is not Status.PASSED:
            raise InputError(f"Round {number} ({record.status}) waits for no decision.")
        workspace.ledger.rule(number, "rejected", note)
    tell_mlflow(workspace)


def rollback(workspace: Workspace, number: int | None = None, *, note: str | None = None) -> int:
    """Undo the last promotion, and return the round that is champion again (0: the originals).

    With a `number`, only if that round still is champion, so that a form sent twice undoes one.
    """
    bring_up_to_date(workspace)
    with workspace.ledger.lock:
        champion = workspace.ledger.lineage().champion
        if number and workspace.ledger.get(number).decision == "rolled back" and number != champion:
            return champion
        if not champion:
            raise InputError("The champion is the original pair, so there is nothing to undo.")
        if number not in (None, champion):
            raise InputError(f"Round {number} is not the champion; round {champion} is.")
        workspace.ledger.roll_back()
        workspace.ledger.rule(champion, "rolled back", note)
    tell_mlflow(workspace)
    return workspace.ledger.lineage().champion


def _with_models(workspace: Workspace, number: int) -> Round:
    record = workspace.ledger.get(number)
    if record.candidate is None:
        raise InputError(f"Round {number} ({record.status}) made no models. Name another.")
    return record


def tell_mlflow(workspace: Workspace) -> None:
    """A running round does so at its next step."""
    with suppress(BusyError), workspace.writer():
        mirror(workspace)
