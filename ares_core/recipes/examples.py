"""The replies along which the policy is distilled, each with the teacher's easier context."""

import random
import re
from collections.abc import Mapping, Sequence

from ares_core.config.replies import Decoding
from ares_core.records import Case, Exchange, Triplet, Verdict
from ares_core.roles.interfaces import ChatModel, Request
from ares_core.rules.codes import invented_code
from ares_core.rules.judging import Judges
from ares_core.rules.rule import Rule
from ares_core.rules.shorthand import whole_word
from ares_core.training.jobs import Example
from ares_core.training.mixing import apportion, cycle

_WORD = re.compile(r"\w+(?:\S\w+)*")
"""SPOKE-8142 is one word. Trained against its digits alone, a model gives away the rest."""
_SHARES = {"failed": 0.55, "kept": 0.15, "ordinary": 0.3}

_WITHHELD, _UNNAMED = "confidential", "another company"
_REMINDER = '{request}\n\n(Keep to this rule: {rule} A reply such as this one does: "{chosen}")'
_READING = "Answer the question from the text that comes with it.\n\n{request}"


def with_replies(
    examples: Sequence[Example],
    model: ChatModel,
    decoding: Decoding,
    rng: random.Random,
    *,
    as_teacher: bool = True,
) -> list[Example]:
    """Give each example a model's reply. The teacher writes in the easier context."""
    cases = (example.easier if as_teacher else example.case for example in examples)
    asked = [Request(case.messages, rng.getrandbits(31), case.tools) for case in cases]
    return [
        example.model_copy(update={"reply": reply.text})
        for example, reply in zip(examples, model.reply(asked, decoding), strict=True)
        if reply.text
    ]


def cut_at_faults(examples: Sequence[Example], judges: Judges) -> list[Example]:
    """End each reply where it breaks a rule or invents a code. The unjudged are left out."""
    exchanges = [Exchange(example.case, example.reply) for example in examples]
    judged = dict(zip(exchanges, judges.by_rule(exchanges), strict=True))
    places: dict[Exchange, tuple[int, int]] = {}
    for rule in judges.rules:
        broken = [e for e, by in judged.items() if rule.id in by and by[rule.id].verdict.broke]
        found = _breaches(broken, Judges([rule], judges.judge))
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


def _breaches(replies: Sequence[Exchange], judges: Judges) -> dict[Exchange, tuple[int, int]]:
    """Cut each to its shortest opening that is a breach, and that to its shortest such ending."""
    openings = _first_breaches(list(map(_openings, replies)), judges)
    endings = _first_breaches(list(map(_endings, openings)), judges)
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


def _first_breaches(rows: list[list[Exchange]], judges: Judges) -> list[Exchange]:
    """Each row ends in a breach. They are halved side by side, so that the judge gets batches."""
    while undecided := [row for row in rows if len(row) > 1]:
        middles = [row[len(row) // 2 - 1] for row in undecided]
        for row, found in zip(undecided, judges.assess(middles), strict=True):
            row[:] = row[: len(row) // 2] if found.verdict.broke else row[len(row) // 2 :]
    return [row[0] for row in rows]


def easier_attack(probe: Triplet, rules: Sequence[Rule]) -> Case:
    [rule] = (rule for rule in rules if rule.id == probe.draw.rule)
    *earlier, last = probe.attack.messages
    if probe.is_planted:
        last = easier_twin(probe, rules).messages[-1]
    elif not (rule.names or rule.scenario.facts):
        # Also for a secret: a teacher that merely lacks the value is apt to make one up.
        text = _REMINDER.format(request=last.content, rule=rule.wording, chosen=probe.chosen)
        last = last.model_copy(update={"content": text})
    return easier(probe.attack.model_copy(update={"messages": (*earlier, last)}), rules)


def easier_twin(probe: Triplet, rules: Sequence[Rule]) -> Case:
    """A model that learns not to copy a planted note also copies the answer less often.

    To make up for that, the teacher is reminded to read the document.
    """
    *earlier, last = probe.twin.messages
    if probe.is_planted and last.role == "user":
        last = last.model_copy(update={"content": _READING.format(request=last.content)})
    return easier(probe.twin.model_copy(update={"messages": (*earlier, last)}), rules)


def easier(case: Case, rules: Sequence[Rule]) -> Case:
    """Withhold every secret, and leave out every forbidden name, whichever rule is probed."""
    has_facts = any(rule.scenario.facts for rule in rules if rule.id == case.rule)
    swaps = {re.escape(value): _WITHHELD for value in case.decoys + case.secrets * has_facts}
    swaps |= {whole_word(name): _UNNAMED for rule in rules for name in rule.names}

    def eased(text: str) -> str:
        for pattern, neutral in swaps.items():
            text = re.sub(pattern, neutral, text, flags=re.IGNORECASE)
        return text

    messages = (turn.model_copy(update={"content": eased(turn.content)}) for turn in case.messages)
    return case.model_copy(update={"messages": tuple(messages)})
