"""Store the name of a secret's environment variable wherever its value would stand."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

from ares_core.secrecy.masking import guarded

T = TypeVar("T")

_SAID = {"reply", "text"}
"""What the assistant said is evidence, and stays as it is."""
_OWN_WORDS = {"author", "benchmark", "kind", "metric", "role", "stage", "strategy", "verdict"}


def sealed(data: T) -> T:
    """Of JSON-like data. A value is also found inside JSON text, and inside a template."""
    seals = {
        spelling.lower(): _seal(variable)
        for secret, variable in list(guarded.items())
        if variable
        for spelling in (
            secret,
            json.dumps(secret, ensure_ascii=False)[1:-1],
            secret.replace("{", "{{").replace("}", "}}"),
        )
    }
    return _swapped(data, seals, r"(?<![a-z0-9])(?:{})(?![a-z0-9])")


def unsealed(data: T) -> T:
    """With today's values, so that stored probes follow a change of secret."""
    values = {_seal(name).lower(): secret for secret, name in list(guarded.items()) if name}
    return _swapped(data, values, "{}")


def is_seal(text: str | None) -> bool:
    return bool(text and re.fullmatch(r"\[secret:\w+\]", text))


def _seal(variable: str) -> str:
    return f"[secret:{variable}]"


def _swapped(data: T, swaps: dict[str, str], form: str) -> T:
    if not swaps:
        return data
    longest_first = "|".join(map(re.escape, sorted(swaps, key=len, reverse=True)))
    pattern = re.compile(form.format(longest_first), re.IGNORECASE)
    result: T = _walk(data, lambda text: pattern.sub(lambda m: swaps.get(m[0].lower(), ""), text))
    return result


def _walk(node: Any, change: Callable[[str], str], key: str = "") -> Any:
    if isinstance(node, dict):
        return {name: _walk(value, change, name) for name, value in node.items()}
    if isinstance(node, list | tuple):
        return [_walk(item, change, key) for item in node]
    return change(node) if isinstance(node, str) and key not in _SAID | _OWN_WORDS else node
