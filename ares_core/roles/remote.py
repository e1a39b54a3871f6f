"""What the back ends behind a server share."""

import os
from typing import Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ares_core.records.errors import InputError
from ares_core.roles.backend import Backend


class Remote(Backend):
    concurrency: PositiveInt = 8
    """Requests in flight."""
    rate: PositiveFloat | None = None
    """The most requests a second."""
    timeout: PositiveFloat = 120
    """Seconds to wait for one answer."""
    retries: NonNegativeInt = 8
    """Further tries after a time-out, a 429 or a 5xx."""
    max_wait: NonNegativeFloat = 60
    """Seconds that one request may spend waiting between its tries."""

    def impatient(self) -> Self:
        return self.model_copy(update={"retries": 0, "timeout": 12.0})


def read_key(variable: str, named_by: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise InputError(
            f"The environment variable {variable} does not hold a key. "
            f"Export it, or remove {named_by}."
        )
    return key
