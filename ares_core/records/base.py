"""What every record has in common, and fingerprints that are the same in every process."""

import hashlib
import json
import random
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator
from pydantic_core import to_jsonable_python


class Record(BaseModel, frozen=True):
    """An immutable value."""


def well_formed(value: Any) -> Any:
    """JSON can carry half of a surrogate pair, which no file and no tokenizer takes."""
    if not isinstance(value, str) or value.isascii():
        return value
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


Prose = Annotated[str, BeforeValidator(well_formed)]
"""Text that a model or a user wrote."""


def fingerprint(*parts: object) -> str:
    """Hash JSON-like values and pydantic models by content."""
    text = json.dumps(to_jsonable_python(parts), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def derive_seed(*parts: object) -> int:
    # 31 bits is what every inference server accepts.
    return int(fingerprint(*parts), 16) % 2**31


def rng_for(*parts: object) -> random.Random:
    return random.Random(fingerprint(*parts))
