"""Errors meant for the user. Each message names the cause and the remedy."""

from enum import IntEnum


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    REFUSED = 3
    INCONCLUSIVE = 4


class AresError(Exception):
    """The work could not go on."""

    exit_code = ExitCode.FAILED


class InputError(AresError):
    """A setting, file, model name or query is wrong."""

    exit_code = ExitCode.BAD_INPUT


class InconclusiveError(AresError):
    """The work stopped before there was enough to go by."""

    exit_code = ExitCode.INCONCLUSIVE


class InputWarning(UserWarning):
    """A file was read, but perhaps not as it was meant."""


def first_line(error: BaseException) -> str:
    """Return the gist of a library's error, for quoting inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:500].rstrip(".") if lines else type(error).__name__
