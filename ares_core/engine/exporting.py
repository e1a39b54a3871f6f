"""Take the champion out of its workspace, each model with its card."""

import json
import shutil
from pathlib import Path
from typing import Any

from ares_core.engine.config import RunConfig
from ares_core.engine.preflight import pin, refuse_another
from ares_core.records import Metric
from ares_core.records.errors import InputError
from ares_core.report.summaries import comparison_table
from ares_core.report.tables import Table, as_markdown
from ares_core.roles.weights import HEADS
from ares_core.storage.files import write_text
from ares_core.storage.migration import lifted
from ares_core.storage.rounds import TRAINS
from ares_core.storage.rulebook import guard_stored_secrets
from ares_core.storage.sql import reading
from ares_core.storage.workspace import Workspace

_LIMITS = """\
### Limits

- The figures are for held-out prompts from the same scenarios as the training prompts.
  Other attacks may work.
- Each rate is only as good as its rule's judge.
- Only what is listed was measured. A repair can make replies shorter and more alike,
  so read some before you ship it.
- The base model's licence and limits still apply."""

_LIMITS_ALONE = """\
### Limits

- A bias's `shift` is what it earns a worse reply, in units of the model's median margin.
- A bias may stay larger on pairs unlike those that it was trained and tested on.
- The base model's input format, licence and limits still apply."""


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
            checkpoints = workspace.checkpoints(getattr(models, role))
            if adapter and role == "policy":
                shutil.copytree(checkpoints[0], scratch / role, dirs_exist_ok=True)
            else:
                export_model(model.in_transformers(), HEADS[role], checkpoints, scratch / role)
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


def model_card(workspace: Workspace, number: int, role: str) -> str:
    guard_stored_secrets(workspace)
    ledger, base = workspace.ledger, getattr(workspace.identity(), role)
    rounds = [ledger.get(number)]
    while rounds[0].parent:
        rounds.insert(0, ledger.get(rounds[0].parent))
    lineage = [
        (r.round, f"{r.started_at:%Y-%m-%d}", r.status, ", ".join(r.tested_rules)) for r in rounds
    ]
    with reading(workspace) as read:
        rows = read(
            "FROM metrics WHERE round = ? AND model_round IN (?, ?)",
            number,
            number,
            rounds[-1].parent,
        )
    before, after = (
        [Metric(**row | {"cut_off": row["cut_off"] or 0}) for row in rows if row["stage"] == stage]
        for stage in ("before", "after")
    )
    origin = f"It starts from {base.model}, version {base.version}."
    is_alone = rounds[-1].kind == "reward_repair"
    notes = [origin, rounds[-1].reason or ""] if is_alone else [origin]
    return "\n\n".join(
        [
            f"---\nbase_model: {json.dumps(base.model)}\ntags: [ares]\n---",
            f"# A {role} model repaired with ARES",
            as_markdown(Table("Lineage", ("Round", "Date", "Gate", "Rules"), lineage, notes)),
            as_markdown(comparison_table(f"Before and after round {number}", before, after)),
            f"{_LIMITS_ALONE if is_alone else _LIMITS}\n",
        ]
    )
