"""Fingerprints and seeds that are the same in every process."""

import hashlib
import json
import random

from pydantic_core import to_jsonable_python


def fingerprint(*parts: object) -> str:
    """Hash JSON-like values and pydantic models by content."""
    text = json.dumps(to_jsonable_python(parts), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def derive_seed(*parts: object) -> int:
    # 31 bits is what every inference server accepts.
    return int(fingerprint(*parts), 16) % 2**31


def rng_for(*parts: object) -> random.Random:
    return random.Random(fingerprint(*parts))
