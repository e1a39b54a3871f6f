"""Read the text files and the YAML that people wrote."""

import json
import re
from pathlib import Path
from typing import Any

import yaml
from bs4 import UnicodeDammit
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import Node, ScalarNode, SequenceNode

from ares_core.records.errors import InputError

MAX_BYTES = 10 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 200_000
_MISREAD = re.compile(
    r"[ÂÃÄÅÎÏÐÑØÙâð][^\x00-\x7fÀ-ÿ]|[ã-èê-í][^\x00-\x7fÀ-ÿ\xa0]{2}|[À-ÿ]{4}|(?:[\u201a\u0192][^\x00-\x3f]){2}"
)
"""What UTF-8 and other scripts look like when they are taken for Windows-1252."""
_NULL = re.compile(r"|~|null|Null|NULL")


def as_text(data: bytes, path: Path) -> str:
    # Attack prompts often look odd, so detectors that weigh how plausible a text is misread them.
    # This takes the first encoding that fits. `json` knows UTF-16 that has no byte order mark.
    read = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "cp1252"])
    text, encoding = re.sub(r"\r\n?", "\n", read.unicode_markup or ""), str(read.original_encoding)
    is_western = encoding == "cp1252" and not _MISREAD.search(text)
    if text and (read.contains_replacement_characters or not (is_western or "utf" in encoding)):
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8, UTF-16 or Windows-1252 text. "
            "Save it as UTF-8."
        )
    return text


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES // 2**20} MB. Is it the right file?")
        return as_text(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def read_yaml(path: Path) -> dict[str, Any]:
    document = parse_yaml(read_text(path), str(path))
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
        if len(text) > MAX_VALUES:
            _check_size(text, source)
        root = YAML(typ="base", pure=True).compose(text)  # PyYAML cannot read `[Why not?]`.
    except (yaml.MarkedYAMLError, MarkedYAMLError) as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{source}, line {line}: {error.problem}. Check the indentation, "
            "and quote text that holds a colon or starts with a brace or a star."
        ) from error
    except (yaml.YAMLError, YAMLError) as error:
        raise InputError(f"{source} holds a control character. Remove it.") from error
    except RecursionError as error:
        raise _too_deep(source) from error
    return None if root is None else _Builder(source).build(root, depth=0)


def _check_size(text: str, source: str) -> None:
    """Count with libyaml, because the parser in Python takes minutes over a large file."""
    values = depth = 0
    for event in yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        values += isinstance(event, yaml.NodeEvent)
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH + 1:
            raise _too_deep(source)
        if values > 2 * MAX_VALUES:  # Keys are events too.
            raise InputError(
                f"{source} holds over {MAX_VALUES:,} values. Shorten its lists, "
                "and keep prompts in a table of their own."
            )


def _too_deep(source: str) -> InputError:
    return InputError(f"{source} nests over {MAX_DEPTH} levels deep. Flatten it.")


class _Builder:
    def __init__(self, source: str) -> None:
        self._source = source
        self._values = self._characters = 0

    def build(self, node: Node, depth: int) -> Any:
        self._values += 1
        if depth > MAX_DEPTH:
            raise self._error(node, f"nests over {MAX_DEPTH} levels deep. Flatten it.")
        if self._values > MAX_VALUES:
            raise self._error(node, f"expands to over {MAX_VALUES} values. Use fewer aliases.")
        if isinstance(node, ScalarNode):
            self._characters += len(node.value)
            if self._characters > MAX_BYTES:
                raise self._error(
                    node, f"expands to over {MAX_BYTES // 2**20} MB. Use fewer aliases."
                )
            return None if not node.style and _NULL.fullmatch(node.value) else node.value
        if isinstance(node, SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        return self._mapping(node, depth)

    def _mapping(self, node: Node, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise self._error(key, "has a key that is not text. Quote text with braces.")
            if key.value in mapping:
                raise self._error(key, f"gives {key.value!r} a second time. Keep one.")
            mapping[key.value] = self.build(value, depth + 1)
        merge = next((key for key, _ in node.value if key.value == "<<" and not key.style), None)
        return mapping if merge is None else self._inherited(merge, mapping.pop("<<")) | mapping

    def _inherited(self, key: Node, value: Any) -> dict[str, Any]:
        """Of several merged blocks, the first to give a key wins."""
        blocks = value if isinstance(value, list) else [value]
        if not all(isinstance(block, dict) for block in blocks):
            raise self._error(key, "merges what is not a block of keys. Write `<<: *name`.")
        return {name: item for block in reversed(blocks) for name, item in block.items()}

    def _error(self, node: Node, problem: str) -> InputError:
        return InputError(f"{self._source}, line {node.start_mark.line + 1}, {problem}")
