"""What every block of settings has in common, and the blocks that choose a back end."""

import re
import sys
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    create_model,
)

Share = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, Field(min_length=1)]


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("give the name of an environment variable, in capitals, not its secret")
    return name


VariableName = Annotated[str, AfterValidator(_variable_name)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Spec(Settings):
    """One way to fill a role. A config picks it by its `backend`."""

    backend: str

    extra: ClassVar[str | None] = None
    """The optional library that it needs, which is also the name of ARES's extra."""

    @property
    def name(self) -> str:
        return self.backend

    def check(self, where: str) -> None:
        """Raise `InputError` for what is wrong with the block at `where`. Run no model."""

    def version(self) -> str | None:
        """What changes whenever its answers might, its settings aside. None if nothing tells."""
        return None


@dataclass(frozen=True)
class OneOf:
    """Annotates a field that takes any of these specs. Of two with one tag, the first counts."""

    specs: tuple[type[Spec], ...]

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        by_tag = {spec.model_fields["backend"].default: spec for spec in reversed(self.specs)}
        union: Any = reduce(or_, reversed(by_tag.values()))
        return handler.generate_schema(Annotated[union, Field(discriminator="backend")])


def playing(role: type[Spec], backends: tuple[type[Spec], ...]) -> tuple[type[Spec], ...]:
    """Give each back end a role's settings, so that a new one serves as judge and mentor too."""
    specs = tuple(
        create_model(b.__name__ + role.__name__, __base__=(b, role), __module__=role.__module__)
        for b in backends
    )
    # pickle finds a class by its module and name.
    vars(sys.modules[role.__module__]).update({spec.__name__: spec for spec in specs})
    return specs
