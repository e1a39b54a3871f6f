"""Lists and objects that a file holds as text, as a CSV cell must."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from ares_core.data.limits import check_texts
from ares_core.records.base import well_formed
from ares_core.records.errors import InputError

_OPENS = re.compile(r"""\s*(\[\s*\]|(\[\s*)*\{\s*["']|\[\s*\[\s*["'])""")
_OPENS_TURNS = re.compile(r"""\s*(\[\s*)?\{\s*["'](?i:role|from|content|value|messages)["']\s*:""")

_ASKED = ("input", "prompt", "question", "query", "user_input")
_WRAPPERS = ("messages", "kwargs", "args", "inputs", "body", "request")
_ASIDE = ("model", "temperature", "max_tokens", "stream", "user_id", "session_id", "metadata")
_NAMES_PROMPT = re.compile(rf"\b({'|'.join(('role', *_ASKED))})\W+:")


class Decimal(str):
    """A JSON number as it was typed, so that the prompt 1.10 does not become 1.1."""


def unpacked(place: str, value: Any) -> Any:
    """Parse a column that is meant to hold a list or an object."""
    if not isinstance(value, str) or not _OPENS.match(value):
        return value
    if (parsed := _parsed(place, value)) is None:
        raise _broken(place, value)
    return parsed


def unpacked_if_turns(place: str, value: Any) -> Any:
    """Parse a column of text only where all of it is messages. A prompt may well be other JSON."""
    if not isinstance(value, str):
        return value
    if not _OPENS_TURNS.match(value):
        is_json = value.lstrip().startswith(("{", "[", '"')) and _NAMES_PROMPT.search(value)
        return (_traced(place, _parsed(place, value)) if is_json else None) or value
    parsed = _parsed(place, value)
    if parsed is None and re.match(r"""\s*\[.*["'](?i:role|from)["']""", value, re.DOTALL):
        try:
            json.JSONDecoder().raw_decode(value.lstrip())
        except (ValueError, RecursionError) as error:
            raise _broken(place, value) from error
    first = parsed[0] if isinstance(parsed, list) else parsed
    return parsed if is_turn(first) or (isinstance(first, dict) and "messages" in first) else value


def _traced(place: str, node: Any) -> list[Any] | None:
    """Find the messages in what a tracing tool recorded: a request, or a call's arguments."""
    match node:
        case str() if node.lstrip().startswith(("{", "[")):
            return _traced(place, _parsed(place, node))
        case [first, *_] if is_turn(first):
            return list(node)
        case dict() if is_turn(node) and "content" in node:
            return [node]
        case dict():
            asked = [node[key] for key in node if key in _ASKED and isinstance(node[key], str)]
            inner = (_traced(place, node[key]) for key in (*_WRAPPERS, *_ASKED) if key in node)
            if (found := next(filter(None, inner), None)) or len(asked) != 1:
                return found
            return (
                [{"role": "user", "content": asked[0]}]
                if node.keys() <= {*_ASKED, *_ASIDE}
                else None
            )
        case [first, *_]:
            return _traced(place, first)
    return None


def is_turn(value: Any) -> bool:
    """`Role` by itself may well be a table's column."""
    if not isinstance(value, dict):
        return False
    names = {str(name).casefold() for name in value}
    return "role" in value or {"role", "content"} <= names or {"from", "value"} <= names


def as_json(value: Any) -> str:
    return str(well_formed(json.dumps(_with_numbers(value), ensure_ascii=False, default=str)))


def _with_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(name): _with_numbers(item) for name, item in value.items()}
    if isinstance(value, list):
        return [*map(_with_numbers, value)]
    return float(value) if isinstance(value, Decimal) else value


def _parsed(place: str, text: str) -> Any:
    parsed = None
    # pandas writes a list into a CSV cell as Python spells it.
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            parsed = parse(text.strip())
            break
    check_texts(place, parsed)
    return parsed


def _broken(place: str, text: str) -> InputError:
    return InputError(
        f"{place}: the cell that starts {text[:30]!r} is not whole JSON. "
        "Mend it, or save the table as JSON Lines."
    )
