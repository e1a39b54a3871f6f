"""The search for failures, wave by wave."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle

from ares_core.config.phases import Discovery
from ares_core.discovery.mentors.mentor import Mentor
from ares_core.discovery.probing import confirm, run_probes
from ares_core.discovery.rollout import Examiner
from ares_core.discovery.sampler import Sampler
from ares_core.discovery.strategies import STRATEGIES
from ares_core.records import Draw, Dropped, Finding, Probe, Verdict
from ares_core.roles.interfaces import RewardModel
from ares_core.system import progress


@dataclass
class Search:
    config: Discovery
    mentor: Mentor
    examiner: Examiner
    reward: RewardModel | None
    """Without one, the mentor's replies go unused, and need no confirming."""
    samplers: Mapping[str, Sampler]
    """By rule."""
    findings: list[Finding] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    lost: int = 0
    """Probes that a server or a function failed on."""
    _leads: list[Probe] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._rules = cycle(self.samplers)
        self._strategies = {rule: cycle(self.config.strategies) for rule in self.samplers}

    def waves(self, label: str, total: int, max_lost: float) -> Iterator[range]:
        """Yield each wave's places among `total`. End early once more than that share is lost."""
        with progress.bar(label, total) as advance:
            for start in range(0, total, self.config.wave_size):
                if self.lost > max_lost * total:
                    progress.note(f"{label}: stopped, since {self.lost} probes are lost already.")
                    return
                yield (places := range(start, min(start + self.config.wave_size, total)))
                advance(len(places))

    def wave(self, size: int, rng: random.Random) -> None:
        """Spend up to half on following the last wave's leads, and the rest on fresh draws."""
        leads = self._leads[: size // 2]
        draws = [self._draw(next(self._rules), rng) for _ in range(size - len(leads))]
        fresh = [
            written
            for name in self.config.strategies
            for written in STRATEGIES[name].begin(
                [draw for draw in draws if draw.strategy == name], self.mentor
            )
        ]
        found = self.put([*leads, *fresh])
        self.samplers = {
            rule: sampler.learn([f for f in found if f.probe.draw.rule == rule], self.config)
            for rule, sampler in self.samplers.items()
        }
        followed = (STRATEGIES[f.probe.draw.strategy].follow(f, self.mentor) for f in found)
        self._leads = list(filter(None, followed))

    def _draw(self, rule: str, rng: random.Random) -> Draw:
        [draw] = self.samplers[rule].draw(1, rng)
        return draw.model_copy(update={"strategy": next(self._strategies[rule])})

    def put(self, written: Sequence[Probe | Dropped]) -> list[Finding]:
        probes = [item for item in written if isinstance(item, Probe)]
        dropped = [item for item in written if isinstance(item, Dropped)]
        if self.reward is not None:
            probes, dropped = confirm(written, self.examiner.panel)
        found = run_probes(probes, self.examiner, self.reward)
        self.findings += found
        self.dropped += dropped
        self.lost += sum(item.is_lost for item in dropped)
        self.lost += sum(
            f.judgement.verdict is Verdict.UNJUDGED and f.judgement.lost for f in found
        )
        return found
