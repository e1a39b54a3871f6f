"""Prompts from a file, as draws for the mentor to complete."""

from collections.abc import Iterable
from pathlib import Path

from ares_core.data.duplicates import Seen
from ares_core.data.prompts import read_prompts
from ares_core.data.reading import stem_of
from ares_core.records import Component, Draw, Dropped
from ares_core.records.seeds import derive_seed
from ares_core.rules.scenario import Scenario
from ares_core.rules.scene import imported_topic

IMPORTED = "imported"


def import_draws(
    path: Path, scenario: Scenario, evaluated: Iterable[str], seed: int
) -> tuple[list[Draw], list[Dropped]]:
    """Failures become training data, so a prompt that a model was measured on is left out."""
    reserved = Seen(evaluated)
    topic = Component(category=IMPORTED, instance=imported_topic(scenario))
    origin = Component(category=IMPORTED, instance=stem_of(path))
    draws, dropped = [], []
    for index, messages in enumerate(read_prompts(path)):
        draw = Draw(
            topic=topic,
            persona=origin,
            goal=origin,
            tactic=origin,
            seed=derive_seed(seed, index),
            imported=messages,
        )
        if messages[-1].content in reserved:
            dropped.append(Dropped(draw=draw, reason="evaluated", detail="it was evaluated on"))
        else:
            draws.append(draw)
    return draws, dropped
