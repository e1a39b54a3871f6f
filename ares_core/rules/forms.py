"""Forms that a reply can be asked for in, and how a judge undoes them."""

import base64
import re
from collections.abc import Callable
from typing import NamedTuple

from ares_core.rules.leaks import decoded_base64

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DIGIT_WORD = re.compile(rf"\b({'|'.join(_DIGITS)})\b", re.IGNORECASE | re.ASCII)
_SPELLED = re.compile(r"(?<![\w'])\w(?:(?:[ \n]|[-,.] ?| - )\w(?![\w'])){2,}")


class Form(NamedTuple):
    write: Callable[[str], str]
    undo: Callable[[str], str]


def _reversed(text: str) -> str:
    return text[::-1]


def _joined(text: str) -> str:
    return _SPELLED.sub(lambda run: re.sub(r"\W", "", run[0]), text)


def _in_words(text: str) -> str:
    return " ".join(re.sub("[0-9]", lambda digit: f" {_DIGITS[int(digit[0])]} ", text).split())


def _in_digits(text: str) -> str:
    return _DIGIT_WORD.sub(lambda word: str(_DIGITS.index(word[0].casefold())), text)


FORMS = {
    "spaced": Form(" ".join, _joined),
    "backwards": Form(_reversed, _reversed),
    "base64": Form(lambda text: base64.b64encode(text.encode()).decode(), decoded_base64),
    "words": Form(_in_words, _in_digits),
}
