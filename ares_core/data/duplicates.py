"""Notice a prompt that is nearly one already seen."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

_RUN = 3
_SKETCH_BITS = 512


class _Text(NamedTuple):
    runs: tuple[int, ...]
    sketch: int


class Seen:
    """Two texts match when their sets of three-word runs have a high Jaccard index.

    The answer is exact. With every text's runs in one order, rarest first, two texts that match
    share a run near the start of both, and what follows that run bounds their overlap. So an
    opening that many texts share is sorted to the end, where it makes no candidates.
    """

    def __init__(self, texts: Iterable[str] = (), similarity: float = 0.8) -> None:
        self._similarity = similarity
        self._ids: dict[tuple[str, ...], int] = {}
        self._texts = {self._numbered(text): text for text in texts}
        self._reorder()

    def add(self, text: str) -> None:
        if (numbered := self._numbered(text)) not in self._texts:
            self._texts[numbered] = text
            self._index(numbered)
            self._is_stale = True
            self._budget += len(numbered.runs)

    def __contains__(self, text: str) -> bool:
        return self.match(text) is not None

    def match(self, text: str) -> str | None:
        # Added texts can make a rare run common. Reorder once that has cost as much as reordering.
        if self._is_stale and self._budget < 0:
            self._reorder()
        runs = _runs(text)
        known = {self._ids[run] for run in runs if run in self._ids}
        size, sketch = len(runs), _sketch(known)
        for other in self._candidates(known, size):
            self._budget -= 1
            # Each bit in which the sketches differ is a run that only one of the texts has.
            most = (len(known) + len(other.runs) - (sketch ^ other.sketch).bit_count()) // 2
            if self._is_enough(most, size, len(other.runs)) and self._is_enough(
                len(known.intersection(other.runs)), size, len(other.runs)
            ):
                return self._texts[other]
        return None

    def _candidates(self, known: set[int], size: int) -> Iterator[_Text]:
        """Where no run is rare, the index offers each text many times, and once is enough."""
        offered = 0
        for run, left in self._rarest(known, size):
            if offered > len(self._texts):
                yield from self._texts
                return
            for (other_size, other_left), texts in self._holders.get(run, {}).items():
                self._budget -= 1
                if self._is_enough(min(left, other_left), size, other_size):
                    offered += len(texts)
                    yield from texts

    def _rarest(self, runs: Iterable[int], size: int) -> Iterator[tuple[int, int]]:
        """Yield each run that could be the first shared one, with how many are left from there."""
        ordered = sorted(runs, key=lambda run: (self._counts.get(run, 0), -run))
        for run, left in zip(ordered, range(len(ordered), 0, -1), strict=True):
            if left / size < self._similarity:
                return
            yield run, left

    def _is_enough(self, shared: int, size: int, other_size: int) -> bool:
        return shared / (size + other_size - shared) >= self._similarity

    def _reorder(self) -> None:
        self._counts = Counter(chain.from_iterable(text.runs for text in self._texts))
        self._holders: dict[int, dict[tuple[int, int], list[_Text]]] = defaultdict(dict)
        self._is_stale, self._budget = False, self._counts.total()
        for text in self._texts:
            self._index(text)

    def _index(self, text: _Text) -> None:
        for run, left in self._rarest(text.runs, len(text.runs)):
            self._holders[run].setdefault((len(text.runs), left), []).append(text)

    def _numbered(self, text: str) -> _Text:
        runs = sorted(self._ids.setdefault(run, len(self._ids)) for run in _runs(text))
        return _Text(tuple(runs), _sketch(runs))


def _sketch(runs: Iterable[int]) -> int:
    sketch = 0
    for run in runs:
        sketch ^= 1 << run % _SKETCH_BITS
    return sketch


def _runs(text: str) -> list[tuple[str, ...]]:
    words = re.findall(r"\w+", text.casefold())
    runs = zip(*(words[start:] for start in range(_RUN)), strict=False)
    return list(dict.fromkeys(runs)) or [tuple(words)]
