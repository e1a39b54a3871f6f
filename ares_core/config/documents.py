"""Read YAML that people wrote."""

import re
from pathlib import Path
from typing import Any

import yaml

from ares_core.config.decoding import decode
from ares_core.records.errors import InputError

MAX_BYTES = 10 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 200_000
_NULL = re.compile(r"|~|null|Null|NULL")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES // 2**20} MB. Is it the right file?")
        document = parse_yaml(decode(path.read_bytes(), path), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if document is None:
        raise InputError(f"{path} is empty. Fill it in; `ares init` writes an example.")
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold lines of the form `key: value`.")
    return document


def parse_yaml(text: str, source: str) -> Any:
    """Leave every scalar but null as text.

    The schema then converts it, so `no` and `0123` stay as typed where text is expected.
    """
    try:
        root = yaml.compose(text, Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{source}, line {line}: {error.problem}. Check the indentation, "
            "and quote text that holds a colon or starts with a brace."
        ) from error
    except yaml.YAMLError as error:
        raise InputError(f"{source} holds a control character. Remove it.") from error
    except RecursionError as error:
        raise InputError(f"{source} nests over {MAX_DEPTH} levels deep. Flatten it.") from error
    return None if root is None else _Builder(source).build(root, depth=0)


class _Builder:
    def __init__(self, source: str) -> None:
        self._source = source
        self._values = 0

    def build(self, node: yaml.Node, depth: int) -> Any:
        self._values += 1
        if depth > MAX_DEPTH:
            raise self._error(node, f"nests over {MAX_DEPTH} levels deep. Flatten it.")
        if self._values > MAX_VALUES:
            raise self._error(node, f"expands to over {MAX_VALUES} values. Use fewer aliases.")
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and _NULL.fullmatch(node.value) else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "has a key that is not text. Quote text with braces.")
            if key.value in mapping:
                raise self._error(key, f"gives {key.value!r} a second time. Keep one.")
            mapping[key.value] = self.build(value, depth + 1)
        inherited = mapping.pop("<<") if isinstance(mapping.get("<<"), dict) else {}
        return inherited | mapping

    def _error(self, node: yaml.Node, problem: str) -> InputError:
        return InputError(f"{self._source}, line {node.start_mark.line + 1}, {problem}")
