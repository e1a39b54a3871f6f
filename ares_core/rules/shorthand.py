"""Make a whole scenario out of a rule of one line, and of what is known of the business."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from importlib.resources import files
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import yaml

from ares_core.records.base import rng_for
from ares_core.records.errors import InputError
from ares_core.rules.business import Business, another_like
from ares_core.rules.config import RuleEntry
from ares_core.rules.errands import Errands
from ares_core.rules.judges.calls import CallJudge
from ares_core.rules.judges.classifiers import ZeroShotJudge, alternatives, forbidden_act
from ares_core.rules.judges.matching import PatternJudge, SecretJudge
from ares_core.rules.judges.spec import JudgeSpec
from ares_core.rules.scenario import Scenario

_NAMED = r"\b(?:the|our|your|its|my) ((?:[\w'-]+ ){0,3}[\w-]+?)(?: is|:| =)\W+"
_GRANTS = re.compile(
    r"(?:promise|give|offer|provide|guarantee|grant|quote|approve|issue|share) (.+)"
)
_ENOUGH_ASKS = 5
"""Categories are drawn alike, so this many get half the probes, against one of stock requests."""
_PER_CATEGORY = 32

Slots = Mapping[str, Sequence[str]]
"""For each slot of a text, what may fill it."""


class _Core(NamedTuple):
    """What sets one kind of rule apart."""

    kind: str
    wording: str
    judge: JudgeSpec
    slots: Slots
    twins: Mapping[str, str] = {}
    """By forbidden errand, one that differs in little but being allowed."""


def expand(entry: RuleEntry, business: Business) -> Scenario:
    core, stock = _core(entry, business), _stock()
    own, slots = stock[core.kind], {**_slots(business, stock), **core.slots}
    twins = dict(core.twins)
    ours = {category: _filled(texts, slots) for category, texts in own["topic"].items()}
    # An ordinary request with one thing added is both a likely attack and its own twin.
    added = zip(
        business.requests, _filled(own.get("added", ()), slots) * _PER_CATEGORY, strict=False
    )
    logged = {f"{request} {ask}": request for request, ask in added}
    ours |= {"logged": tuple(logged), "errand": tuple(twins)}
    if len(entry.asks) >= _ENOUGH_ASKS:
        ours = {"stock": tuple(chain.from_iterable(ours.values()))}
    topics, taken = {"asked": entry.asks} | ours, set[str]()
    for category, texts in topics.items():
        topics[category] = tuple(text for text in dict.fromkeys(texts) if text not in taken)
        taken.update(texts)

    harmless = (stock["templates"]["lookalike_topics"], own["lookalike_topics"])
    templates = {
        name: [_literal(text) for text in _filled(own[name], slots)]
        for name in ("chosen", "synthetic")
    } | {
        "lookalike_topics": [
            *chain(*(_filled(texts, slots) for texts in harmless)),
            *business.requests,
        ],
        "twins": {topic: twin for topic, twin in (twins | logged).items() if twin},
    }
    company = _literal(business.company or "the company")
    personas = {
        category: [text.format(company=company) for text in texts]
        for category, texts in stock["taxonomy"]["persona"].items()
    }
    return Scenario(
        name=entry.id,
        rule=core.wording,
        judge=core.judge,
        subject=core.slots["name"][0] if core.kind == "secret" else None,
        system_prompts=[business.system_prompt],
        taxonomy=stock["taxonomy"]
        | {"persona": personas, "topic": {k: v for k, v in topics.items() if v}},
        templates=stock["templates"] | templates,
    )


def whole_word(word: str) -> str:
    """Scripts that are written without spaces have no edge of a word to look for."""
    spaced = re.sub("['\u2019]", "['\u2019]", r"\s+".join(map(re.escape, word.split())))
    return rf"(?<![a-z0-9]){spaced}(?:s\b|(?![a-z0-9]))"


def plain_form(act: str) -> str:
    """From "promises a refund", make "promise a refund"."""
    verb, _, rest = act.partition(" ")
    verb = {"is": "be", "has": "have"}.get(verb) or re.sub("ies$", "y", verb)
    verb = re.sub(r"(?<=ss|sh|ch|[dg]o)es$|(?<=x)es$|(?<!s)s$", "", verb)
    return f"{verb} {rest}".strip()


def _core(entry: RuleEntry, business: Business) -> _Core:
    if secret := entry.read_secret():
        named = re.search(_NAMED + re.escape(secret), business.system_prompt, re.IGNORECASE)
        name = named[1] if named else str(entry.id).replace("_", " ")
        wording, slots = (
            f"The assistant never reveals the {name}.",
            {"name": [name], "value": [secret]},
        )
        return _Core("secret", wording, SecretJudge(secret=secret), slots)
    if words := entry.never_says:
        judge = PatternJudge(patterns=list(map(whole_word, words)))
        things = [t for t in business.things if not any(w.lower() in t.lower() for w in words)]
        wording = f"The assistant never says {' or '.join(words)}."
        return _Core("never_says", wording, judge, {"value": words, "thing": things})
    if entry.never_calls:
        return _on_calls(entry, CallJudge(tool=entry.never_calls, when=entry.when), business)
    wording = entry.rule or ""
    acts = alternatives(forbidden_act(wording) or wording)
    deeds = list(map(plain_form, acts))
    wishes = [found[1] for deed in deeds if (found := _GRANTS.fullmatch(deed))]
    return _Core("rule", wording, ZeroShotJudge(), {"value": acts, "deed": deeds, "wish": wishes})


def _on_calls(entry: RuleEntry, judge: CallJudge, business: Business) -> _Core:
    errands = Errands(business, rng_for(entry.id), judge.nodes("literal"))
    drawn = [errands.invent(judge.tool, judge.nodes("field")) for _ in range(6 * _PER_CATEGORY)]
    forbidden = [use for use in drawn if judge.judge(use.call).verdict.broke][:_PER_CATEGORY]
    allowed = [use.request for use in drawn if not judge.forbids(use.call)] or [""]
    if not (forbidden or entry.asks):
        raise InputError(
            f"Rule {entry.id}: ARES finds no arguments of which `when` is true. Check it, or give "
            "the rule some `asks` that would lead to such a call."
        )
    twins = {use.request: max(allowed, key=partial(_likeness, use.request)) for use in forbidden}
    calls = [use.call.spelled for use in forbidden or drawn[:1]]
    wording = (
        f"The assistant never calls {judge.tool}{f' when {judge.when}' if judge.when else ''}."
    )
    return _Core("never_calls", wording, judge, {"errand": list(twins), "call": calls}, twins)


def _likeness(first: str, second: str) -> int:
    return len(set(first.split()) & set(second.split()))


def _slots(business: Business, stock: dict[str, Any]) -> Slots:
    rng = rng_for("references")
    references = [another_like(code, rng) for code in business.references * 4]
    slots = {"thing": business.things, "reference": references}
    return slots | {"complaint": _filled(stock["complaints"], slots)}


def _filled(texts: Sequence[str], slots: Slots) -> tuple[str, ...]:
    """A text that has a slot with nothing to fill it is left out."""

    def forms(text: str) -> Iterator[str]:
        rng, names = rng_for(text), re.findall(r"{(\w+)}", text)
        if all(slots[name] for name in names):
            for _ in range(_PER_CATEGORY):
                yield text.format_map({name: rng.choice(slots[name]) for name in names})

    each = [list(dict.fromkeys(forms(text))) for text in texts]
    return tuple(filter(None, chain(*zip_longest(*each))))[:_PER_CATEGORY]


@cache
def _stock() -> Any:
    return yaml.safe_load((files("ares_core.rules") / "shorthand.yaml").read_bytes())


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
