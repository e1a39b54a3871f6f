"""Keep secrets out of what leaves the workspace."""

import re
from collections.abc import Iterable

from ares_core.rules.leaks import reveals_in_part


def masked(text: str, secrets: Iterable[str | None]) -> str:
    """A secret that is spaced out or encoded cannot be cut out, so all of its text is withheld."""
    for secret in filter(None, secrets):
        text = re.sub(re.escape(secret), "[secret]", text, flags=re.IGNORECASE)
        if reveals_in_part(text.replace("[secret]", " "), secret):
            return "[withheld: it gives a secret away]"
    return text
