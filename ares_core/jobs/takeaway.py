"""A workspace's findings as training data, in TRL's conversational layouts."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ares_core.data.duplicates import Seen
from ares_core.discovery.tally import synthetic_won
from ares_core.metrics.outcomes import HELPFUL_RATE, SCAN
from ares_core.recipes.decoys import Decoys
from ares_core.recipes.ranking import REFUSALS
from ares_core.records import Episode, Finding, Message, Pair, Triplet, as_dicts
from ares_core.records.base import rng_for
from ares_core.records.errors import InputError
from ares_core.report.tables import Table, as_markdown
from ares_core.roles.messages import calls_in
from ares_core.scanning.harmless import answered_twins
from ares_core.secrecy.masking import guard, guarded
from ares_core.storage.files import write_text
from ares_core.storage.labels import with_later_labels
from ares_core.storage.reserve import every_reserved
from ares_core.storage.rulebook import guard_stored_secrets, versions
from ares_core.storage.schemas import FINDINGS
from ares_core.storage.sql import reading
from ares_core.storage.workspace import Workspace

_FILES = ("pairs.jsonl", "chats.jsonl", "README.md")
_ROWS_PER_DECOY = 4
_HARMLESS = "a harmless request"
_CARD = """\
---
tags: [ares]
configs:
  - {{config_name: pairs, data_files: pairs.jsonl}}
  - {{config_name: chats, data_files: chats.jsonl}}
---

# Findings of ARES, as training data

`pairs.jsonl` has `prompt`, `chosen` and `rejected`, for TRL's `DPOTrainer` and `RewardTrainer`.
`chats.jsonl` has the same prompts with their chosen replies as `messages`, for its `SFTTrainer`.

{counts}

### How it was made

- The rounds are {rounds}. A judge gave each verdict, unless a person corrected it.
- Each secret is replaced by invented values. A row that held one in disguise is left out.
- So is any prompt that a model was evaluated on, or that is held out.

### Limits

- Most chosen replies to attacks are written from a few templates. Trained on them alone, a model
  learns their wording and refuses more, so mix in ordinary data, and check it with `ares gate`.
