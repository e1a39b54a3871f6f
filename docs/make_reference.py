"""Print docs/configuration.md from the settings' own models. `make docs` runs this."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from ares_core.config.phases import Lora, Source
from ares_core.discovery.mentors.llm import ModelMentor
from ares_core.engine.config import RunConfig
from ares_core.metrics.config import Benchmark
from ares_core.roles.backends import BACKENDS
from ares_core.rules.config import RuleEntry
from ares_core.rules.judges import JUDGES
from ares_core.rules.judges.llm import ModelJudge

INTRODUCTION = """\
<!-- Written by `make docs`. Edit the settings' classes in ares_core, not this page. -->
# Configuration

`CONFIG` is a preset (`quickstart`, `demo`, `nightly`, `smoke` or `paper`) or a YAML file.
A file names its base with `preset:` (unset, `quickstart`) and gives only what differs.
Blocks merge key by key, except that a block with another `backend` starts afresh.
`--set dotted.key=value` has the last word. Paths are relative to the file that holds them.
An unknown key is an error.

The defaults below apply where the preset says nothing. `ares preview CONFIG --format csv` prints
every setting that it ends up with."""

# Blocks that stand in several places are described once, under these headings.
SHARED: dict[str, type[BaseModel]] = {
    "A rule": RuleEntry,
    **{f"backend: {spec.model_fields['backend'].default}": spec for spec in BACKENDS},
    "A model as mentor": ModelMentor,
    "A model as judge": ModelJudge,
    **{f"judge.backend: {spec.model_fields['backend'].default}": spec for spec in JUDGES},
    "lora": Lora,
    "A data source": Source,
    "A benchmark: a data source with these keys too": Benchmark,
}


def rows(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        if _is_block(field):
            yield from rows(type(field.default), f"{prefix}{name}.")
        elif not (model is Benchmark and name in Source.model_fields) and (
            text := _docstring(model, name)
        ):
            yield f"| `{prefix}{name}` | {_default(field, text)} | {text}{_choices(field)} |"


def _docstring(model: type[BaseModel], name: str) -> str:
    """pydantic can read these too, but would do so at every start of the program."""
    owner = next(base for base in model.__mro__ if name in inspect.get_annotations(base))
    [definition] = ast.parse(inspect.getsource(owner)).body
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(ast.Name(found)), ast.Expr(ast.Constant(text)) if found == name:
                return " ".join(text.split())
    return ""


def _is_block(field: FieldInfo) -> bool:
    return type(field.default) is field.annotation and isinstance(field.default, BaseModel)


def _default(field: FieldInfo, meaning: str) -> str:
    if field.is_required():
        return "unset" if meaning.startswith("Unset") else "required"
    value: Any = field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel):
        value = value.model_dump(include={"backend"})
    return "unset" if value is None else f"`{json.dumps(to_jsonable_python(value))}`"


def _choices(field: FieldInfo) -> str:
    if get_origin(field.annotation) is not Literal:
        return ""
    return f" One of {', '.join(f'`{choice}`' for choice in get_args(field.annotation))}."


def page() -> str:
    sections = [INTRODUCTION]
    for heading, model in {"A run": RunConfig, **SHARED}.items():
        if keys := list(rows(model)):
            table = ["| Key | Default | Meaning |", "|---|---|---|", *keys]
            sections += [f"## {heading}", "\n".join(table)]
    return "\n\n".join(sections)


if __name__ == "__main__":
    print(page())
