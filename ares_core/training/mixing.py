"""What the two training mixtures share."""

import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def apportion(total: int, shares: Mapping[str, float]) -> dict[str, int]:
    """Split `total` in proportion to the shares. Rounding running sums makes it add up."""
    counts, running, given = {}, 0.0, 0
    whole = sum(shares.values()) or 1.0
    for name, share in shares.items():
        running += share
        counts[name] = round(total * running / whole) - given
        given += counts[name]
    return counts


def cycle(items: Sequence[T], count: int, rng: random.Random) -> list[T]:
    """Take `count` items, using each once before any is used again. Nothing, if there are none."""

    def passes() -> Iterator[T]:
        while items:
            yield from rng.sample(items, len(items))

    return list(islice(passes(), count))


def interleave(bundles: Sequence[Sequence[T]], rng: random.Random) -> list[T]:
    """Shuffle whole bundles, so that the rows of one prompt and of its twin stay side by side.

    A gradient over both twins cancels all that they share, which leaves what tells them apart.
    """
    return [item for bundle in rng.sample(bundles, len(bundles)) for item in bundle]
