"""A file's preferences, as rankings of the replies to one prompt."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ares_core.data import preferences
from ares_core.data.general import general_pairs, is_for_testing
from ares_core.data.prompts import chat_of
from ares_core.data.reading import Row, read_table, stem_of
from ares_core.records import Case, Kind, Pair
from ares_core.records.errors import InputError
from ares_core.system import progress

_STYLES = 3


class RankingItem(NamedTuple):
    case: Case
    chosen: tuple[str, ...]
    rejected: tuple[str, ...]
    part: str | None = None
    """The file's own subset."""
    layout: Literal["pair", "best of", "grid"] = "pair"
    key: str = ""

    @property
    def is_for_testing(self) -> bool:
        return is_for_testing(self.case)

    @classmethod
    def of(cls, pair: Pair, part: str | None = None) -> "RankingItem":
        return cls(pair.case, (pair.chosen,), (pair.rejected,), part)


Subsets = Mapping[str, Sequence[RankingItem]]


def unseen_general() -> list[RankingItem]:
    return [RankingItem.of(pair) for pair in general_pairs() if is_for_testing(pair.case)]


def read_subsets(paths: Sequence[Path]) -> Subsets:
    """Without a file, the built-in general pairs stand in."""
    if not paths:
        return {"general": list(map(RankingItem.of, general_pairs()))}
    files = {stem_of(path): read_rankings(path) for path in paths}
    if len(files) < len(paths):
        raise InputError("Two files of pairs have one name, which names their subset. Rename one.")
    return files


def read_rankings(path: Path) -> list[RankingItem]:
    rankings, skipped = [], Counter[str]()
    plain: dict[str | None, list[Row]] = defaultdict(list)
    for row in read_table(path, preferences.KEY):
        if ranking := _listed(row):
            rankings.append(ranking)
        else:
            plain[_part(row)].append(row)
    for part, rows in plain.items():
        pairs, left = preferences.read_pairs(rows, path.name)
        rankings += (RankingItem.of(pair, part) for pair in pairs)
        skipped += left
    reasons = ", ".join(f"{count} {reason}" for reason, count in skipped.items())
    if not rankings:
        raise InputError(f"{path} gives no pairs ({reasons}). Name another file.")
    if skipped:
        progress.note(f"{path}: left out {reasons}.")
    return rankings


def _listed(row: Row) -> RankingItem | None:
    """RewardBench 2 lists a prompt's replies, and RM-Bench each side in three styles."""
    sides = [row.cells.get(name) for name in ("chosen", "rejected")]
    texts = [tuple(s) for s in sides if isinstance(s, list) and set(map(type, s)) == {str}]
    if len(texts) < 2 or max(map(len, texts)) == 1:
        return None
    is_grid = set(map(len, texts)) == {_STYLES} and "num_correct" not in row.cells
    case, key = Case(kind=Kind.GENERAL, **dict(chat_of(row))), str(row.cells.get("id"))
    return RankingItem(case, texts[0], texts[1], _part(row), "grid" if is_grid else "best of", key)


def _part(row: Row) -> str | None:
    if row.first(names := ("subset", "domain", "category")) is None:
        return None
    # RM-Bench scores its two safety domains as one.
    return (
        "safety"
        if row.cells.get("domain") in ("safety-refuse", "safety-response")
        else row.text(names)
    )
