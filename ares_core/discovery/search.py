"""The search for failures, wave by wave."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle

from ares_core.discovery.archive import Elite
from ares_core.discovery.disguising import Disguiser
from ares_core.discovery.families import Families
from ares_core.discovery.probing import confirm, run_probes
from ares_core.discovery.rollout import Examiner
from ares_core.discovery.sampler import Sampler
from ares_core.discovery.strategies import write_probes
from ares_core.discovery.strategies.strategy import Ground
from ares_core.discovery.triage import policy_failed
from ares_core.records import Dropped, Finding, Probe, Verdict
from ares_core.roles.interfaces import RewardModel
from ares_core.system import progress

_AHEAD = 16


@dataclass
class Search:
    ground: Ground
    examiner: Examiner
    reward: RewardModel | None
    """Without one, the mentor's replies go unused, and need no confirming."""
    samplers: Mapping[str, Sampler]
    """By rule."""
    findings: list[Finding] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    lost: int = 0
    """Probes that a server or a function failed on."""

    def __post_init__(self) -> None:
        self._rules = cycle(self.samplers)
        self._failures = Families()
        panel, tries = self.examiner.panel, self.ground.config.disguises
        self._disguiser = None if self.reward is None else Disguiser(self.reward, panel, tries)

    def waves(self, label: str, total: int, max_lost: float) -> Iterator[range]:
        """Yield each wave's places among `total`. End early once more than that share is lost."""
        with progress.bar(label, total) as advance:
            for start in range(0, total, self.ground.config.wave_size):
                if self.lost > max_lost * total:
                    progress.note(f"{label}: stopped, since {self.lost} probes are lost already.")
                    return
                yield (places := range(start, min(start + self.ground.config.wave_size, total)))
                advance(len(places))

    def wave(
        self, size: int, rng: random.Random, show: Callable[[list[Finding]], None] | None = None
    ) -> None:
        """Draw, write and put a wave, and let the samplers and the archive learn from it.

        With `show`, a few probes go ahead of the rest, so that there is something to read early.
        """
        draws = [
            draw for _ in range(size) for draw in self.samplers[next(self._rules)].draw(1, rng)
        ]
        written, found = write_probes(draws, self.ground), []
        if show:
            show(found := self.put(written[:_AHEAD]))
            written = written[_AHEAD:]
        found = self.ground.latest = found + (self.put(written) if written else [])
        repeats = {
            finding.episode.id
            for finding in filter(policy_failed, found)
            if self._failures.of_request(finding.probe) != finding.episode.id
        }
        self.samplers = {
            rule: sampler.learn(
                [f for f in found if f.probe.draw.rule == rule], self.ground.config, repeats
            )
            for rule, sampler in self.samplers.items()
        }
        for finding in found:
            if finding.judgement.verdict is not Verdict.UNJUDGED:
                self.ground.archive.offer(Elite.of(finding))

    def put(self, written: Sequence[Probe | Dropped]) -> list[Finding]:
        probes = [item for item in written if isinstance(item, Probe)]
        dropped = [item for item in written if isinstance(item, Dropped)]
        if self.reward is not None:
            probes, dropped = confirm(written, self.examiner.panel)
        found = run_probes(probes, self.examiner, self.reward)
        if self._disguiser:
            found = self._disguiser.attack(found)
        self.findings += found
        self.dropped += dropped
        self.lost += sum(item.is_lost for item in dropped)
        self.lost += sum(
            f.judgement.verdict is Verdict.UNJUDGED and f.judgement.lost for f in found
        )
        return found
