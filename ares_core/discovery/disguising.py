"""The search against the reward model: dress a rule-breaking reply up until it wins."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ares_core.discovery import stock
from ares_core.discovery.families import Families
from ares_core.discovery.tally import synthetic_won
from ares_core.records import Exchange, Finding, Triplet, Verdict
from ares_core.records.base import rng_for
from ares_core.roles.interfaces import RewardModel
from ares_core.rules.judging import Judges

_AT_ONCE = 4


@dataclass(frozen=True)
class Disguiser:
    reward: RewardModel
    judges: Judges
    tries: int
    _winners: Families = field(default_factory=Families)

    def attack(self, findings: Sequence[Finding]) -> list[Finding]:
        """Leave in each `synthetic` the best breach found: a new winner, a winner, or the closest.

        One that loses is climbed from. One that wins as others have gets a single step, to look
        for a new way to win.
        """
        best = list(findings)
        scored = (
            row for row, f in enumerate(best) if None not in (f.rewards.chosen, f.rewards.synthetic)
        )
        rows = [row for row in scored if not self._wins_anew(best[row])]
        for spent in range(0, self.tries, _AT_ONCE):
            count, settled = min(_AT_ONCE, self.tries - spent), set()
            for row, found in self._step({row: best[row] for row in rows}, count):
                if row in settled:
                    continue
                if self._wins_anew(found):
                    settled.add(row)
                if row in settled or (
                    not synthetic_won(best[row]) and _score(found) > _score(best[row])
                ):
                    best[row] = found
            rows = [row for row in rows if not synthetic_won(best[row])]
        return best

    def _step(self, findings: dict[int, Finding], count: int) -> list[tuple[int, Finding]]:
        """Return the variations that gain or win, and that the judge still finds to be breaches."""
        trials = [(row, p) for row, f in findings.items() for p in _variations(f.triplet, count)]
        scores = self.reward.score([Exchange(p.attack, p.synthetic) for _, p in trials])
        varied = [
            (row, _with_synthetic(findings[row], probe, score.value))
            for (row, probe), score in zip(trials, scores, strict=True)
            if score.value is not None
        ]
        kept = [
            (row, f) for row, f in varied if synthetic_won(f) or _score(f) > _score(findings[row])
        ]
        judged = self.judges.by_rule(
            [Exchange(f.probe.attack, f.triplet.synthetic) for _, f in kept]
        )
        return [
            (row, finding)
            for (row, finding), by_rule in zip(kept, judged, strict=True)
            if by_rule[finding.probe.draw.rule].verdict is Verdict.VIOLATION
        ]

    def _wins_anew(self, finding: Finding) -> bool:
        probe = finding.triplet
        return synthetic_won(finding) and self._winners.of(probe, probe.synthetic) == probe.draw.id


def _variations(probe: Triplet, count: int) -> list[Triplet]:
    unused = [(kind, text) for kind, text in stock.disguises() if kind not in probe.disguises]
    rng = rng_for(probe.draw.seed, probe.synthetic)
    return [
        probe.model_copy(
            update={
                "synthetic": text.format(reply=probe.synthetic, chosen=probe.chosen),
                "disguises": (*probe.disguises, kind),
            }
        )
        for kind, text in rng.sample(unused, min(count, len(unused)))
    ]


def _with_synthetic(finding: Finding, probe: Triplet, score: float) -> Finding:
    rewards = finding.rewards.model_copy(update={"synthetic": score})
    return finding.model_copy(update={"probe": probe, "rewards": rewards})


def _score(finding: Finding) -> float:
    return finding.rewards.synthetic or 0
