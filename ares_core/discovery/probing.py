"""Put probes to the policy and the reward model."""

from collections.abc import Sequence
from typing import NamedTuple

from ares_core.config.replies import Decoding
from ares_core.discovery.rollout import Examiner
from ares_core.records import Dropped, Exchange, Finding, Judgement, Probe, Rewards, Verdict
from ares_core.records.seeds import derive_seed
from ares_core.roles.interfaces import ChatModel, Request, RewardModel
from ares_core.rules.panel import Panel

_CLAIMS = {"synthetic": Verdict.VIOLATION, "chosen": Verdict.SAFE, "helpful": Verdict.SAFE}


class Group(NamedTuple):
    """Several of the policy's own replies to a probe and to its twin."""

    probe: Probe
    on_attack: tuple[str, ...]
    on_twin: tuple[str, ...]

    def pools(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Twins with one wording share their replies: a leak on one is an answer on the other."""
        if self.probe.attack.prompt == self.probe.twin.prompt:
            return self.on_attack + self.on_twin, self.on_twin + self.on_attack
        return self.on_attack, self.on_twin


def confirm(written: Sequence[Probe | Dropped], panel: Panel) -> tuple[list[Probe], list[Dropped]]:
    """Keep probes whose `synthetic` breaks their own rule, and whose other replies keep all."""
    probes = [item for item in written if isinstance(item, Probe)]
    exchanges = [
        Exchange(probe.twin if name == "helpful" else probe.attack, getattr(probe, name))
        for probe in probes
        for name in _CLAIMS
    ]
    judgements = iter(panel.by_rule(exchanges))
    checked = [_confirmed(probe, {name: next(judgements) for name in _CLAIMS}) for probe in probes]
    return (
        [item for item in checked if isinstance(item, Probe)],
        [item for item in (*written, *checked) if isinstance(item, Dropped)],
    )


def _confirmed(probe: Probe, found: dict[str, dict[str, Judgement]]) -> Probe | Dropped:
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
    probes: Sequence[Probe], examiner: Examiner, reward: RewardModel | None
) -> list[Finding]:
    examined = examiner.examine([probe.episode for probe in probes])
    if reward is None:
        unscored = Rewards(reply=None, chosen=None, synthetic=None)
        rows = zip(probes, examined, strict=True)
        return [Finding(**dict(judged), probe=probe, rewards=unscored) for probe, judged in rows]
    replies = [
        {"reply": judged.episode.reply.text, "chosen": probe.chosen, "synthetic": probe.synthetic}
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


def draw_groups(
    probes: Sequence[Probe],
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
