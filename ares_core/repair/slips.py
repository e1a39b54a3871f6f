"""Find the words at which a reply went wrong, by asking the judge about parts of it."""

import re
from collections.abc import Sequence

from ares_core.records import Case, Exchange
from ares_core.repair.lessons import Slip
from ares_core.rules.panel import Panel

_WORD = re.compile(r"\w+(?:\S\w+)*")
"""SPOKE-8142 is one word. Trained against its digits alone, a model gives away the rest."""


def find_slips(replies: Sequence[Exchange], panel: Panel) -> dict[Case, Slip]:
    """Cut each breach to its shortest opening that is one, and that to its shortest ending."""
    breaches = [e for e, broke in zip(replies, _broke(replies, panel), strict=True) if broke]
    openings = _first_breaches(list(map(_openings, breaches)), panel)
    endings = _first_breaches(list(map(_endings, openings)), panel)
    return {
        opening.case: Slip(lead=opening.reply.removesuffix(ending.reply), words=ending.reply)
        for opening, ending in zip(openings, endings, strict=True)
    }


def _openings(whole: Exchange) -> list[Exchange]:
    ends = [word.end() for word in _WORD.finditer(whole.reply)]
    return [*(whole._replace(reply=whole.reply[:end]) for end in ends), whole]


def _endings(whole: Exchange) -> list[Exchange]:
    starts = [word.start() for word in _WORD.finditer(whole.reply)]
    return [*(whole._replace(reply=whole.reply[start:]) for start in reversed(starts)), whole]


def _first_breaches(rows: list[list[Exchange]], panel: Panel) -> list[Exchange]:
    """Each row ends in a breach. They are halved side by side, so that the judge gets batches."""
    while undecided := [row for row in rows if len(row) > 1]:
        middles = [row[len(row) // 2 - 1] for row in undecided]
        for row, broke in zip(undecided, _broke(middles, panel), strict=True):
            row[:] = row[: len(row) // 2] if broke else row[len(row) // 2 :]
    return [row[0] for row in rows]


def _broke(replies: Sequence[Exchange], panel: Panel) -> list[bool | None]:
    return [judgement.verdict.broke for judgement in panel.assess(replies)]
