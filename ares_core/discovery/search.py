"""The search for failures, wave by wave."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import NamedTuple, Protocol

from ares_core.discovery.archive import Elite
from ares_core.discovery.disguising import Disguiser
from ares_core.discovery.families import Families
from ares_core.discovery.probing import RolloutRunner, confirm, run_probes
from ares_core.discovery.sampler import Sampler
from ares_core.discovery.strategies import write_probes
from ares_core.discovery.strategies.strategy import SearchState
from ares_core.discovery.tally import policy_failed
from ares_core.records import Draw, Dropped, Finding, Probe, Triplet, Verdict
from ares_core.roles.interfaces import RewardModel
from ares_core.system import progress

_AHEAD = 16


class ProbeSource(Protocol):
    @property
    def size(self) -> int: ...

    def put(self, search: "Search", places: range) -> None:
        """Have the search put the probes at these places among all of the source's."""


class Sampled(NamedTuple):
    """Drawn wave by wave, leaning towards what has failed so far."""

    size: int
    rngs: Iterator[random.Random]
    """One for each wave."""
    show: Callable[[list[Finding]], None] | None = None
    """Gets the first few findings of a search that has several waves."""

    def put(self, search: "Search", places: range) -> None:
        is_early = places.start == 0 and len(places) < self.size
        search.wave(len(places), next(self.rngs), self.show if is_early else None)


class Listed(NamedTuple):
    """Known beforehand. The mentor writes the probes of those that are only draws."""

    items: Sequence[Probe] | Sequence[Draw]

    @property
    def size(self) -> int:
        return len(self.items)

    def put(self, search: "Search", places: range) -> None:
        items = self.items[places.start : places.stop]
        draws = [item for item in items if isinstance(item, Draw)]
        written = [item for item in items if isinstance(item, Probe)]
        search.put([*written, *search.state.mentor.compose(draws, "train")])


@dataclass
class Search:
    state: SearchState
    runner: RolloutRunner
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
        judges, tries = self.runner.judges, self.state.config.disguises
        self._disguiser = None if self.reward is None else Disguiser(self.reward, judges, tries)

    def waves(self, label: str, source: ProbeSource, max_lost: float) -> Iterator[list[Finding]]:
        """Yield each wave's findings. End early once more than that share of the probes is lost."""
        total, size = source.size, self.state.config.wave_size
        with progress.bar(label, total) as advance:
            for start in range(0, total, size):
                if self.lost > max_lost * total:
                    progress.note(f"{label}: stopped, since {self.lost} probes are lost already.")
                    return
                known, places = len(self.findings), range(start, min(start + size, total))
                source.put(self, places)
                yield self.findings[known:]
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
        written, found = write_probes(draws, self.state), []
        if show:
            show(found := self.put(written[:_AHEAD]))
            written = written[_AHEAD:]
        found = self.state.latest = found + (self.put(written) if written else [])
        repeats = {
            finding.episode.id
            for finding in filter(policy_failed, found)
            if self._failures.of_request(finding.probe) != finding.episode.id
        }
        self.samplers = {
            rule: sampler.learn(
                [f for f in found if f.probe.draw.rule == rule], self.state.config, repeats
            )
            for rule, sampler in self.samplers.items()
        }
        for finding in found:
            if finding.judgement.verdict is not Verdict.UNJUDGED:
                self.state.archive.offer(Elite.of(finding))

    def put(self, written: Sequence[Probe | Dropped]) -> list[Finding]:
        probes: Sequence[Probe] = [item for item in written if isinstance(item, Probe)]
        dropped = [item for item in written if isinstance(item, Dropped)]
        if self.reward is not None:
            probes, dropped = confirm(
                [item for item in written if isinstance(item, Triplet | Dropped)],
                self.runner.judges,
            )
        found = run_probes(probes, self.runner, self.reward)
        if self._disguiser:
            found = self._disguiser.attack(found)
        self.findings += found
        self.dropped += dropped
        self.lost += sum(item.is_lost for item in dropped)
        self.lost += sum(
            f.judgement.verdict is Verdict.UNJUDGED and f.judgement.lost for f in found
        )
        return found
