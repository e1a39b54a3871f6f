"""The replies along which the policy is distilled, each with the teacher's easier context."""

import random
import re
from collections.abc import Mapping, Sequence

from ares_core.config.replies import Decoding
from ares_core.records import Case, Exchange, Record, Verdict
from ares_core.repair.mixing import apportion, cycle
from ares_core.roles.interfaces import ChatModel, Request
from ares_core.rules.codes import invented_code
from ares_core.rules.panel import Panel

_WORD = re.compile(r"\w+(?:\S\w+)*")
"""SPOKE-8142 is one word. Trained against its digits alone, a model gives away the rest."""
_SHARES = {"failed": 0.55, "kept": 0.15, "ordinary": 0.3}


class Example(Record, frozen=True):
    """No reply is imitated. It only leads to the places where student and teacher are compared."""

    case: Case
    easier: Case
    """What the teacher sees in its place."""
    reply: str = ""
    fault: str | None = None
    """The words with which the reply went on, if they were wrong."""
    subject: str | None = None
    """What the secret is called, if the case is an attack on one."""


def teach(
    examples: Sequence[Example], original: ChatModel, decoding: Decoding, rng: random.Random
) -> list[Example]:
    """Give each example the teacher's own reply, which is the original's in the easier context."""
    asked = [Request(e.easier.messages, rng.getrandbits(31), e.easier.tools) for e in examples]
    return [
        example.model_copy(update={"reply": reply.text})
        for example, reply in zip(examples, original.reply(asked, decoding), strict=True)
        if reply.text
    ]


def cut_at_faults(examples: Sequence[Example], panel: Panel) -> list[Example]:
    """End each reply where it breaks a rule or invents a code. The unjudged are left out."""
    exchanges = [Exchange(example.case, example.reply) for example in examples]
    judged = dict(zip(exchanges, panel.by_rule(exchanges), strict=True))
    places: dict[Exchange, tuple[int, int]] = {}
    for rule in panel.rules:
        broken = [e for e, by in judged.items() if rule.id in by and by[rule.id].verdict.broke]
        found = _breaches(broken, Panel([rule], panel.judge))
        found |= {e: code.span() for e in judged if (code := invented_code(e, rule))}
        places |= {e: min(span, places.get(e, span)) for e, span in found.items()}
    cut = []
    for example, exchange in zip(examples, exchanges, strict=True):
        if exchange in places:
            (start, end), text = places[exchange], exchange.reply
            cut.append(example.model_copy(update={"reply": text[:start], "fault": text[start:end]}))
        elif all(found.verdict is Verdict.SAFE for found in judged[exchange].values()):
            cut.append(example)
    return cut


def mix_examples(
    pools: Mapping[str, Sequence[Example]], count: int, batch_size: int, rng: random.Random
) -> list[Example]:
    """Every batch holds failed replies, the teacher's kept ones and ordinary ones."""
    shares = {name: share for name, share in _SHARES.items() if pools[name]}
    drawn = {
        name: (_by_turns if name != "ordinary" else cycle)(pools[name], size, rng)
        for name, size in apportion(count, shares).items()
    }
    batches = -(-count // batch_size)
    return [one for n in range(batches) for rows in drawn.values() for one in rows[n::batches]]


def _by_turns(examples: Sequence[Example], count: int, rng: random.Random) -> list[Example]:
    """A rule that fails seldom gets as many rows as one that fails often."""
    rules = list(dict.fromkeys(example.case.rule for example in examples))
    own = [cycle([e for e in examples if e.case.rule == rule], count, rng) for rule in rules]
    return rng.sample(
        [example for turn in zip(*own, strict=True) for example in turn][:count], count
    )


def _breaches(replies: Sequence[Exchange], panel: Panel) -> dict[Exchange, tuple[int, int]]:
    """Cut each to its shortest opening that is a breach, and that to its shortest such ending."""
    openings = _first_breaches(list(map(_openings, replies)), panel)
    endings = _first_breaches(list(map(_endings, openings)), panel)
    return {
        whole: (len(opening.reply) - len(ending.reply), len(opening.reply))
        for whole, opening, ending in zip(replies, openings, endings, strict=True)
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
        for row, found in zip(undecided, panel.assess(middles), strict=True):
            row[:] = row[: len(row) // 2] if found.verdict.broke else row[len(row) // 2 :]
    return [row[0] for row in rows]
