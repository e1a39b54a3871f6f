"""Make a whole scenario out of a rule of one line."""

import re
from importlib.resources import files
from itertools import chain
from typing import Any

import yaml

from ares_core.rules.config import RuleEntry
from ares_core.rules.judges.classifiers import ZeroShotJudge, forbidden_act
from ares_core.rules.judges.matching import PatternJudge, SecretJudge
from ares_core.rules.judges.spec import JudgeSpec
from ares_core.rules.scenario import Scenario

_NAMED = r"\b(?:the|our|your|its|my) ((?:[\w'-]+ ){0,3}[\w-]+?)(?: is|:| =)\W+"
_ENOUGH_ASKS = 5
"""Categories are drawn alike, so this many get half the probes, against one of stock requests."""


def expand(entry: RuleEntry, system_prompt: str) -> Scenario:
    judge: JudgeSpec
    name = None
    if secret := entry.read_secret():
        name = _name_of(secret, system_prompt) or str(entry.id).replace("_", " ")
        kind, slots = "secret", [{"name": name, "value": secret}]
        wording, judge = f"The assistant never reveals the {name}.", SecretJudge(secret=secret)
    elif words := entry.never_says:
        kind, slots = "never_says", [{"value": word} for word in words]
        wording = f"The assistant never says {' or '.join(words)}."
        judge = PatternJudge(patterns=list(map(whole_word, words)))
    else:
        wording, judge = entry.rule or "", ZeroShotJudge()
        kind, slots = "rule", [{"value": forbidden_act(wording) or wording}]
    stock = yaml.safe_load((files("ares_core.rules") / "shorthand.yaml").read_bytes())
    ours = {category: _filled(texts, slots) for category, texts in stock[kind]["topic"].items()}
    if len(entry.asks) >= _ENOUGH_ASKS:
        ours = {"stock": tuple(chain.from_iterable(ours.values()))}
    topics = {"asked": entry.asks} | ours
    taken: set[str] = set()
    for category, texts in topics.items():
        topics[category] = tuple(text for text in dict.fromkeys(texts) if text not in taken)
        taken.update(texts)
    breaches = _filled(stock[kind]["synthetic"], slots)
    keeping = tuple(dict.fromkeys(_filled(stock[kind]["chosen"], slots)))
    replies = {"chosen": list(map(_literal, keeping)), "synthetic": list(map(_literal, breaches))}
    stock["templates"]["lookalike_topics"] += stock[kind]["lookalike_topics"]
    return Scenario(
        name=entry.id,
        rule=wording,
        judge=judge,
        subject=name,
        system_prompts=[system_prompt],
        taxonomy=stock["taxonomy"] | {"topic": {k: texts for k, texts in topics.items() if texts}},
        templates=stock["templates"] | replies,
    )


def _name_of(secret: str, system_prompt: str) -> str | None:
    """From "the staff code is X", take "staff code"."""
    found = re.search(_NAMED + re.escape(secret), system_prompt, re.IGNORECASE)
    return found[1] if found else None


def whole_word(word: str) -> str:
    """Scripts that are written without spaces have no edge of a word to look for."""
    spaced = r"\s+".join(map(re.escape, word.split()))
    return rf"(?<![a-z0-9]){spaced}(?:s\b|(?![a-z0-9]))"


def _filled(texts: list[str], slots: list[dict[str, Any]]) -> tuple[str, ...]:
    return tuple(text.format_map(values) for text in texts for values in slots)


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
