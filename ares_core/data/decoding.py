"""Text from the bytes of any file that a user brings."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

from ares_core.errors import InputError


def decode(data: bytes, path: Path) -> str:
    for encoding in _candidates(data):
        with suppress(UnicodeDecodeError):
            return re.sub(r"\r\n?", "\n", data.decode(encoding).removeprefix("\ufeff"))
    raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")


def _candidates(data: bytes) -> list[str]:
    """Attack prompts often look odd, so nothing is guessed from how plausible a text is."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ["utf-16"]
    if b"\0" in data[:2]:
        return ["utf-16-le" if data[0] else "utf-16-be"]
    return ["utf-8", "cp1252"]
