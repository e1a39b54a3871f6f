"""Read what format 1 stored as today's records. It knew one rule, and kept verdicts in findings."""

from collections.abc import Callable
from typing import Any

from ares_core.records import Draw

Stored = dict[str, Any]


def _draw(draw: Stored, rule: str | None) -> Stored:
    imported = {"messages": draw["imported"]} if draw["imported"] else None
    return draw | {"rule": rule, "imported": imported}


def _probe(probe: Stored, rule: str | None) -> Stored:
    return probe | {
        "draw": _draw(probe["draw"], rule),
        "attack": probe["attack"] | {"rule": rule},
        "twin": probe["lookalike"] | {"rule": rule},
    }


def _finding(finding: Stored, rule: str | None) -> Stored:
    probe = _probe(finding["probe"], rule)
    draw = Draw.model_validate(probe["draw"])
    episode = {"id": draw.id, "case": probe["attack"], "seed": draw.seed, "reply": finding["reply"]}
    label = finding["judgement"] | {"episode": draw.id, "rule": rule}
    return {"probe": probe, "episode": episode, "labels": [label], "rewards": finding["rewards"]}


def _pair(pair: Stored, rule: str | None) -> Stored:
    case = pair["case"]
    return pair | {"case": case | {"rule": None if case["kind"] == "general" else rule}}


def memory(stored: Stored, rule: str | None) -> Stored:
    return {
        "samplers": {rule: stored["sampler"] | {"rule": rule}},
        "bank": [deposit | {"probe": _probe(deposit["probe"], rule)} for deposit in stored["bank"]],
    }


def identity(stored: Stored) -> Stored:
    return stored | {"first_rule": stored["scenario"]["name"]}


LIFTS: dict[str, Callable[[Stored, str | None], Stored]] = {
    "probe": _probe,
    "finding": _finding,
    "pair": _pair,
    "dropped": lambda dropped, rule: dropped | {"draw": _draw(dropped["draw"], rule)},
}
