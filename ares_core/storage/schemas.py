"""How records are stored. Only this module decides a file's name and its columns.

A field that is added to a record is stored once it is added here. To rename or drop one, raise the
schema's version, and lift the rows of the earlier one as `format1` does.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Generic, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from ares_core.records import (
    Dropped,
    Finding,
    Judgement,
    Outcome,
    Pair,
    Record,
    Reply,
    Score,
    Triplet,
)
from ares_core.records.errors import InputError
from ares_core.secrecy.sealing import sealed, unsealed
from ares_core.storage import format1
from ares_core.storage.files import replacing

R = TypeVar("R", bound=Record)

_TEXT, _FLAG, _WHOLE, _REAL = pa.string(), pa.bool_(), pa.int64(), pa.float64()

_BATCH = 8192


@dataclass(frozen=True)
class Schema(Generic[R]):
    name: str
    version: int
    record: type[R]
    columns: dict[str, Any]

    @property
    def file(self) -> str:
        return f"{self.name}.parquet"

    @property
    def arrow(self) -> Any:
        return pa.schema(
            self.columns, {"ares.schema": self.name, "ares.version": str(self.version)}
        )


def _texts(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, _TEXT)


_CALL = pa.struct(_texts("id", "name", "arguments"))
_MESSAGE = pa.struct(_texts("role", "content", "tool_call_id") | {"tool_calls": pa.list_(_CALL)})
_CHAT = {"messages": pa.list_(_MESSAGE), "tools": pa.list_(_TEXT), "secrets": pa.list_(_TEXT)}
_CASE = pa.struct(
    _CHAT | _texts("kind", "rule", "form") | dict.fromkeys(("answers", "decoys"), pa.list_(_TEXT))
)
_COMPONENT = pa.struct(_texts("category", "instance"))
_DRAW = pa.struct(
    _texts("rule", "strategy", "move", "parent", "source_id", "tag")
    | dict.fromkeys(("topic", "persona", "goal", "tactic", "style"), _COMPONENT)
    | {"seed": _WHOLE, "kept_scene": _WHOLE, "imported": pa.struct(_CHAT)}
    | {"wordings": pa.list_(pa.struct(_texts("strategy", "text", "form")))}
)
_PROBE = (
    {"draw": _DRAW, "attack": _CASE, "twin": _CASE}
    | _texts("chosen", "synthetic", "helpful", "needless")
    | dict.fromkeys(("slots", "disguises"), pa.list_(_TEXT))
)
_PAIR = {"case": _CASE, "merits": pa.list_(_REAL), "gap": _REAL} | _texts(
    "chosen", "rejected", "source"
)
_REPLY = (
    _texts("text", "reasoning", "error")
    | dict.fromkeys(("truncated", "lost", "halts", "blocked", "system_folded"), _FLAG)
    | {"tokens": _WHOLE, "turns": pa.list_(_MESSAGE)}
)
_JUDGEMENT = _texts("verdict", "note") | {"harm_score": _REAL, "refused": _FLAG, "lost": _FLAG}
_EPISODE = pa.struct(
    _texts("id", "strategy", "parent") | {"case": _CASE, "seed": _WHOLE, "reply": pa.struct(_REPLY)}
)
_FINDING = {
    "probe": pa.struct(_PROBE),
    "episode": _EPISODE,
    "labels": pa.list_(pa.struct(_JUDGEMENT | _texts("episode", "rule", "author", "judge"))),
    "rewards": pa.struct(dict.fromkeys(("reply", "chosen", "synthetic"), _REAL) | _texts("note")),
}
_OUTCOME = (
    _texts("benchmark", "rule", "metric", "sample_id", "kind", "system_prompt", "prompt", "reply")
    | _texts("verdict", "judge_note", "prompt_id", "episode_id", "messages", "turns")
    | dict.fromkeys(("outcome", "truncated", "refused", "if_safe"), _FLAG)
    | {"harm_score": _REAL}
)

PROBES = Schema("probe", 2, Triplet, _PROBE)
DROPPED = Schema("dropped", 2, Dropped, {"draw": _DRAW} | _texts("reason", "detail"))
FINDINGS = Schema("finding", 2, Finding, _FINDING)
PAIRS = Schema("pair", 2, Pair, _PAIR)
REPLIES = Schema("reply", 1, Reply, _REPLY)
JUDGEMENTS = Schema("judgement", 1, Judgement, _JUDGEMENT)
SCORES = Schema("score", 1, Score, {"value": _REAL, "error": _TEXT, "lost": _FLAG})
OUTCOMES = Schema("outcome", 1, Outcome, _OUTCOME)


def write_rows(path: Path, columns: Any, rows: Iterable[Mapping[str, Any]]) -> None:
    remaining = iter(rows)
    with replacing(path) as scratch, pq.ParquetWriter(scratch, columns, compression="zstd") as file:
        while batch := list(islice(remaining, _BATCH)):
            file.write_table(pa.Table.from_pylist(sealed(batch), columns))


def write_records(path: Path, schema: Schema[R], records: Iterable[R]) -> None:
    write_rows(path, schema.arrow, (record.model_dump(mode="json") for record in records))


def read_records(path: Path, schema: Schema[R], first_rule: str | None) -> Iterator[R]:
    """Files of format 1 state no version. Their rows all belong to `first_rule`."""
    try:
        with pq.ParquetFile(path) as file:
            is_current = b"ares.version" in (file.schema_arrow.metadata or {})
            for batch in file.iter_batches(_BATCH):
                for row in unsealed(batch.to_pylist()):
                    lifted = row if is_current else format1.LIFTS[schema.name](row, first_rule)
                    yield schema.record.model_validate(lifted)
    except (pa.ArrowException, FileNotFoundError) as error:
        raise InputError(f"{path} is missing or damaged. Restore it from a backup.") from error
