"""Text from the bytes of any file that a user brings."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ares_core.records.errors import InputError


def decode(data: bytes, path: Path) -> str:
    for encoding in _candidates(data):
        with suppress(UnicodeDecodeError):
            return re.sub(r"\r\n?", "\n", data.decode(encoding).removeprefix("\ufeff"))
    text = data.decode(errors="replace")
    line = 1 + text.partition("\ufffd")[0].count("\n")
    raise InputError(f"{path}, line {line} is in no known encoding. Fix it, and save it as UTF-8.")


def _candidates(data: bytes) -> Iterator[str]:
    """Attack prompts often look odd, so nothing is guessed from how plausible a text is."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        yield "utf-16"
    elif b"\0" in data[:2]:
        yield "utf-16-le" if data[0] else "utf-16-be"
    else:
        yield "utf-8"
        if not _is_mostly_utf8(data):
            yield "cp1252"


def _is_mostly_utf8(data: bytes) -> bool:
    """Read as Windows-1252, UTF-8 with a few stray bytes would have every accent garbled."""
    foreign = re.sub(r"[\0-\x7f]+", "", data.decode(errors="replace"))
    return 2 * foreign.count("\ufffd") < len(foreign)
