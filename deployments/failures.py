"""Keep the screen for results and for one clear message."""

import errno
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ares_core.records.errors import AresError, ExitCode, first_line
from ares_core.secrecy.masking import outgoing
from ares_core.system.environment import quieten_libraries

# safetensors, tokenizers, SQLite and training workers report it as text, with no errno.
_FULL = re.compile("No space left on device|Disk quota exceeded|database or disk is full")
# torch.save says this of any failed write, and drops the cause.
_TORCH_WRITE = re.compile(r"inline_container\.cc.*(unexpected pos|failed writing)")


@contextmanager
def explained() -> Iterator[None]:
    """Turn an exception into a message and an exit code. ARES_DEBUG=1 leaves everything loud."""
    if os.environ.get("ARES_DEBUG"):
        yield
        return
    quieten_libraries()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    try:
        yield
    except Exception as error:
        print(f"Error: {outgoing(_message(error))}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, AresError) else ExitCode.FAILED)


def _message(error: Exception) -> str:
    causes = list(_causes(error))
    if problem := _disk_problem(causes):
        if isinstance(error, AresError):
            return f"{error} {problem}. Free some space and try again."
        named = [c.filename for c in causes if isinstance(c, OSError) and c.filename]
        where = f": {named[0]} could not be written" if named else ""
        return f"{problem}{where}. Free some space and try again."
    if isinstance(error, AresError):
        return str(error)
    return f"{type(error).__name__}: {first_line(error)}. Set ARES_DEBUG=1 to see the traceback."


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen, waiting = set(), [error]
    while waiting:
        if id(cause := waiting.pop()) not in seen:
            seen.add(id(cause))
            yield cause
            waiting += filter(None, (cause.__context__, cause.__cause__))
            waiting += cause.exceptions if isinstance(cause, BaseExceptionGroup) else ()


def _disk_problem(causes: list[BaseException]) -> str | None:
    if any(getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT) for cause in causes):
        return "The disk is full"
    text = "\n".join(map(str, causes))
    if _FULL.search(text):
        return "The disk is full"
    return "The disk is full or failing" if _TORCH_WRITE.search(text) else None
