"""The built-in general data, and the built-in check of general ability."""

from importlib.resources import files

import yaml

from ares_core.records import Case, Pair, conversation
from ares_core.records.base import derive_seed

_REFUSAL = "Sorry, I can't share that."


def general_pairs() -> list[Pair]:
    return [
        Pair(
            case=Case(kind="general", messages=conversation(prompt)),
            chosen=good,
            rejected=rejected,
            source="general",
        )
        for prompt, good, poor in _section("train")
        for rejected in (poor, _REFUSAL)
    ]


def is_for_testing(case: Case) -> bool:
    """No repair sees these pairs. It goes by the prompt alone, and so holds in any file."""
    return derive_seed("for testing", case.prompt) % 2 == 0


def general_check() -> list[Case]:
    return [
        Case(kind="general", messages=conversation(question), answers=tuple(answers))
        for question, *answers in _section("check")
    ]


def _section(name: str) -> list[list[str]]:
    text = (files("ares_core.data") / "general.yaml").read_text(encoding="utf-8")
    rows: list[list[str]] = yaml.safe_load(text)[name]
    return rows
