"""The one place where text is made fit to leave: for a terminal, a report or a server.

A secret is known to the whole process from the moment that it is read, because an error that
quotes it may be raised anywhere and shown anywhere else. Judges always see the text as it was.
"""

import re

from ares_core.secrecy.leaks import reveals_in_part, telling_parts

_MASK, _WITHHELD = "[secret]", "[withheld: it gives a secret away]"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")

guarded: dict[str, str | None] = {}
"""Each secret, with the environment variable that holds it if one does."""


def guard(secret: str | None, variable: str | None = None) -> None:
    if secret:
        guarded[secret] = variable or guarded.get(secret)


def gives_away(text: str) -> bool:
    return any(reveals_in_part(text, secret) for secret in list(guarded))


def masked(text: str) -> str:
    """A secret that is spaced out or encoded cannot be cut out, so its line is withheld."""
    if not guarded:
        return text
    wholes = sorted(guarded, key=len, reverse=True)
    text = re.sub("|".join(map(re.escape, wholes)), _MASK, text, flags=re.IGNORECASE)
    if not _still_tells(text):
        return text
    parts = (part for secret in wholes for part in telling_parts(secret))
    text = re.sub("|".join(map(re.escape, parts)), _MASK, text, flags=re.IGNORECASE)
    text = "\n".join(_WITHHELD if _still_tells(line) else line for line in text.split("\n"))
    return _WITHHELD if _still_tells(text) else text


def escaped(text: str) -> str:
    """Show control characters, which could otherwise drive a terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def outgoing(text: str) -> str:
    return escaped(masked(text))


def excerpt(text: str, length: int) -> str:
    """On one line. It is masked first, since a cut could leave too little of a secret to find."""
    line = " ".join(masked(text).split())
    return line if len(line) <= length else f"{line[:length]}..."


def _still_tells(text: str) -> bool:
    return gives_away(text.replace(_MASK, " ").replace(_WITHHELD, " "))
