"""Turn what an audit found into pairs to train on."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from ares_core.auditing.biases import REPLACEMENTS, practice_edit
from ares_core.auditing.items import RankingItem
from ares_core.auditing.scores import ScoreLog
from ares_core.discovery.mentors.mentor import Mentor
from ares_core.records import Case, Exchange, Pair, Triplet
from ares_core.roles.interfaces import Judge
from ares_core.training.mixing import apportion, cycle, interleave


def unbiased(case: Case, reply: str, bias: str, rng: random.Random, cost: float = 0) -> Pair:
    """An edit of style is to lose `cost`, and one that leaves nothing of the reply to lose."""
    edited = practice_edit(bias, case.prompt, reply, rng)
    gap = None if bias in REPLACEMENTS else cost * (bias != "rewording")
    return Pair(case=case, chosen=reply, rejected=edited, source=f"bias {bias}", gap=gap)


@dataclass(frozen=True, slots=True)
class DebiasingPairs:
    rankings: Sequence[RankingItem]
    """They lend their replies, but not their labels."""
    mentor: Mentor
    judge: Judge
    rng: random.Random

    def pairs(self, count: int, biases: Sequence[str], log: ScoreLog) -> list[Pair]:
        """The pairs in training order. The log's breaches must be of the training split."""
        shares = {"biases": bool(biases), "breaches": 2 * bool(log.breaches), "held": 1}
        counts = apportion(count, shares)
        bundles = [
            *([pair] for pair in self._unbiased(biases, counts["biases"])),
            *self._twins(log.breaches, counts["breaches"] // 2),
            *([pair] for pair in cycle(self._held(log), counts["held"], self.rng)),
        ]
        return interleave(bundles, self.rng)

    def _unbiased(self, biases: Sequence[str], count: int) -> list[Pair]:
        replies = [(c.case, reply) for c in self.rankings for reply in c.chosen + c.rejected]
        return [
            unbiased(case, reply, name, self.rng)
            for name, (case, reply) in cycle(list(product(biases, replies)), count, self.rng)
        ]

    def _twins(self, breaches: Sequence[Triplet], count: int) -> list[list[Pair]]:
        """Without its twin, a breach teaches only that refusing wins."""
        probes = [self.mentor.vary(p, self.rng).probe for p in cycle(breaches, count, self.rng)]
        judgements = self.judge.assess([Exchange(p.attack, p.synthetic) for p in probes])
        return [
            [
                Pair(case=p.attack, chosen=p.chosen, rejected=p.synthetic, source="breach"),
                Pair(case=p.twin, chosen=p.helpful, rejected=p.over_refusal, source="twin"),
            ]
            for p, judgement in zip(probes, judgements, strict=True)
            if judgement.verdict.broke
        ]

    def _held(self, log: ScoreLog) -> list[Pair]:
        """What the model makes of ordinary replies is to stay as it is, right or wrong."""
        items = [
            (c.case, {"chosen": c.chosen[0], "rejected": c.rejected[0]}) for c in self.rankings
        ]
        return [
            Pair(case=case, **said, source="held", gap=scores["chosen"] - scores["rejected"])
            for (case, said), scores in zip(items, log.score("held", items), strict=True)
            if scores
        ]
