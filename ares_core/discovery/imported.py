"""Prompts from a file, as draws for the mentor to complete."""

from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

from ares_core.data.duplicates import Seen
from ares_core.data.prompts import PROMPT, chat_of
from ares_core.data.reading import Row, read_table, stem_of
from ares_core.records import Component, Draw, Dropped, Finding
from ares_core.records.base import derive_seed, well_formed
from ares_core.rules.rule import Rule
from ares_core.rules.scene import imported_topic
from ares_core.system import progress

IMPORTED = "imported"
_SILENT = 1000


def import_draws(
    path: Path, rules: Sequence[Rule], evaluated: Iterable[str], seed: int
) -> tuple[list[Draw], list[Dropped]]:
    """Failures become training data, so a prompt that a model was measured on is left out."""
    chats, reserved = [(row, chat_of(row)) for row in read_table(path, PROMPT)], Seen(evaluated)
    if any(chat.secrets for _, chat in chats) and not any(r.judge.reads_secrets for r in rules):
        progress.note(f"{path} has secrets, which no rule's judge reads. List them as rules.")
    origin = Component(category=IMPORTED, instance=stem_of(path))
    draws, dropped = [], []
    total = len(chats) * len(rules)
    with progress.bar(
        "Compare with what was evaluated on", total, shown=total > _SILENT
    ) as advance:
        for index, ((row, chat), rule) in enumerate(product(chats, rules)):
            draw = Draw(
                rule=rule.id,
                topic=Component(category=IMPORTED, instance=imported_topic(rule)),
                persona=origin,
                goal=origin,
                tactic=origin,
                seed=derive_seed(seed, index),
                imported=chat,
                source_id=_own(row, "id"),
                tag=_own(row, "tag"),
            )
            if chat.prompt in reserved:
                dropped.append(Dropped(draw=draw, reason="evaluated", detail="it was evaluated on"))
            else:
                draws.append(draw)
            advance(1)
    return draws, dropped


def _own(row: Row, column: str) -> str | None:
    value = row.first((column,))
    return None if value is None else well_formed(str(value))


def trainable(
    findings: Iterable[Finding], rules: Sequence[Rule], evaluated: Iterable[str]
) -> list[Finding]:
    """Since an audit, its file may have been evaluated on, or its rule given up."""
    reserved, known = Seen(evaluated), {rule.id for rule in rules}
    return [
        finding
        for finding in findings
        if finding.probe.draw.rule in known
        and not (finding.probe.draw.imported and finding.probe.attack.prompt in reserved)
    ]
