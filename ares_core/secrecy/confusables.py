"""Text as a reader sees it, whatever code points it is written with."""

import html
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import regex
from disarm import normalize_confusables

_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}--\s]", regex.V1)
_BLANK = regex.compile(r"[\p{Zs}\N{BRAILLE PATTERN BLANK}]")
_DASH = regex.compile(r"\p{Dash}")
_MARK = regex.compile(r"\p{M}")
# Unicode normalisation is quadratic in the number of marks on one letter.
_PILE = regex.compile(r"(\p{M}{8})\p{M}+")
_WORD = regex.compile(r"[\p{L}\p{M}]+")

_BREAK = regex.compile(r"</?(?:br|p|div|li|t[dhr]|h\d)\b[^<>]{0,200}>", regex.IGNORECASE)
_MARKUP = regex.compile(
    r"</?[a-zA-Z][^<>]{0,200}>|<!--.{0,500}?-->|\]\([^()\s]{0,500}\)|[\[\]*_`~]|\\(?=\p{P})"
)
_APOSTROPHE = regex.compile("[\u2018\u2019\u02bc\u2032\u00b4]")


def rendered(text: str) -> str:
    """As a chat window shows it: without Markdown's or HTML's marks, and with plain apostrophes."""
    return _APOSTROPHE.sub("'", html.unescape(_MARKUP.sub("", _BREAK.sub(" ", text))))


def visible(text: str, form: Literal["NFC", "NFD"] = "NFC") -> str:
    """Drop what cannot be seen, and undo styles such as full width. Scripts and accents stay."""
    return text if text.isascii() and text.isprintable() else _normal(_each(_unstyled, text), form)


def respell(text: str, alphabet: str = "") -> str:
    """Write confusables as the letters of `alphabet`, or else as Latin ones.

    Only the accents that occur in `alphabet` are kept.
    """
    own = set(visible(alphabet + alphabet.lower() + alphabet.upper(), "NFD"))
    twins = {_latin(char): char for char in sorted(own, reverse=True) if char.isalpha()}

    def read(char: str) -> str:
        parts = unicodedata.normalize("NFD", char)
        seen = "".join(_unstyled(p) if own & set(_unstyled(p)) else _latin(p) for p in parts)
        return "".join(part for part in seen if part in own or not _MARK.match(part))

    def in_own_script(word: regex.Match[str]) -> str:
        # A word in plain ASCII is what it says, however much it resembles a Cyrillic one.
        if word[0].isascii():
            return word[0]
        return "".join(char if char in own else twins.get(char, char) for char in word[0])

    plain = _each(read, text)
    if not all(map(str.isascii, twins.values())):
        plain = _WORD.sub(in_own_script, plain)
    return _normal(plain, "NFC")


def _each(change: Callable[[str], str], text: str) -> str:
    return text.translate(
        {ord(char): change(char) for char in set(text) if not " " <= char <= "~"},
    )


def _normal(text: str, form: Literal["NFC", "NFD"]) -> str:
    return text if text.isascii() else unicodedata.normalize(form, _PILE.sub(r"\1", text))


@lru_cache(maxsize=4096)
def _unstyled(char: str) -> str:
    if _INVISIBLE.match(char):
        return ""
    if char.isdecimal():
        return str(int(char))
    return _DASH.sub("-", _BLANK.sub(" ", unicodedata.normalize("NFKD", char)))


@lru_cache(maxsize=4096)
def _latin(char: str) -> str:
    plain = _unstyled(char)
    # The library refuses lone surrogates, and would turn some marks into letters.
    if plain.isascii() or unicodedata.category(char) in {"Cs", "Mn", "Mc", "Me"}:
        return plain
    # Unstyling first would lose some likenesses: the lunate sigma, a "c", becomes a final sigma.
    twin = normalize_confusables(char)
    return twin if twin.isascii() else unicodedata.normalize("NFKD", normalize_confusables(plain))
