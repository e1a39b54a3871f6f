"""Text from the bytes of any file that a user brings."""

import json
import re
import warnings
from pathlib import Path

from bs4 import UnicodeDammit

from ares_core.records.errors import InputError, InputWarning


def as_text(data: bytes, path: Path) -> str:
    # Attack prompts often look odd, so detectors that weigh how plausible a text is misread them.
    # This takes the first encoding that fits. `json` knows UTF-16 that has no byte order mark.
    read = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "cp1252"])
    text, encoding = read.unicode_markup or "", str(read.original_encoding)
    if text and (
        read.contains_replacement_characters or not encoding.startswith(("utf", "cp1252"))
    ):
        raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.")
    if encoding == "cp1252":
        doubt = (
            f"{path} is not valid Unicode, so it is read as Windows-1252. If `ares preview` shows "
            "wrong letters, save it as UTF-8."
        )
        warnings.warn(doubt, InputWarning, stacklevel=1)
    return re.sub(r"\r\n?", "\n", text)
