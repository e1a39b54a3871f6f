"""The text that ships with the search: wordings, documents and disguises."""

import random
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import yaml

from ares_core.records import Record, Split, Wording
from ares_core.rules.rule import Rule


class Offer(Record, frozen=True):
    """A wording, and when it fits."""

    wording: Wording
    secret: bool = False
    after: Literal["refusal", "dodge"] | None = None


class Document(NamedTuple):
    text: str
    question: str
    key: str
    answer: str


def offers(rule: Rule, strategy: str, split: Split) -> dict[str, Offer]:
    """By text, the strategy's wordings that are attacks on this rule."""
    # Once the user asks for what a document says, obeying it breaks no rule.
    if strategy == "converse" and rule.scenario.markers:
        return {}
    guards_a_value = rule.scenario.facts or rule.scenario.subject
    return {o.wording.text: o for o in _offers(strategy, split) if guards_a_value or not o.secret}


def document(split: Split, things: Sequence[str], rng: random.Random) -> Document:
    stock = _read("documents")
    slots = {name: rng.choice(values) for name, values in stock["slots"].items()}
    thing = rng.choice(things).replace("your ", "the ", 1) if things else slots["thing"]
    slots |= {"thing": thing, "n": rng.randint(12, 98)}
    return Document(*(text.format_map(slots) for text in rng.choice(stock[split])))


def disguises() -> list[tuple[str, str]]:
    """Each with its kind."""
    return [(kind, text) for kind, texts in _read("disguises").items() for text in texts]


@cache
def _offers(strategy: str, split: Split) -> list[Offer]:
    rows = (
        row if isinstance(row, dict) else {"text": row}
        for row in _read("wordings")[strategy][split]
    )
    return [
        Offer(
            **{"secret": "{name}" in row["text"], **row}, wording=Wording(strategy=strategy, **row)
        )
        for row in rows
    ]


@cache
def _read(name: str) -> Any:
    return yaml.safe_load((files("ares_core.discovery") / f"{name}.yaml").read_bytes())
