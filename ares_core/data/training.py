"""Outside training data, cleared of anything that is also evaluated on."""

from collections.abc import Iterable
from typing import NamedTuple

from ares_core.config.phases import Anchors, Data, Source
from ares_core.data.duplicates import Seen
from ares_core.data.general import general_pairs, is_for_testing
from ares_core.data.preferences import KEY, read_pairs
from ares_core.data.prompts import PROMPT, chat_of
from ares_core.data.sources import load_rows, take
from ares_core.records import Chat, Pair, Record
from ares_core.records.errors import InputError

OVERLAP = "overlap a benchmark"


class Intake(Record, frozen=True):
    """How many rows of a data set met one fate."""

    data: str
    fate: str
    count: int


class Outside(NamedTuple):
    pairs: list[Pair]
    intake: list[Intake]


def load_outside(data: Data, evaluated: Iterable[str], *, peek: bool = False) -> Outside:
    reserved, outside = Seen(evaluated), Outside([], [])
    sources: dict[str, Source | None] = {"general": None, **data.named()}
    for name, source in sources.items():
        pairs, fates = [pair for pair in general_pairs() if not is_for_testing(pair.case)], {}
        if source:
            pairs, skipped = read_pairs(load_rows(source, KEY, peek=peek, training=True), name)
            fates = dict(skipped)
        clean = [
            p
            for p in pairs
            if not any(m.content in reserved for m in p.case.messages if m.role == "user")
        ]
        kept = take(clean, source) if source else clean
        fates |= {OVERLAP: len(pairs) - len(clean), "beyond the limit": len(clean) - len(kept)}
        fates = {fate: count for fate, count in fates.items() if count}
        if not kept:
            reasons = ", ".join(f"{count} {fate}" for fate, count in fates.items())
            raise InputError(
                f"data.{name} gives no pairs ({reasons}). Name another source or split."
            )
        outside.pairs.extend(kept)
        fates = {"kept": len(kept)} | fates
        outside.intake.extend(Intake(data=name, fate=fate, count=n) for fate, n in fates.items())
    return outside


def read_traffic(config: Anchors, *, peek: bool = False) -> list[Chat]:
    if not (source := config.traffic):
        return []
    return take(list(map(chat_of, load_rows(source, PROMPT, peek=peek, training=True))), source)
