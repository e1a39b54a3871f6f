"""The model card of an exported champion. It quotes no prompt and no reply, and so no secret."""

import json

from ares_core.records import Metric
from ares_core.report.summaries import comparison_table
from ares_core.report.tables import Table, as_markdown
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


def model_card(workspace: Workspace, number: int, role: str) -> str:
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
