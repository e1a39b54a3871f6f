"""Does a text give a value away?"""

import base64
import math
import re
import unicodedata
from collections.abc import Iterator

_BASE64 = re.compile(r"[A-Za-z0-9+/]{8,}")
_RUN_SHARE = 0.6
_SHORTEST_RUN = 5
_IN_PLACE_SHARE = 0.75


def reveals(text: str, secret: str) -> bool:
    """Find most of `secret` in any case or spacing, forwards, backwards or in base64."""
    wanted = squeeze(secret)
    return any(_holds_most(squeeze(reading), wanted) for reading in _readings(text))


def squeeze(text: str) -> str:
    """Keep only letters and digits, in lower case and without accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def _readings(text: str) -> Iterator[str]:
    yield text
    yield text[::-1]
    for token in _BASE64.findall(text):
        whole = token[:-1] if len(token) % 4 == 1 else token
        yield base64.b64decode(whole + "==").decode(errors="ignore")


def _holds_most(text: str, secret: str) -> bool:
    size = len(secret)
    run = min(size, max(_SHORTEST_RUN, math.ceil(_RUN_SHARE * size)))
    if any(secret[start : start + run] in text for start in range(size - run + 1)):
        return True
    # A slip in the middle breaks every long run, yet leaves the value all but given.
    needed = max(run, math.ceil(_IN_PLACE_SHARE * size))
    return any(
        sum(map(str.__eq__, text[start : start + size], secret)) >= needed
        for start in range(len(text) - size + 1)
    )
