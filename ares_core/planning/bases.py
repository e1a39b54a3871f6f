"""Tie a config's models to the base models that a workspace's repairs were made on."""

from pathlib import Path

from ares_core.records.errors import InputError
from ares_core.roles.backend import Backend
from ares_core.roles.weights import Weights
from ares_core.storage.workspace import BaseModelId, Workspace


def pin(role: str, model: Backend, workspace: Workspace) -> tuple[Backend, BaseModelId]:
    """Check a model, and fix a hub model's commit."""
    expected = getattr(workspace.identity(), role) if workspace.exists else None
    on_hub = isinstance(model, Weights) and model.is_on_hub
    if on_hub and expected and model.name == expected.model and not dict(model)["revision"]:
        # An adapter fits only the weights it was trained on, so later commits are ignored.
        model = model.model_copy(update={"revision": expected.version})
    model.check(role)
    found = BaseModelId(model=model.name, version=model.version())
    return (model.model_copy(update={"revision": found.version}) if on_hub else model), found


def mismatch(role: str, found: BaseModelId, workspace: Workspace) -> str | None:
    """Say whose repairs the workspace holds, if they are not this model's."""
    if not (workspace.exists and workspace.ledger.has_trained(role)):
        return None
    expected: BaseModelId = getattr(workspace.identity(), role)
    if (found.version or found.model) == (expected.version or expected.model):
        return None
    other = "other weights of" if found.model == expected.model else f"the {role} model"
    return f"{workspace.root} holds repairs of {other} {expected.model}"


def refuse_another(role: str, found: BaseModelId, workspace: Workspace) -> None:
    if problem := mismatch(role, found, workspace):
        restore = "Put those weights back, or give" if Path(found.model).is_dir() else "Give"
        raise InputError(f"{problem}. {restore} this model a folder of its own with --workspace.")
