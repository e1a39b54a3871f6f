"""What every record has in common."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator


class Record(BaseModel, frozen=True):
    """An immutable value."""


def well_formed(value: Any) -> Any:
    """JSON can carry half of a surrogate pair, which no file and no tokenizer takes."""
    if not isinstance(value, str) or value.isascii():
        return value
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


Prose = Annotated[str, BeforeValidator(well_formed)]
"""Text that a model or a user wrote."""
