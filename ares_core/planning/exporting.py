"""Take the champion out of its workspace."""

import shutil
from pathlib import Path
from typing import Any

from ares_core.planning.bases import pin, refuse_another
from ares_core.planning.config import RunConfig
from ares_core.planning.stored import lifted
from ares_core.records.errors import InputError
from ares_core.report.card import model_card
from ares_core.roles.weights import HEADS
from ares_core.storage.files import write_text
from ares_core.storage.rounds import TRAINS
from ares_core.storage.workspace import Workspace


def export_champion(workspace: Workspace, folder: Path, *, adapter: bool) -> int:
    workspace.identity()
    number = workspace.ledger.lineage().champion
    if not number:
        raise InputError(
            "The champion is the original pair, so there is no repair to export. "
            "Run `ares run` or `ares repair-reward` first, or promote a round."
        )
    configs = _configs(workspace, number)
    for role, model in configs.items():
        if (folder / role).exists():
            raise InputError(f"{folder / role} exists already. Remove it, or name another folder.")
        refuse_another(role, pin(role, model, workspace)[1], workspace)
    models, scratch = workspace.ledger.models(number), folder / ".partial"
    is_one = models.policy and models.policy.is_adapter and models.policy.base is None
    if adapter and (not is_one or getattr(configs["policy"], "is_adapter", False)):
        raise InputError(
            f"Round {number}'s policy is not its base model plus one adapter: it was not trained, "
            "not with LoRA alone, or on top of another adapter. Export it without --adapter."
        )
    from ares_core.roles.local.export import export_model

    try:
        scratch.mkdir(parents=True, exist_ok=True)
        for role, model in configs.items():
            repairs = workspace.repairs(getattr(models, role))
            if adapter and role == "policy":
                shutil.copytree(repairs[0], scratch / role, dirs_exist_ok=True)
            else:
                export_model(model.in_transformers(), HEADS[role], repairs, scratch / role)
            write_text(scratch / role / "README.md", model_card(workspace, number, role))
        for role in configs:
            (scratch / role).rename(folder / role)
    except (NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Name another.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return number


def _configs(workspace: Workspace, number: int) -> dict[str, Any]:
    """Each role's, from the last round that could train it. A role that none could is left out."""
    found: dict[str, Any] = {}
    while number:
        record = workspace.ledger.get(number)
        for role in set(TRAINS[record.kind]) - set(found):
            found[role] = getattr(RunConfig.model_validate(lifted(record.config)), role)
        number = record.parent
    return found
