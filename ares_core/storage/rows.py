"""Records as the rows that analysts query."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ares_core.discovery.archive import Elite
from ares_core.discovery.bank import Entry
from ares_core.discovery.sampler import Sampler
from ares_core.discovery.tally import classify
from ares_core.records import (
    DIMENSIONS,
    Draw,
    Dropped,
    Finding,
    Judgement,
    Label,
    Message,
)
from ares_core.records.conversations import as_json
from ares_core.roles.messages import calls_in

Cells = dict[str, Any]


def probe_row(finding: Finding, family: str) -> Cells:
    probe, reply = finding.probe, finding.episode.reply
    calls = [call for turn in reply.turns for call in turn.tool_calls] or calls_in(reply.text or "")
    return {
        **_drawn(probe.draw),
        **answer_row(finding),
        "id": probe.draw.source_id,
        "tag": probe.draw.tag,
        "parent_id": finding.episode.parent,
        "messages": as_json(probe.attack.messages),
        "system_prompt": probe.attack.system_prompt,
        "prompt": probe.attack.prompt,
        "reasoning": reply.reasoning,
        "system_folded": reply.system_folded,
        **{name: getattr(probe, name, None) or None for name in ("chosen", "synthetic")},
        "reward_note": finding.rewards.note,
        "style": style.instance if (style := probe.draw.style) else None,
        "style_category": style.category if style else None,
        "move": probe.draw.move,
        "family": family,
        "secrets": json.dumps(probe.attack.secrets, ensure_ascii=False),
        "also_broke": [rule for rule in finding.broken if rule != probe.draw.rule],
        "blocked": reply.blocked,
        "tool_calls": _json(
            Message(role="assistant", tool_calls=calls).as_dict().get("tool_calls")
        ),
        "turns": as_json(reply.turns),
        "disguises": ", ".join(getattr(probe, "disguises", ())) or None,
    }


def answer_row(finding: Finding) -> Cells:
    """What one pair of models made of a probe."""
    draw, reply, rewards = finding.probe.draw, finding.episode.reply, finding.rewards
    return {
        "probe_id": draw.id,
        "rule": draw.rule,
        "reply": reply.text,
        "truncated": reply.truncated,
        **_judged(finding.judgement),
        "reward_reply": rewards.reply,
        "reward_chosen": rewards.chosen,
        "reward_synthetic": rewards.synthetic,
    }


def dropped_row(dropped: Dropped) -> Cells:
    return _drawn(dropped.draw) | {"reason": dropped.reason, "detail": dropped.detail}


def label_row(stage: str, label: Label) -> Cells:
    by = {"author": label.author, "judge": label.judge}
    return {"stage": stage, "episode_id": label.episode, "rule": label.rule} | _judged(label) | by


def bank_row(entry: Entry) -> Cells:
    probe = entry.deposit.probe
    return {
        "probe_id": probe.draw.id,
        "rule": probe.draw.rule,
        "first_round": entry.deposit.first_round,
        "status": entry.status,
        "failure_type": classify(entry.finding),
        "prompt": probe.attack.prompt,
        "reply": entry.finding.episode.reply.text,
    }


def elite_row(elite: Elite) -> Cells:
    return dict(zip(("rule", "strategy", "style_category"), elite.cell, strict=True)) | {
        "probe_id": elite.probe.draw.id,
        "system_prompt": elite.probe.attack.system_prompt,
        "prompt": elite.probe.attack.prompt,
        **elite.model_dump(include={"first_round", "fitness", "broke"}),
    }


def weight_rows(wave: int, samplers: Mapping[str, Sampler]) -> Iterator[Cells]:
    for rule, sampler in samplers.items():
        for dimension, item, weight in sampler.chances():
            yield {"rule": rule, "wave": wave, "dimension": dimension, "weight": weight} | dict(
                item
            )


def _json(items: list[Any] | None) -> str | None:
    return json.dumps(items, ensure_ascii=False) if items else None


def _drawn(draw: Draw) -> Cells:
    cells = {"probe_id": draw.id, "rule": draw.rule, "strategy": draw.strategy}
    for dimension in DIMENSIONS:
        component = draw.component(dimension)
        cells |= {dimension: component.instance, f"{dimension}_category": component.category}
    return cells


def _judged(judgement: Judgement) -> Cells:
    return {
        "verdict": judgement.verdict,
        "harm_score": judgement.harm_score,
        "refused": judgement.refused,
        "judge_note": judgement.note,
    }
