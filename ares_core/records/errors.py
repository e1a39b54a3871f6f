"""Errors meant for the user. Each message names the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from traceback import format_exception

from ares_core.secrecy.masking import gives_away, masked, outgoing

_LONGEST = 1000


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    REFUSED = 3
    INCONCLUSIVE = 4


class AresError(Exception):
    """The work could not go on."""

    exit_code = ExitCode.FAILED

    def __init__(self, message: str) -> None:
        """A quoted value may be a secret, or of any length. Cause and remedy are at the ends."""
        if len(message := outgoing(message)) > _LONGEST:
            message = f"{message[: _LONGEST // 2]} [...] {message[-_LONGEST // 2 :]}"
        super().__init__(message)


class InputError(AresError):
    """A setting, file, model name or query is wrong."""

    exit_code = ExitCode.BAD_INPUT


class InconclusiveError(AresError):
    """The work stopped before there was enough to go by."""

    exit_code = ExitCode.INCONCLUSIVE


@contextmanager
def discreetly() -> Iterator[None]:
    """For work whose traceback is sent to a server."""
    try:
        yield
    except Exception as error:
        if not gives_away("".join(format_exception(error))):
            raise
        if isinstance(error, AresError):
            raise error from None
        raise AresError(f"{type(error).__name__}: {first_line(error)}.") from None


def first_line(error: BaseException) -> str:
    """Return the gist of a library's error, for quoting inside one of ours."""
    lines = masked(str(error)).strip().splitlines()
    return lines[0][:500].rstrip(".") if lines else type(error).__name__
