"""Mirror rounds into MLflow. The workspace stays the record of truth."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric as Point
from mlflow.entities import Param

from ares_core.storage.artifacts import Artifact
from ares_core.storage.rounds import Round, Status
from ares_core.storage.workspace import Workspace

CHAMPION = "champion"
_ROLES = ("policy", "reward")


def local_uri(workspace: Workspace) -> str:
    return f"sqlite:///{workspace.root / 'mlflow.db'}"


class Tracker:
    """Every method may be called again after a crash without logging anything twice."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._identity = workspace.identity()
        uri = os.environ.get("MLFLOW_TRACKING_URI") or local_uri(workspace)
        self._remote = uri.startswith("http")
        # Two processes that both create the database both fail.
        with FileLock(workspace.root / "mlflow.lock"):
            self._client = MlflowClient(uri, uri)
            self._experiment = self._find_experiment()

    def start(self, record: Round) -> str:
        runs = self._client.search_runs([self._experiment], f"tags.round = '{record.round}'")
        run = (
            runs[0]
            if runs
            else self._client.create_run(
                self._experiment,
                tags={"round": str(record.round), "kind": record.kind},
                run_name=f"{record.kind} {record.round}",
            )
        )
        run_id = str(run.info.run_id)
        self._client.update_run(run_id, status="RUNNING")
        params = [Param(k, v) for k, v in _flatten(record.config) if k not in run.data.params]
        self._client.log_batch(run_id, params=params)
        return run_id

    def log(self, run_id: str, points: Iterable[tuple[str, float, int]]) -> None:
        """Log (name, value, step) points, skipping the names that the run already has."""
        logged = self._client.get_run(run_id).data.metrics
        now = int(time.time() * 1000)
        fresh = [
            Point(name, value, now, step) for name, value, step in points if name not in logged
        ]
        self._client.log_batch(run_id, metrics=fresh)

    def finish(self, record: Round) -> None:
        if record.mlflow_run_id is None:
            return
        self._client.set_tag(record.mlflow_run_id, "status", record.status.value)
        self._client.set_tag(record.mlflow_run_id, "reason", record.reason or "")
        crashed = record.status is Status.CRASHED
        self._client.set_terminated(record.mlflow_run_id, "FAILED" if crashed else "FINISHED")

    def register(self, record: Round) -> None:
        """Add the models that a round trained, each with the version it came from."""
        parents = self._workspace.ledger.models(record.parent)
        for role in _ROLES:
            model = getattr(record.candidate, role)
            if model is None or self._version(role, model):
                continue
            name = self._name(role)
            if not self._client.search_registered_models(f"name = '{name}'"):
                self._client.create_registered_model(name)
            tags = {
                "round": record.round,
                "digest": model.digest,
                "path": f"{model.path}/model",
                "base_model": getattr(self._identity, role).model,
                "parent_version": self._version(role, getattr(parents, role)) or "original",
            }
            source = self._source(record, role, model)
            self._client.create_model_version(name, source, record.mlflow_run_id, tags)

    def knows(self, record: Round) -> bool:
        """Whether the round was tracked here, and not on another server."""
        wanted = f"attributes.run_id = '{record.mlflow_run_id}'"
        return bool(self._client.search_runs([self._experiment], wanted))

    def point_at_champion(self) -> None:
        ledger = self._workspace.ledger
        champion = ledger.models(ledger.lineage().champion)
        for role in _ROLES:
            name = self._name(role)
            if version := self._version(role, getattr(champion, role)):
                self._client.set_registered_model_alias(name, CHAMPION, version)
            elif self._client.search_registered_models(f"name = '{name}'"):
                self._client.delete_registered_model_alias(name, CHAMPION)

    def _source(self, record: Round, role: str, model: Artifact) -> str:
        folder = self._workspace.path(model) / "model"
        if not (self._remote and record.mlflow_run_id):
            return folder.as_uri()
        # A server registers only what is among a run's artifacts.
        self._client.log_artifacts(record.mlflow_run_id, str(folder), role)
        return f"{self._client.get_run(record.mlflow_run_id).info.artifact_uri}/{role}"

    def _version(self, role: str, model: Artifact | None) -> str | None:
        if model is None:
            return None
        wanted = f"name = '{self._name(role)}' AND tags.digest = '{model.digest}'"
        return next((str(v.version) for v in self._client.search_model_versions(wanted)), None)

    def _name(self, role: str) -> str:
        return f"{self._identity.name}-{role}"

    def _find_experiment(self) -> str:
        if found := self._client.get_experiment_by_name(self._identity.name):
            return str(found.experiment_id)
        location = None if self._remote else (self._workspace.root / "mlflow").as_uri()
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return str(self._client.create_experiment(self._identity.name, location, kind))


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value)
