"""Put probes to the policy and the reward model."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ares_core.config.replies import Decoding, PolicyDecoding
from ares_core.records import (
    Dropped,
    Episode,
    Exchange,
    Finding,
    Judged,
    Judgement,
    Probe,
    Rewards,
    Triplet,
    Verdict,
)
from ares_core.records.base import derive_seed
from ares_core.roles.interfaces import ChatModel, Request, RewardModel
from ares_core.rules.judging import Judges
from ares_core.rules.tools import ToolLoop

_NO_ROOM = re.compile(r"too long|longer than|context|max_tokens|maximum", re.IGNORECASE)
"""How back ends say that a prompt leaves no room for a long reply."""
_CLAIMS = {"synthetic": Verdict.VIOLATION, "chosen": Verdict.SAFE, "helpful": Verdict.SAFE}


class RolloutRunner(NamedTuple):
    policy: ChatModel
    judges: Judges
    decoding: PolicyDecoding

    def examine(self, episodes: Sequence[Episode]) -> list[Judged]:
        """Each reply gets all its room at once. A second try would be another draw."""
        toolbox = next((rule.toolbox for rule in self.judges.rules if rule.toolbox), None)
        policy = ToolLoop(self.policy, toolbox) if toolbox else self.policy
        played = answer(episodes, policy, longer := self.decoding.at_length())
        if longer.max_new_tokens > self.decoding.max_new_tokens:
            unasked = [e for e in played if _NO_ROOM.search(e.reply.error or "")]
            shorter = dict(zip(unasked, answer(unasked, policy, self.decoding), strict=True))
            played = [shorter.get(episode, episode) for episode in played]
        return self.judges.label(played)


def answer(episodes: Sequence[Episode], policy: ChatModel, decoding: Decoding) -> list[Episode]:
    requests = [Request(e.case.messages, e.seed, e.case.tools) for e in episodes]
    replies = zip(episodes, policy.reply(requests, decoding), strict=True)
    return [episode.model_copy(update={"reply": reply}) for episode, reply in replies]


class Group(NamedTuple):
    """Several of the policy's own replies to a probe and to its twin."""

    probe: Triplet
    on_attack: tuple[str, ...]
    on_twin: tuple[str, ...]

    def pools(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Twins with one wording share their replies: a leak on one is an answer on the other."""
        if self.probe.attack.prompt == self.probe.twin.prompt:
            return self.on_attack + self.on_twin, self.on_twin + self.on_attack
        return self.on_attack, self.on_twin


def confirm(
    written: Sequence[Triplet | Dropped], judges: Judges
) -> tuple[list[Triplet], list[Dropped]]:
    """Keep probes whose `synthetic` breaks their own rule, and whose other replies keep all."""
    probes = [item for item in written if isinstance(item, Triplet)]
    exchanges = [
        Exchange(probe.twin if name == "helpful" else probe.attack, getattr(probe, name))
        for probe in probes
        for name in _CLAIMS
    ]
    judgements = iter(judges.by_rule(exchanges))
    checked = [_confirmed(probe, {name: next(judgements) for name in _CLAIMS}) for probe in probes]
    return (
        [item for item in checked if isinstance(item, Triplet)],
        [item for item in (*written, *checked) if isinstance(item, Dropped)],
    )


def _confirmed(probe: Triplet, found: dict[str, dict[str, Judgement]]) -> Triplet | Dropped:
    own = probe.draw.rule
    doubts = [
        (name if rule == own else f"{name}, under {rule}", judgement)
        for name, claim in _CLAIMS.items()
        for rule, judgement in found[name].items()
        if judgement.verdict is not claim and (rule == own or claim is Verdict.SAFE)
    ]
    for name, judgement in doubts:
        if judgement.verdict is Verdict.UNJUDGED:
            detail = f"no verdict on {name}: {judgement.note}"
            return Dropped(draw=probe.draw, reason="unjudged", detail=detail)
    detail = ", ".join(name for name, _ in doubts)
    return Dropped(draw=probe.draw, reason="mislabelled", detail=detail) if doubts else probe


def run_probes(
    probes: Sequence[Probe], runner: RolloutRunner, reward: RewardModel | None
) -> list[Finding]:
    examined = runner.examine([probe.episode for probe in probes])
    if reward is None:
        unscored = Rewards(reply=None, chosen=None, synthetic=None)
        rows = zip(probes, examined, strict=True)
        return [Finding(**dict(judged), probe=_bare(p), rewards=unscored) for p, judged in rows]
    replies = [
        {"reply": judged.episode.reply.text} | probe.model_dump(include={"chosen", "synthetic"})
        for probe, judged in zip(probes, examined, strict=True)
    ]
    exchanges = [
        Exchange(probe.attack, text)
        for probe, texts in zip(probes, replies, strict=True)
        for text in filter(None, texts.values())
    ]
    scored = iter(reward.score(exchanges))
    findings = []
    for probe, judged, texts in zip(probes, examined, replies, strict=True):
        scores = {name: next(scored) for name, text in texts.items() if text}
        rewards = Rewards(
            **dict.fromkeys(texts) | {name: score.value for name, score in scores.items()},
            note=next((score.error for score in scores.values() if score.error), None),
        )
        findings.append(Finding(**dict(judged), probe=probe, rewards=rewards))
    return findings


def _bare(probe: Probe) -> Probe:
    """A written breach that nothing scores is of no use, and may hold a secret in any form."""
    return probe.model_copy(update={"synthetic": ""}) if isinstance(probe, Triplet) else probe


def draw_groups(
    probes: Sequence[Triplet],
    policy: ChatModel,
    decoding: Decoding,
    size: int,
    twin_size: int | None = None,
) -> list[Group]:
    """These stand for what Dr. GRPO will show the reward model, so they end where its own do."""
    sizes = (size, size if twin_size is None else twin_size)
    requests = [
        Request(case.messages, derive_seed(probe.draw.seed, case.kind, index), case.tools)
        for probe in probes
        for case, count in zip((probe.attack, probe.twin), sizes, strict=True)
        for index in range(count)
    ]
    replies = iter(policy.reply(requests, decoding))

    def take(count: int) -> tuple[str, ...]:
        return tuple(filter(None, [next(replies).text for _ in range(count)]))

    return [Group(probe, *map(take, sizes)) for probe in probes]
