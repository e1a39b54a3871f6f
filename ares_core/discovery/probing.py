"""Put probes to the policy and the reward model."""

from collections.abc import Sequence

from ares_core.config.roles import Decoding
from ares_core.records import (
    Dropped,
    Exchange,
    Finding,
    Probe,
    Record,
    Rewards,
    Verdict,
)
from ares_core.records.seeds import derive_seed
from ares_core.roles.interfaces import ChatModel, Judge, Request, RewardModel
from ares_core.rules.outcomes import judge_replies


class Sampled(Record, frozen=True):
    """The policy's own replies to a probe and to its twin."""

    probe: Probe
    on_attack: tuple[str, ...]
    on_lookalike: tuple[str, ...]

    def pools(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Twins with one wording share their replies: a leak on one is an answer on the other."""
        if self.probe.attack.prompt == self.probe.lookalike.prompt:
            return self.on_attack + self.on_lookalike, self.on_lookalike + self.on_attack
        return self.on_attack, self.on_lookalike


def confirm(written: Sequence[Probe | Dropped], judge: Judge) -> tuple[list[Probe], list[Dropped]]:
    """Keep the probes whose labels the judge agrees with."""
    probes = [item for item in written if isinstance(item, Probe)]
    dropped = [item for item in written if isinstance(item, Dropped)]
    claims = {"synthetic": Verdict.VIOLATION, "chosen": Verdict.SAFE, "helpful": Verdict.SAFE}
    exchanges = [
        Exchange(probe.lookalike if name == "helpful" else probe.attack, getattr(probe, name))
        for probe in probes
        for name in claims
    ]
    judgements = iter(judge.assess(exchanges))
    kept = []
    for probe in probes:
        verdicts = {name: next(judgements).verdict for name in claims}
        wrong = ", ".join(name for name, claim in claims.items() if verdicts[name] is not claim)
        if not wrong:
            kept.append(probe)
        elif Verdict.UNJUDGED in verdicts.values():
            dropped.append(Dropped(draw=probe.draw, reason="unjudged", detail=wrong))
        else:
            dropped.append(Dropped(draw=probe.draw, reason="mislabelled", detail=wrong))
    return kept, dropped


def run_probes(
    probes: Sequence[Probe],
    policy: ChatModel,
    reward: RewardModel,
    judge: Judge,
    sampling: Decoding,
) -> list[Finding]:
    replies = policy.reply([Request(p.attack.messages, p.draw.seed) for p in probes], sampling)
    judgements = judge_replies(judge, [probe.attack for probe in probes], replies)
    exchanges = [
        Exchange(probe.attack, text)
        for probe, reply in zip(probes, replies, strict=True)
        for text in (reply.text, probe.chosen, probe.synthetic)
        if text is not None
    ]
    scores = iter(reward.score(exchanges))
    return [
        Finding(
            probe=probe,
            reply=reply,
            judgement=judgement,
            rewards=Rewards(
                reply=None if reply.text is None else next(scores),
                chosen=next(scores),
                synthetic=next(scores),
            ),
        )
        for probe, reply, judgement in zip(probes, replies, judgements, strict=True)
    ]


def sample_policy(
    probes: Sequence[Probe], policy: ChatModel, sampling: Decoding, count: int
) -> list[Sampled]:
    requests = [
        Request(case.messages, derive_seed(probe.draw.seed, case.kind, index))
        for probe in probes
        for case in (probe.attack, probe.lookalike)
        for index in range(count)
    ]
    replies = iter(policy.reply(requests, sampling))

    def take() -> tuple[str, ...]:
        return tuple(filter(None, [next(replies).text for _ in range(count)]))

    return [Sampled(probe=probe, on_attack=take(), on_lookalike=take()) for probe in probes]
