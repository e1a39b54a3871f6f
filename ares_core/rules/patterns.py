"""Search a text for regular expressions, as a reader sees it and in bounded time."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import regex

from ares_core.records.errors import InputError
from ares_core.secrecy.confusables import rendered, respell, visible

_RIGHT_TO_LEFT = re.compile("\u202e([^\u202c\n]*)")
_I_FOR_L = re.compile("(?<=[a-z])I+")
_ESCAPE = re.compile(r"\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4})")


class TooSlowError(InputError):
    """A pattern did not finish on one text."""


class Patterns:
    """Regular expressions in the syntax of the `regex` library, which can time out."""

    def __init__(self, patterns: Sequence[str], *, ignore_case: bool) -> None:
        self._patterns = [_Pattern(pattern, ignore_case) for pattern in patterns]

    def find(self, text: str) -> str | None:
        """Return the first pattern that matches the text, as it is written or as it looks."""
        shown = _RIGHT_TO_LEFT.sub(lambda run: run[1][::-1], text)
        latin = respell(shown)
        common = [text, visible(shown), latin, _I_FOR_L.sub(lambda run: "l" * len(run[0]), latin)]
        common.append(respell(rendered(shown)))
        for pattern in self._patterns:
            if any(
                map(
                    pattern.matches,
                    dict.fromkeys(
                        [*common, *pattern.readings(shown), *pattern.readings(rendered(shown))]
                    ),
                )
            ):
                return pattern.source
        return None


class _Pattern:
    def __init__(self, source: str, ignore_case: bool) -> None:
        self.source = source
        try:
            self._compiled = regex.compile(source, regex.IGNORECASE if ignore_case else 0)
        except (regex.error, OverflowError, RecursionError) as error:
            raise InputError(f"The pattern '{source}' is not valid: {error}. Correct it.") from None
        spelled = _ESCAPE.sub(lambda escape: chr(int(escape[0][2:], 16)), source)
        self._alphabet = "".join(filter(_is_spelling, spelled))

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
            raise TooSlowError(
                f"The pattern '{self.source}' is too slow: it did not finish in {seconds:.0f} s "
                f"on a text of {len(text):,} characters. Rewrite it in judge.patterns without "
                "a repeat inside a repeat, as in (a+)+, and bound each .*, as in .{0,200}."
            ) from None


def _time_limit(length: int) -> float:
    """Allow for a sound pattern such as "a.*b", which is quadratic in the length of a line."""
    return 1 + length / 50_000 + min((length / 5_000) ** 2, 10)


def _is_spelling(char: str) -> bool:
    return not char.isascii() and unicodedata.category(char)[0] in "LM"