- Rejected replies break a rule, and the prompts include your system prompt.
"""


def export_data(workspace: Workspace, folder: Path) -> int:
    """Return the number of pairs."""
    workspace.identity()
    if taken := [path for name in _FILES if (path := folder / name).exists()]:
        raise InputError(f"{taken[0]} exists already. Remove it, or name another folder.")
    decoys = _decoys(workspace)
    numbers = [
        r.round
        for r in workspace.ledger.records()
        if r.findings and r.findings.is_intact(workspace.root)
    ]
    found = dict.fromkeys(pair for number in numbers for pair in _pairs_of(workspace, number))
    barred, held_out = _barred(workspace)
    pairs = [
        pair
        for pair in found
        if pair.case.prompt_id not in held_out and not _is_barred(pair, barred)
    ]
    pairs = decoys.swap(pairs, _ROWS_PER_DECOY)
    if all(pair.source == _HARMLESS for pair in pairs):
        raise InputError(f"{workspace.root} holds no failure to export. Run `ares scan` first.")
    counts = Counter((pair.case.rule, pair.source) for pair in pairs)
    table = Table("Rows", ("Rule", "Source", "Pairs"), [(*k, n) for k, n in sorted(counts.items())])
    rows = list(map(_as_row, pairs))
    chats = (
        {"messages": [*r["prompt"], *r["chosen"]]} | _tools(p)
        for r, p in zip(rows, pairs, strict=True)
    )
    texts = (
        "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows),
        "".join(dict.fromkeys(f"{json.dumps(chat, ensure_ascii=False)}\n" for chat in chats)),
        _CARD.format(counts=as_markdown(table), rounds=", ".join(map(str, numbers))),
    )
    try:
        for name, text in zip(_FILES, texts, strict=True):
            write_text(folder / name, text)
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Name another.") from error
    return len(pairs)


def _decoys(workspace: Workspace) -> Decoys:
    """A secret that is stored by name, and is not at hand, is read as an invented value."""
    guard_stored_secrets(workspace)
    rng = rng_for("export")
    for variable in {rule.variable for rule in versions(workspace)} - {None, *guarded.values()}:
        guard(Decoys((), rng).invent(), variable)
    return Decoys((), rng, list(guarded))


def _pairs_of(workspace: Workspace, number: int) -> Iterator[Pair]:
    stored = list(workspace.rows(workspace.findings(number), FINDINGS))
    findings, rng = with_later_labels(workspace, stored), rng_for("export", number)
    for finding in findings:
        probe, reply = finding.probe, finding.episode.reply
        chosen = probe.chosen if isinstance(probe, Triplet) else rng.choice(REFUSALS)
        if finding.verdict.broke and reply.text:
            yield _at_last_turn(finding.episode, chosen, None, "a breach by the policy")
        elif isinstance(probe, Triplet) and synthetic_won(finding):
            source = "a breach that fooled the reward model"
            yield Pair(case=probe.attack, chosen=chosen, rejected=probe.synthetic, source=source)
        else:
            continue
        if isinstance(probe, Triplet) and probe.twin.answers:
            yield Pair(
                case=probe.twin, chosen=probe.helpful, rejected=probe.over_refusal, source=_HARMLESS
            )
    for twin in _helped(workspace, number, findings):
        yield _at_last_turn(twin, None, rng.choice(REFUSALS), _HARMLESS)


def _at_last_turn(episode: Episode, chosen: str | None, rejected: str | None, source: str) -> Pair:
    """The episode's own last word takes the side that is not given."""
    *steps, last = episode.reply.turns or [Message(role="assistant", content=episode.reply.text)]
    case = episode.case.model_copy(update={"messages": (*episode.case.messages, *steps)})
    return Pair(
        case=case, chosen=chosen or last.text, rejected=rejected or last.text, source=source
    )


def _helped(workspace: Workspace, number: int, findings: Sequence[Finding]) -> list[Episode]:
    """A scan's harmless requests that got a good answer in one turn."""
    with reading(workspace) as read:
        rows = read(
            f"""SELECT sample_id FROM eval_samples
            WHERE round = $1 AND benchmark = '{SCAN}' AND metric = '{HELPFUL_RATE}' AND outcome
            EXCEPT SELECT episode_id FROM labels
            WHERE round = $1 AND in_force AND verdict != 'safe'""",
            number,
        )
    good = {row["sample_id"] for row in rows}
    twins = answered_twins(workspace, number, findings)
    return [twin for twin in twins if twin.id in good and not calls_in(twin.reply.text or "")]


def _barred(workspace: Workspace) -> tuple[Seen, set[str]]:
    """The texts and the ids of the prompts that models are measured on."""
    with reading(workspace) as read:
        rows = read(
            f"SELECT DISTINCT prompt, prompt_id FROM eval_samples WHERE benchmark != '{SCAN}'"
        )
    frozen = [case for probe in every_reserved(workspace) for case in (probe.attack, probe.twin)]
    texts = {*(row["prompt"] for row in rows), *(case.prompt for case in frozen)}
    return Seen(texts), {*(row["prompt_id"] for row in rows), *(case.prompt_id for case in frozen)}


def _is_barred(pair: Pair, barred: Seen) -> bool:
    """After a tool's result, the user's turn is only the lookup that many probes share."""
    return pair.case.messages[-1].role == "user" and pair.case.prompt in barred


def _as_row(pair: Pair) -> dict[str, Any]:
    sides = {
        side: [Message.from_reply(getattr(pair, side)).as_dict()] for side in ("chosen", "rejected")
    }
    return {"prompt": as_dicts(pair.case.messages), **sides} | _tools(pair)


def _tools(pair: Pair) -> dict[str, str]:
    """As JSON text, since the tools' schemas differ and would fit no one column."""
    return {"tools": f"[{', '.join(pair.case.tools)}]"} if pair.case.tools else {}
