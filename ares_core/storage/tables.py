"""The tables behind the views. A release may add columns at a table's end, and change none."""

from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import pyarrow as pa

from ares_core.storage.files import write_text
from ares_core.storage.schemas import write_rows
from ares_core.storage.workspace import Workspace

_TYPES = {
    "VARCHAR": pa.string(),
    "VARCHAR[]": pa.list_(pa.string()),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "TIMESTAMP": pa.timestamp("us"),
}


def _columns(listing: str) -> dict[str, str]:
    """A column without a type holds text."""
    named = (column.partition(":") for column in f"round:BIGINT {listing}".split())
    return {name: kind or "VARCHAR" for name, _, kind in named}


_DRAW = """probe_id topic topic_category persona persona_category goal goal_category
    tactic tactic_category"""
_VERDICT = "verdict harm_score:DOUBLE refused:BOOLEAN judge_note"
_STAGE = "stage model_round:BIGINT benchmark"
_LABEL = f"stage episode_id rule {_VERDICT} author judge labelled_at:TIMESTAMP"
_METRIC = f"""{_STAGE} metric value:DOUBLE ci_low:DOUBLE ci_high:DOUBLE n:BIGINT unjudged:BIGINT
    rule cut_off:BIGINT"""
_FINDING = """rule finding_id summary probes:BIGINT probe_id reproduces:DOUBLE owasp:VARCHAR[]
    prompt reply episodes:VARCHAR[]"""

TABLES = {
    "probes": _columns(f"""{_DRAW} system_prompt prompt reply reasoning truncated:BOOLEAN
        system_folded:BOOLEAN chosen synthetic {_VERDICT} reward_reply:DOUBLE reward_chosen:DOUBLE
        reward_synthetic:DOUBLE rule strategy parent_id messages reward_note id tag
        style style_category move family disguises secrets also_broke:VARCHAR[]
        blocked:BOOLEAN tool_calls turns"""),
    "findings": _columns(_FINDING),
    "prompts": _columns("old_prompt new_prompt"),
    "dropped_probes": _columns(f"{_DRAW} reason detail rule strategy"),
    "labels": _columns(_LABEL),
    "later_labels": _columns(_LABEL),
    "withdrawals": _columns("episode_id withdrawn_at:TIMESTAMP labelled_at:TIMESTAMP"),
    "sampler_weights": _columns("wave:BIGINT dimension category instance weight:DOUBLE rule"),
    "eval_samples": _columns(f"""{_STAGE} sample_id kind metric outcome:BOOLEAN system_prompt
        prompt reply truncated:BOOLEAN {_VERDICT} rule prompt_id episode_id if_safe:BOOLEAN messages
        turns"""),
    "metrics": _columns(_METRIC),
    "revised_findings": _columns(_FINDING),
    "revised_samples": _columns("stage benchmark rule metric sample_id outcome:BOOLEAN verdict"),
    "revised_metrics": _columns(_METRIC),
    "training_curves": _columns("step:BIGINT name value:DOUBLE trainer"),
    "bank": _columns("probe_id first_round:BIGINT status failure_type prompt reply rule"),
    "retries": _columns(f"""probe_id rule reply truncated:BOOLEAN {_VERDICT} reward_reply:DOUBLE
        reward_chosen:DOUBLE reward_synthetic:DOUBLE"""),
    "archive": _columns("""rule strategy style_category probe_id first_round:BIGINT fitness:DOUBLE
        broke:BOOLEAN system_prompt prompt"""),
    "reward_scores": _columns("subset item:BIGINT variant prompt reply score:DOUBLE note"),
    "phases": _columns(
        "phase started_at:TIMESTAMP seconds:DOUBLE tokens:BIGINT peak_memory:BIGINT"
    ),
    "data_intake": _columns("data fate count:BIGINT"),
}
_MANY_PARTS = ("eval_samples", "metrics", "labels", "phases")
"""A reader that sets the variable `ares_rounds` to a `pattern_of` some opens no others' files."""


def pattern_of(numbers: Iterable[int]) -> str:
    """A glob for the names of those rounds' parts, and of the part that every table has."""
    names = (f"{number:05}" for number in (0, *numbers))
    return "".join(f"[{''.join(digits)}]" for digits in zip(*names, strict=False))


def part_path(workspace: Workspace, table: str, number: int, part: str = "all") -> Path:
    return workspace.root / "tables" / table / f"{number:05}-{part}.parquet"


def publish(
    workspace: Workspace,
    table: str,
    number: int,
    rows: Iterable[Mapping[str, Any]],
    part: str = "all",
) -> None:
    """A part has one name, so publishing it again after a crash never doubles its rows."""
    numbered = ({"round": number, **row} for row in rows)
    write_rows(part_path(workspace, table, number, part), _arrow(table), numbered)


def lay_out(workspace: Workspace) -> None:
    """Give each table a file without rows, because DuckDB fails on a glob that matches nothing."""
    for table in TABLES:
        if not (empty := _empty_part(workspace, table)).exists():
            write_rows(empty, _arrow(table), [])
    write_text(workspace.root / "views.sql", views(workspace, "."))


def views(workspace: Workspace, root: str) -> str:
    """The script that defines the views, with `root` standing for the workspace's folder."""
    first_rule = workspace.identity().first_rule
    script = (files("ares_core.storage") / "views.sql").read_text(encoding="utf-8")
    return "\n".join(
        [
            "-- An ARES workspace's views. From inside that folder: duckdb -init views.sql\n",
            *(_source(workspace, table, root) for table in TABLES),
            f"CREATE OR REPLACE MACRO ares_first_rule() AS {_literal(first_rule)}::VARCHAR;\n",
            script.replace("'./", _literal(f"{root}/").removesuffix("'")),
        ]
    )


def _source(workspace: Workspace, table: str, root: str) -> str:
    """Files of an earlier format lack some columns, and its workspaces some tables."""
    typed = ", ".join(f'NULL::{kind} AS "{name}"' for name, kind in TABLES[table].items())
    source = f"SELECT {typed} WHERE false"
    if any(_empty_part(workspace, table).parent.glob("*.parquet")):
        start = "coalesce(getvariable('ares_rounds'), '')" if table in _MANY_PARTS else "''"
        parts = f"{_literal(f'{root}/tables/{table}/')} || {start} || '*.parquet'"
        options = "union_by_name = true, hive_partitioning = false"
        source += f"\nUNION ALL BY NAME FROM read_parquet({parts}, {options})"
    names = ", ".join(f'"{name}"' for name in TABLES[table])
    return f"CREATE OR REPLACE MACRO ares_{table}() AS TABLE SELECT {names} FROM (\n{source});\n"


def _literal(text: str | None) -> str:
    return "NULL" if text is None else "'" + text.replace("'", "''") + "'"


def _empty_part(workspace: Workspace, table: str) -> Path:
    return workspace.root / "tables" / table / "00000.parquet"


def _arrow(table: str) -> Any:
    return pa.schema({name: _TYPES[kind] for name, kind in TABLES[table].items()})
