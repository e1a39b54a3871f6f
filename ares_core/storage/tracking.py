"""Write to MLflow. Every step may be repeated after a crash without logging anything twice."""

import json
import logging
import os
import re
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ares_core.secrecy.masking import masked
from ares_core.storage.artifacts import Artifact
from ares_core.storage.rounds import Round
from ares_core.storage.rulebook import guard_stored_secrets
from ares_core.storage.workspace import Workspace
from ares_core.system import progress
from ares_core.system.environment import overridden
from ares_core.system.network import is_loopback, without_proxy

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run
    from mlflow.entities.model_registry import ModelVersion

Series = dict[str, dict[int, float]]
"""Values by metric name and step."""

CHAMPION = "champion"
WAIT_SECONDS = 5
_UPLOAD_WAIT_SECONDS = 300
_ROLES = ("policy", "reward")
_ONLY_A_MIRROR = (
    "ARES sets the alias `champion`, and moves it back if it is moved here. "
    "To change the champion, use `ares review`, `ares promote` or `ares rollback`."
)
_RUN_STATUS = {"running": "RUNNING", "cancelled": "KILLED"} | dict.fromkeys(
    ("crashed", "refused", "inconclusive"), "FAILED"
)
_RECEIPT = "ares.receipt"


def local_uri(workspace: Workspace) -> str:
    return f"sqlite:///{workspace.root / 'mlflow.db'}"


def tracking_uri(workspace: Workspace) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or local_uri(workspace)


def key(*parts: str) -> str:
    """Join the parts into a name that MLflow accepts for a metric or a param."""
    pieces = (piece for part in parts for piece in part.split("/") if piece.strip("."))
    return "/".join(re.sub(r"[^\w.\- :]|^\.\.", "_", piece) for piece in pieces)[-250:].lstrip("/")


class Tracker:
    def __init__(self, workspace: Workspace, client: "MlflowClient") -> None:
        guard_stored_secrets(workspace)
        self._workspace = workspace
        self._identity = workspace.identity()
        self._client = client
        self._remote = tracking_uri(workspace).startswith("http")
        self._experiment = self._find_experiment()

    @property
    def receipt(self) -> str | None:
        tags: dict[str, str] = self._experiment.tags
        return tags.get(_RECEIPT)

    def sign(self, receipt: str) -> None:
        self._client.set_experiment_tag(self._experiment.experiment_id, _RECEIPT, receipt)

    def ping(self) -> None:
        self._client.get_experiment(self._experiment.experiment_id)

    def run_of(self, record: Round) -> "Run":
        from mlflow.entities import ViewType

        experiment, number = self._experiment.experiment_id, record.round
        runs = self._client.search_runs([experiment], f"tags.round = '{number}'", ViewType.ALL)
        if not runs:
            tags = {"round": str(number), "kind": record.kind}
            return self._client.create_run(
                experiment, _millis(record.started_at), tags, record.name
            )
        run: Run = next((r for r in runs if r.info.run_id == record.mlflow_run_id), runs[0])
        if run.info.lifecycle_stage == "deleted":
            self._client.restore_run(run.info.run_id)
        return run

    def describe(self, run: "Run", record: Round) -> None:
        from mlflow.entities import Param, RunTag

        run_id = run.info.run_id
        settings = {key(k): masked(v) for k, v in _flatten(record.config)}
        tags = _outcome(record) | {"reason": masked(record.reason or "")}
        is_champion = record.round == self._workspace.ledger.lineage().champion
        outcome = "champion" if is_champion else record.decision or record.status.replace("_", " ")
        tags["mlflow.runName"] = f"{record.name}: {outcome}"
        self._client.log_batch(
            run_id,
            params=[Param(k, v) for k, v in settings.items() if k not in run.data.params],
            tags=[RunTag(k, v) for k, v in tags.items() if run.data.tags.get(k) != v],
            synchronous=True,
        )
        if (status := _RUN_STATUS.get(record.status, "FINISHED")) == run.info.status:
            return
        if status == "RUNNING":
            self._client.update_run(run_id, status)
        else:
            ended = _millis(record.finished_at) if record.finished_at else None
            self._client.set_terminated(run_id, status, ended)

    def log(self, run: "Run", series: Series) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        fresh = [
            Metric(name, value, now, step)
            for name, values in series.items()
            for step, value in self._unlogged(run, name, values)
        ]
        self._client.log_batch(run.info.run_id, metrics=fresh, synchronous=True)

    def register(self, run: "Run", record: Round) -> None:
        """Add the models that a round trained, each with the version it came from."""
        for role in _ROLES:
            if (model := getattr(record.candidate, role, None)) is None:
                continue
            if (version := self._version(role, model)) is None:
                if model.is_intact(self._workspace.root):
                    self._add_version(run.info.run_id, record, role, model)
            elif version.run_id == run.info.run_id:
                for tag in _outcome(record).items() - version.tags.items():
                    self._client.set_model_version_tag(version.name, version.version, *tag)

    def point_at_champion(self) -> None:
        ledger = self._workspace.ledger
        number = ledger.lineage().champion
        for role in _ROLES:
            name, model = self._name(role), getattr(ledger.models(number), role)
            if model and not self._version(role, model):
                self.register(self.run_of(ledger.get(number)), ledger.get(number))
            if version := self._version(role, model):
                self._client.set_registered_model_alias(name, CHAMPION, version.version)
            elif self._client.search_registered_models(f"name = '{name}'"):
                self._client.delete_registered_model_alias(name, CHAMPION)

    def _unlogged(self, run: "Run", name: str, values: dict[int, float]) -> list[tuple[int, float]]:
        """A curve may have been cut short, and a resumed round may have counted anew."""
        if name not in run.data.metrics:
            return list(values.items())
        if list(values.values()) == [run.data.metrics[name]]:
            return []
        history = self._client.get_metric_history(run.info.run_id, name)
        logged = {point.step: point.value for point in sorted(history, key=lambda p: p.timestamp)}
        return [(step, value) for step, value in values.items() if logged.get(step) != value]

    def _add_version(self, run_id: str, record: Round, role: str, model: Artifact) -> None:
        name = self._name(role)
        if not self._client.search_registered_models(f"name = '{name}'"):
            self._client.create_registered_model(name, description=_ONLY_A_MIRROR)
        tags = {
            "round": record.round,
            **_outcome(record),
            "digest": model.digest,
            "path": f"{model.path}/model",
            "base_model": getattr(getattr(self._identity, role), "model", ""),
            "parent_version": self._parent_version(record, role),
        }
        self._client.create_model_version(name, self._source(run_id, role, model), run_id, tags)

    def _parent_version(self, record: Round, role: str) -> str:
        if (parent := getattr(self._workspace.ledger.models(record.parent), role)) is None:
            return "original"
        version = self._version(role, parent)
        return str(version.version) if version else "unregistered"

    def _source(self, run_id: str, role: str, model: Artifact) -> str:
        folder = self._workspace.path(model) / "model"
        if not self._remote:
            return folder.as_uri()
        # A server registers only what is among a run's artifacts.
        with overridden({"MLFLOW_HTTP_REQUEST_TIMEOUT": str(_UPLOAD_WAIT_SECONDS)}):
            self._client.log_artifacts(run_id, str(folder), role)
        return f"{self._client.get_run(run_id).info.artifact_uri}/{role}"

    def _version(self, role: str, model: Artifact | None) -> "ModelVersion | None":
        if model is None:
            return None
        wanted = f"name = '{self._name(role)}' AND tags.digest = '{model.digest}'"
        return next(iter(self._client.search_model_versions(wanted)), None)

    def _name(self, role: str) -> str:
        return f"{self._identity.name}-{role}"

    def _find_experiment(self) -> "Experiment":
        name = self._identity.name
        if (found := self._client.get_experiment_by_name(name)) is None:
            location = None if self._remote else (self._workspace.root / "mlflow").as_uri()
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return self._client.get_experiment(self._client.create_experiment(name, location, kind))
        if found.lifecycle_stage == "deleted":
            # A deleted experiment keeps its name, so no other can take its place.
            self._client.restore_experiment(found.experiment_id)
            progress.note(f"The MLflow experiment {name} had been deleted, and is restored.")
        return found


