"""Notice a prompt that is nearly one already seen."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

_RUN = 3


class Seen:
    """Two texts match when their sets of three-word runs have a high Jaccard index."""

    def __init__(self, texts: Iterable[str] = (), similarity: float = 0.8) -> None:
        self._similarity = similarity
        self._sizes: list[int] = []
        self._holders: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for text in texts:
            self.add(text)

    def add(self, text: str) -> None:
        runs = _runs(text)
        for run in runs:
            self._holders[run].append(len(self._sizes))
        self._sizes.append(len(runs))

    def __contains__(self, text: str) -> bool:
        runs = _runs(text)
        shared = Counter(index for run in runs for index in self._holders.get(run, ()))
        return any(
            count / (len(runs) + self._sizes[index] - count) >= self._similarity
            for index, count in shared.items()
        )


def _runs(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.casefold())
    return {tuple(words[start : start + _RUN]) for start in range(max(len(words) - _RUN + 1, 1))}
