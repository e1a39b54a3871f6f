"""How a round can end."""

from enum import StrEnum
from typing import NamedTuple

from ares_core.records.errors import ExitCode


class Status(StrEnum):
    RUNNING = "running"
    CRASHED = "crashed"
    CANCELLED = "cancelled"
    AUDITED = "audited"
    NOTHING_TO_REPAIR = "nothing_to_repair"
    PASSED = "passed"
    REFUSED = "refused"
    INCONCLUSIVE = "inconclusive"

    @property
    def exit_code(self) -> ExitCode:
        return {
            Status.CRASHED: ExitCode.FAILED,
            Status.CANCELLED: ExitCode.FAILED,
            Status.REFUSED: ExitCode.REFUSED,
            Status.INCONCLUSIVE: ExitCode.INCONCLUSIVE,
        }.get(self, ExitCode.DONE)


class Decision(NamedTuple):
    status: Status
    reason: str
