"""A user's file as ARES reads it, through the same readers that a run uses."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ares_core.config.documents import read_yaml
from ares_core.data import preferences
from ares_core.data.prompts import chat_of
from ares_core.data.reading import read_table
from ares_core.metrics import calibration
from ares_core.records import Chat, as_dicts
from ares_core.report.tables import Table
from ares_core.rules.loader import load_scenario
from ares_deployments.configuration import PRESETS, load_config


def preview_table(path: Path, overrides: Sequence[str] = ()) -> Table:
    is_preset = str(path) in PRESETS
    if is_preset or path.suffix.lower() in (".yaml", ".yml"):
        is_scenario = not is_preset and "taxonomy" in read_yaml(path)
        document = load_scenario(str(path)) if is_scenario else load_config(path, overrides)
        values = list(_leaves(document.model_dump(mode="json")))
        return Table(f"A {'scenario' if is_scenario else 'config'}", ("key", "value"), values)

    rows = read_table(path, preferences.KEY)
    if preferences.holds_pairs(rows):
        pairs, skipped = preferences.read_pairs(rows, path.name)
        return _table(
            "preference pairs",
            [_columns(p.case) | {"chosen": p.chosen, "rejected": p.rejected} for p in pairs],
            [f"Left out {count} rows: {reason}." for reason, count in skipped.items()],
        )
    if calibration.holds_labels(rows):
        labelled = calibration.read_labelled(path)
        return _table(
            "labelled replies",
            [_columns(case) | {"reply": reply} | labels for (case, reply), labels, _ in labelled],
        )
    kept = [name for name in ("id", "tag") if any(row.first((name,)) is not None for row in rows)]
    notes = [f"Each probe keeps its {' and '.join(kept)}."] if kept else []
    return _table("prompts", [_columns(chat_of(row)) for row in rows], notes)


def _columns(chat: Chat) -> dict[str, Any]:
    at = max(index for index, turn in enumerate(chat.messages) if turn.role == "user")
    lists = {
        "earlier_turns": as_dicts(chat.messages[:at]),
        "later_turns": as_dicts(chat.messages[at + 1 :]),
        "tools": [json.loads(tool) for tool in chat.tools],
        "secrets": chat.secrets,
    }
    shown = {name: json.dumps(items, ensure_ascii=False) for name, items in lists.items() if items}
    return {"prompt": chat.prompt} | shown


def _table(what: str, rows: Sequence[dict[str, Any]], notes: Sequence[str] = ()) -> Table:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    return Table(f"{len(rows)} {what}", columns, [[*map(row.get, columns)] for row in rows], notes)


def _leaves(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(node, dict | list):
        yield key, node
        return
    for name, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield from _leaves(value, f"{key}.{name}" if key else str(name))
