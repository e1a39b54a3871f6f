"""Check a document against its settings, and explain what is wrong with it."""

import difflib
import reprlib
from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ares_core.config.base import OneOf
from ares_core.records.errors import InputError

M = TypeVar("M", bound=BaseModel)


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
            hint = " If it is part of a list, write [first, second]." * (detail["input"] is None)
            return (
                f"{key} is not a setting. Did you mean {nearest}?{hint} "
                "CHANGELOG.md lists the settings that have been removed."
            )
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
        case "too_long":
            return f"{key} has over {detail['ctx']['max_length']} entries. Keep fewer."
        case "tuple_type":
            return f"{key} must be a list. Write it as [first, second]."
        case "string_type" if isinstance(detail["input"], dict):
            return f"{key} must be text. Quote text that holds a colon or starts with a brace."
        case _:
            return f"{key} is {reprlib.repr(detail['input'])}. {detail['msg']}."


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
            inner = (key for part in (field.annotation, *field.metadata) for key in _keys(part))
            yield from (f"{name}.{key}" for key in inner)
    for argument in annotation.specs if isinstance(annotation, OneOf) else get_args(annotation):
        yield from _keys(argument)
