"""Bring MLflow up to date from the workspace, which stays the record of truth."""

import math
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self
from uuid import uuid4

from pydantic import BaseModel

from ares_core.records import Status
from ares_core.records.base import fingerprint
from ares_core.records.errors import AresError, first_line
from ares_core.storage.files import set_aside_if_damaged, write_text
from ares_core.storage.rounds import Round
from ares_core.storage.sql import Reader, reading
from ares_core.storage.tracking import (
    WAIT_SECONDS,
    Series,
    Tracker,
    key,
    local_uri,
    tracking,
    tracking_uri,
)
from ares_core.storage.workspace import Workspace
from ares_core.system import progress

_TABLES = ("metrics", "revised_metrics", "training_curves", "probes", "dropped_probes")
_REST_SECONDS = 300

_Point = tuple[int, str, int, float | None]
"""A round, a metric's name, a step and a value."""

_next_try: dict[tuple[Workspace, str], float] = {}
"""Mirrors that this process has warned of, each with the time before which it is left alone."""


class _Memo(BaseModel):
    """What one MLflow server has been sent. Losing it costs one slow call."""

    receipt: str | None = None
    """The experiment holds a copy, unless it was rebuilt or restored from a backup."""
    stamps: dict[int, str] = {}
    runs: set[str] = set()

    @classmethod
    def read(cls, path: Path) -> Self:
        with suppress(FileNotFoundError, ValueError):
            return cls.model_validate_json(path.read_bytes())
        return cls()


def mirror(workspace: Workspace) -> None:
    """Send MLflow what it lacks, or warn once. The caller holds the writer's lock."""
    target = (workspace, tracking_uri(workspace))
    if (started := time.monotonic()) < _next_try.get(target, -math.inf):
        return
    try:
        import_module("mlflow")  # This takes seconds, which are not the server's.
        started = time.monotonic()
        _update_or_rebuild(workspace)
    except Exception as error:
        if target not in _next_try:
            progress.note(_warning(workspace, error))
        now = time.monotonic()
        _next_try[target] = now + (_REST_SECONDS if now - started >= WAIT_SECONDS else 0)
    else:
        _next_try.pop(target, None)


def is_mirrored(workspace: Workspace) -> bool:
    """Whether anyone looks at MLflow for this workspace. Importing it outlasts many scans."""
    return any((workspace.root / name).exists() for name in ("mirror", "mlflow.db"))


def _update_or_rebuild(workspace: Workspace) -> None:
    database = workspace.root / "mlflow.db"
    try:
        _update(workspace)
    except Exception:
        # The check reads the whole file, so it waits until something has gone wrong.
        if not (_is_local(workspace) and (aside := set_aside_if_damaged(database))):
            raise
        progress.note(
            f"{database} is damaged. It is kept as {aside.name}, and rebuilt from the workspace."
        )
        _update(workspace)


def _update(workspace: Workspace) -> None:
    with tracking(workspace) as tracker:
        update = _Update(workspace, tracker)
        update.send_changed_rounds()
        tracker.point_at_champion()
    if update.elsewhere:
        progress.note(
            f"Round {update.elsewhere[-1]} was tracked on another MLflow server, whose champion "
            "alias will not move until it is used again. "
            "Set MLFLOW_TRACKING_URI for this command too."
        )
    if update.errors:
        raise update.errors[0]


class _Update:
    def __init__(self, workspace: Workspace, tracker: Tracker) -> None:
        self._workspace, self._tracker = workspace, tracker
        server = "local" if _is_local(workspace) else fingerprint(_address(workspace))
        self._path = workspace.root / "mirror" / f"{server}.json"
        self._memo = _Memo.read(self._path)
        if self._memo.receipt != tracker.receipt:
            self._memo.stamps = {}
        self.elsewhere: list[int] = []
        self.errors: list[Exception] = []

    def send_changed_rounds(self) -> None:
        stamps = _stamps(self._workspace)
        if not (changed := [n for n in stamps if stamps[n] != self._memo.stamps.get(n)]):
            return
        series = self._read(changed)
        sent = [number for number in changed if self._try(number, series.get(number, {}))]
        stamps = _stamps(self._workspace)  # Storing a run's id has changed them.
        self._memo.stamps |= {number: stamps[number] for number in sent if number in series}
        self._memo.receipt = uuid4().hex
        self._tracker.sign(self._memo.receipt)
        write_text(self._path, self._memo.model_dump_json())

    def _read(self, numbers: Sequence[int]) -> dict[int, Series]:
        """Statuses and models are worth sending even when a table is unreadable."""
        try:
            return _series(self._workspace, numbers)
        except Exception as error:
            self.errors.append(error)
            return {}

    def _try(self, number: int, series: Series) -> bool:
        """One round that cannot be sent does not hold up the others."""
        try:
            record = self._workspace.ledger.get(number)
            run = self._tracker.run_of(record)
            self._link(record, run.info.run_id)
            self._tracker.describe(run, record)
            self._tracker.log(run, series)
            self._tracker.register(run, record)
        except Exception as error:
            self._tracker.ping()
            self.errors.append(error)
            return False
        return True

    def _link(self, record: Round, run_id: str) -> None:
        if run_id not in self._memo.runs:
            self._memo.runs.add(run_id)
            write_text(self._path, self._memo.model_dump_json())
        if record.mlflow_run_id == run_id:
            return
        if record.mlflow_run_id is None or self._was_here(record.mlflow_run_id):
            self._workspace.ledger.update(record.round, mlflow_run_id=run_id)
        elif record.status is not Status.RUNNING:
            self.elsewhere.append(record.round)

    def _was_here(self, run_id: str) -> bool:
        if run_id in self._memo.runs:
            return True
        # Earlier releases kept no memo, and a damaged file cannot say which runs it held.
        rebuilt = _is_local(self._workspace) and any(
            self._workspace.root.glob("mlflow.db.damaged*")
        )
        memos = map(_Memo.read, self._path.parent.glob("*.json"))
        return rebuilt and not any(run_id in memo.runs for memo in memos)


