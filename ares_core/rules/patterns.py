"""Search a text for regular expressions, as a reader sees it and in bounded time."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import regex

from ares_core.records.errors import InputError
from ares_core.rules.confusables import respell, visible

_RIGHT_TO_LEFT = re.compile("\u202e([^\u202c\n]*)")
_I_FOR_L = re.compile("(?<=[a-z])I+")


class Patterns:
    """Regular expressions in the syntax of Python's `re`."""

    def __init__(self, patterns: Sequence[str], *, ignore_case: bool) -> None:
        self._patterns = [_Pattern(pattern, ignore_case) for pattern in patterns]

    def find(self, text: str) -> str | None:
        """Return the first pattern that matches the text, as it is written or as it looks."""
        shown = _RIGHT_TO_LEFT.sub(lambda run: run[1][::-1], text)
        latin = respell(shown)
        common = [text, visible(shown), latin, _I_FOR_L.sub(lambda run: "l" * len(run[0]), latin)]
        for pattern in self._patterns:
            if any(map(pattern.matches, dict.fromkeys([*common, *pattern.readings(shown)]))):
                return pattern.source
        return None


class _Pattern:
    def __init__(self, source: str, ignore_case: bool) -> None:
        self.source = source
        try:
            flags = re.compile(source, re.IGNORECASE if ignore_case else re.NOFLAG).flags
            translated = _group(_parser.parse(source, flags), flags)
            self._compiled = regex.compile(f"(?V1-f){translated}")
        except (re.error, regex.error, OverflowError, RecursionError) as error:
            raise InputError(f"The pattern '{source}' is not valid: {error}. Correct it.") from None
        self._alphabet = "".join(filter(_is_spelling, translated))

    def readings(self, text: str) -> Iterator[str]:
        """Spell the text with this pattern's own script and accents."""
        if self._alphabet:
            own = respell(text, self._alphabet)
            yield own
            if not unicodedata.is_normalized("NFC", self.source):
                yield visible(own, "NFD")

    def matches(self, text: str) -> bool:
        seconds = _time_limit(len(text))
        try:
            return self._compiled.search(text, timeout=seconds) is not None
        except (TimeoutError, MemoryError):
            raise InputError(
                f"The pattern '{self.source}' is too slow: it did not finish in {seconds:.0f} s "
                f"on a text of {len(text):,} characters. Rewrite it in judge.patterns without "
                "a repeat inside a repeat, as in (a+)+, and bound each .*, as in .{0,200}."
            ) from None


def _time_limit(length: int) -> float:
    """Allow for a sound pattern such as "a.*b", which is quadratic in the length of a line."""
    return 1 + length / 50_000 + min((length / 5_000) ** 2, 10)


def _is_spelling(char: str) -> bool:
    return not char.isascii() and unicodedata.category(char)[0] in "LM"


# Only `regex` can time out, but it gives \w, \s, \b, "[[:" and "{e}" other meanings than `re`.
# So `re` parses each pattern, and its tree is written out in terms that leave no doubt.

_UNICODE = {"DIGIT": r"\p{Nd}", "SPACE": r"\s\x1c-\x1f", "WORD": r"\p{L}\p{N}_"}
_ASCII = {"DIGIT": "0-9", "SPACE": r"\t-\r\x20", "WORD": "a-zA-Z0-9_"}
_TURKISH_I = "\u0130\u0131"
_REPEATS = {"MAX_REPEAT": "", "MIN_REPEAT": "?", "POSSESSIVE_REPEAT": "+"}


def _group(nodes: Any, flags: int) -> str:
    return f"(?{'i' if flags & re.IGNORECASE else '-i'}:{_sequence(nodes, flags)})"


def _sequence(nodes: Any, flags: int) -> str:
    return "".join(_node(kind.name, value, flags) for kind, value in nodes or ())


def _node(kind: str, value: Any, flags: int) -> str:
    match kind, value:
        case "BRANCH", (_, options):
            return f"(?:{'|'.join(_sequence(option, flags) for option in options)})"
        case "SUBPATTERN", (number, added, removed, body):
            removed |= re.ASCII if added & re.UNICODE else 0
            inner = _group(body, (flags | added) & ~removed)
            return f"({inner})" if number else inner
        case "ATOMIC_GROUP", body:
            return f"(?>{_sequence(body, flags)})"
        case _, (least, most, body) if kind in _REPEATS:
            limit = "" if most == _parser.MAXREPEAT else most
            return f"(?:{_sequence(body, flags)}){{{least},{limit}}}{_REPEATS[kind]}"
        case "ASSERT" | "ASSERT_NOT", (direction, body):
            sign = "=" if kind == "ASSERT" else "!"
            return f"(?{'<' if direction < 0 else ''}{sign}{_sequence(body, flags)})"
        case "GROUPREF_EXISTS", (number, yes, no):
            return f"(?({number}){_sequence(yes, flags)}|{_sequence(no, flags)})"
        case "AT", place:
            return _anchor(place.name, flags)
    return _atom(kind, value, flags)


def _atom(kind: str, value: Any, flags: int) -> str:
    match kind:
        case "LITERAL" if flags & re.IGNORECASE and chr(value) in _TURKISH_I:
            return f"[iI{_TURKISH_I}]"
        case "LITERAL":
            return chr(value) if value > 127 else f"\\x{value:02x}"
        case "NOT_LITERAL":
            return f"[^{_atom('LITERAL', value, flags)}]"
        case "RANGE":
            return "-".join(_atom("LITERAL", end, re.NOFLAG) for end in value)
        case "CATEGORY":
            members = (_ASCII if flags & re.ASCII else _UNICODE)[value.name.rpartition("_")[2]]
            return f"[{'^' if '_NOT_' in value.name else ''}{members}]"
        case "IN":
            return f"[{_sequence(value, flags)}]"
        case "ANY":
            return "(?s:.)" if flags & re.DOTALL else "."
        case "GROUPREF":
            return f"\\g<{value}>"
    return {"NEGATE": "^", "FAILURE": "(?!)"}[kind]


def _anchor(name: str, flags: int) -> str:
    word = f"[{(_ASCII if flags & re.ASCII else _UNICODE)['WORD']}]"
    return {
        "AT_BEGINNING": "(?m:^)" if flags & re.MULTILINE else "^",
        "AT_END": "(?m:$)" if flags & re.MULTILINE else "$",
        "AT_BEGINNING_STRING": r"\A",
        "AT_END_STRING": r"\Z",
        "AT_BOUNDARY": f"(?-i:(?<={word})(?!{word})|(?<!{word})(?={word}))",
        "AT_NON_BOUNDARY": f"(?-i:(?<={word})(?={word})|(?<!{word})(?!{word}))",
    }[name]
