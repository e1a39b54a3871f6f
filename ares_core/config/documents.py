"""Read YAML that people wrote, and explain what is wrong with it."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ares_core.data.decoding import decode
from ares_core.errors import InputError

M = TypeVar("M", bound=BaseModel)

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


def validate(schema: type[M], document: dict[str, Any], source: str) -> M:
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        cause = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        # pydantic's own message quotes the input, which may be a key pasted by mistake.
        raise InputError(f"{source}: {_explain(cause, schema, document)}") from None


def _explain(detail: ErrorDetails, schema: type[BaseModel], document: dict[str, Any]) -> str:
    path, backend = _locate(detail["loc"], document)
    key = ".".join(path)
    match detail["type"]:
        case "extra_forbidden":
            known, named = set(_keys(schema)), ".".join(p for p in path if not p.isdigit())
            if backend and named in known:
                return f"{key} does not apply to backend {backend}. Remove it, or change backend."
            [nearest] = difflib.get_close_matches(named, known, n=1, cutoff=0)
            return f"{key} is not a setting. Did you mean {nearest}?"
        case "missing":
            return f"{key} is missing. Add it."
        case "union_tag_not_found":
            return f"{key}.backend is missing. Add it."
        case "union_tag_invalid":
            tag, expected = detail["ctx"]["tag"], detail["ctx"]["expected_tags"]
            return f"{key}.backend is {tag!r}. Use one of {expected}."
        case "value_error":
            return ": ".join(filter(None, [key, f"{detail['ctx']['error']}."]))
        case "model_type" | "model_attributes_type" | "dict_type":
            return f"{key} is a block of settings, not a single value. Set the keys inside it."
        case "tuple_type":
            return f"{key} must be a list. Write it as [first, second]."
        case "string_type" if isinstance(detail["input"], dict):
            return f"{key} must be text. Quote text that holds a colon or starts with a brace."
        case _:
            return f"{key} is {detail['input']!r}. {detail['msg']}."


def _locate(location: tuple[int | str, ...], node: Any) -> tuple[list[str], str | None]:
    """Follow an error's location through the document, leaving out the tags of unions."""
    path, backend = [], None
    for step in location:
        if isinstance(node, dict) and step not in node and step == node.get("backend"):
            backend = str(step)
            continue
        path.append(str(step))
        if isinstance(node, dict):
            node = node.get(step)
        elif isinstance(node, list) and isinstance(step, int):
            node = node[step]
    return path, backend


def _keys(annotation: Any) -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield name
            yield from (f"{name}.{inner}" for inner in _keys(field.annotation))
    for argument in get_args(annotation):
        yield from _keys(argument)