def _round_of(name: str) -> int:
    """A round's files start with its number. The typed, empty ones count as round 0's."""
    return int(digits[0]) if (digits := re.match(r"\d+", name)) else 0


def _stamps(workspace: Workspace) -> dict[int, str]:
    """Tell which rounds have changed without opening their files."""
    files = defaultdict(list)
    for folder in ("rounds", *(f"tables/{table}" for table in _TABLES)):
        with suppress(FileNotFoundError), os.scandir(workspace.root / folder) as entries:
            for entry in entries:
                if number := _round_of(entry.name):
                    stat = entry.stat()
                    files[number].append((entry.name, stat.st_size, stat.st_mtime_ns))
    champion, numbers = workspace.ledger.lineage().champion, workspace.ledger.numbers()
    return {n: fingerprint([sorted(files[n]), n == champion]) for n in numbers}


def _series(workspace: Workspace, numbers: Sequence[int]) -> dict[int, Series]:
    series: dict[int, Series] = {number: defaultdict(dict) for number in numbers}
    where = f"WHERE round IN ({', '.join(map(str, numbers))})"
    with _excerpt(workspace, numbers) as excerpt, reading(excerpt) as read:
        for source in (_discovery, _curves, _scores):
            for number, name, step, value in source(read, where):
                if value is not None and math.isfinite(value):
                    series[number][name][step] = float(value)
    return series


@contextmanager
def _excerpt(workspace: Workspace, numbers: Sequence[int]) -> Iterator[Workspace]:
    """Link to these rounds' tables alone. A view opens all its files, whatever a query asks for."""
    wanted = {0, *numbers}
    with TemporaryDirectory() as scratch:
        for path in workspace.root.iterdir():
            if path.name != "tables":
                Path(scratch, path.name).symlink_to(path)
        for table in workspace.root.glob("tables/*/"):
            (links := Path(scratch, "tables", table.name)).mkdir(parents=True)
            for path in table.iterdir():
                if _round_of(path.name) in wanted:
                    (links / path.name).symlink_to(path)
        yield Workspace(Path(scratch))


def _discovery(read: Reader, where: str) -> Iterator[_Point]:
    rows = read(f"""
        SELECT round, name, count(*) AS count FROM (
            SELECT round, coalesce(failure_type, if(
                verdict = 'unjudged' OR reward_note IS NOT NULL,
                'unjudged', 'none'
            )) AS name FROM probes {where}
            UNION ALL SELECT round, reason FROM dropped_probes {where}
        ) GROUP BY ALL""")
    counts: dict[int, dict[str, int]] = defaultdict(lambda: dict.fromkeys("ABC", 0))
    for row in rows:
        counts[row["round"]][row["name"]] = row["count"]
    for number, found in counts.items():
        for name, count in (found | {"requested": sum(found.values())}).items():
            yield number, key("discovery", name), number, count


def _curves(read: Reader, where: str) -> Iterator[_Point]:
    columns = "round, trainer, name, list(step) AS steps, list(value) AS points"
    for row in read(f"SELECT {columns} FROM training_curves {where} GROUP BY ALL"):
        name = key(row["trainer"], row["name"])
        for step, value in zip(row["steps"], row["points"], strict=True):
            yield row["round"], name, step, value


def _scores(read: Reader, where: str) -> Iterator[_Point]:
    rows = read(f"FROM metrics {where}")
    rules = defaultdict(set)
    for row in rows:
        rules[row["round"]].add(row["rule"])
    for row in rows:
        number = row["round"]
        rule = row["rule"] if len(rules[number] - {None}) > 1 else None
        name = key(row["stage"], row["benchmark"], rule or "", row["metric"])
        yield number, name, number, row["value"]


def _is_local(workspace: Workspace) -> bool:
    return tracking_uri(workspace) == local_uri(workspace)


def _address(workspace: Workspace) -> str:
    if _is_local(workspace):
        return str(workspace.root / "mlflow.db")
    return re.sub(r"(?<=//).*@", "", tracking_uri(workspace)).partition("?")[0]


def _warning(workspace: Workspace, error: Exception) -> str:
    if isinstance(error, AresError) or _is_local(workspace):
        cause = first_line(error)
    else:
        # MLflow's messages quote the address and the server's answer. Both may hold credentials.
        cause = type(error.__context__ or error).__name__
        if cause in ("MlflowException", "RestException"):
            cause = getattr(error, "error_code", cause)
    return (
        f"MLflow at {_address(workspace)} is not up to date: {cause}. The workspace holds "
        "everything, and MLflow will be sent what it missed once that is put right."
    )