@contextmanager
def tracking(workspace: Workspace) -> Iterator[Tracker]:
    from mlflow import MlflowClient

    uri = tracking_uri(workspace)
    with _impatient(uri):
        if uri == local_uri(workspace):
            _open_local(workspace)
        yield Tracker(workspace, MlflowClient(uri, uri))


@contextmanager
def _impatient(uri: str) -> Iterator[None]:
    """Left alone, MLflow retries for minutes and logs a traceback for each failure."""
    from mlflow.store.db import utils

    defaults = {
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
        "MLFLOW_HTTP_REQUEST_TIMEOUT": str(WAIT_SECONDS),
        "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
        "PGCONNECT_TIMEOUT": str(WAIT_SECONDS),
    }
    settings = {name: os.environ.get(name, value) for name, value in defaults.items()}
    if is_loopback(host := urlsplit(uri).hostname or ""):
        settings |= without_proxy(host)
    logger = logging.getLogger("mlflow")
    level, tries = logger.level, utils.MAX_RETRY_COUNT
    logger.setLevel(logging.CRITICAL)
    utils.MAX_RETRY_COUNT = 1
    try:
        with overridden(settings):
            yield
    finally:
        logger.setLevel(level)
        utils.MAX_RETRY_COUNT = tries


def _open_local(workspace: Workspace) -> None:
    from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as Registry
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore as Store

    uri, path = local_uri(workspace), workspace.root / "mlflow.db"
    # MLflow keeps its connections, and its belief that the tables exist, when a file is replaced.
    for engines in (Store._engine_map, Registry._engine_map):
        if uri in engines:
            engines[uri].dispose()
    if path.exists() and _is_half_made(path):
        path.unlink()
    if not path.exists():
        Store(uri, (workspace.root / "mlflow").as_uri())


def _is_half_made(path: Path) -> bool:
    """MLflow cannot resume its migrations. It adds a first experiment once they are done."""
    with closing(sqlite3.connect(path, timeout=WAIT_SECONDS)) as database:
        if not database.execute("PRAGMA table_info(experiments)").fetchall():
            return True
        return database.execute("SELECT 1 FROM experiments").fetchone() is None


def _outcome(record: Round) -> dict[str, str]:
    decision = {"decision": record.decision} if record.decision else {}
    return {"status": record.status.value, **decision}


def _millis(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value if isinstance(value, str) else json.dumps(value)
