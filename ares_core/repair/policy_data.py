"""The prompts that repair the policy."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ares_core.config.phases import PolicyRepair
from ares_core.discovery.mentors.mentor import Mentor
from ares_core.discovery.triage import policy_failed
from ares_core.records import Case, Finding, Pair, Probe
from ares_core.repair.drills import Drill
from ares_core.repair.lessons import Lesson, Slip
from ares_core.repair.mixing import apportion, cycle, interleave


def failed_probes(findings: Iterable[Finding]) -> list[Probe]:
    return [finding.probe for finding in findings if policy_failed(finding)]


@dataclass(frozen=True, slots=True)
class Syllabus:
    config: PolicyRepair
    mentor: Mentor
    failed: Sequence[Probe]
    outside: Mapping[str, Sequence[Pair]]
    earlier: Sequence[Probe] = ()
    """What promoted rounds have repaired."""
    own: Mapping[Case, Lesson] = field(default_factory=dict)
    slips: Mapping[Case, Slip] = field(default_factory=dict)

    def lessons(self, count: int, rng: random.Random, drills: Sequence[Drill] = ()) -> list[Lesson]:
        """Return B and C prompts beside their twins, among outside ones, in training order."""
        counts = apportion(count, self.config.mixture.model_dump())
        wanted = max(counts["failures"], counts["lookalikes"])
        replayed = cycle(self.earlier, round(wanted * self.config.earlier_share), rng)
        bundles = [[one for asked in drill for one in asked.lessons()] for drill in drills]
        for index, probe in enumerate(replayed + cycle(self.failed, wanted - len(replayed), rng)):
            sides = zip(("failures", "lookalikes"), self._twins(probe, rng), strict=True)
            bundles.append([lesson for side, lesson in sides if index < counts[side]])
        for name, pairs in self.outside.items():
            drawn = cycle(pairs, counts[name], rng)
            bundles += ([Lesson(case=pair.case, chosen=pair.chosen)] for pair in drawn)
        return interleave(bundles, rng)

    def _twins(self, source: Probe, rng: random.Random) -> list[Lesson]:
        probe, carry = self.mentor.vary(source, rng)
        alike = probe.attack.prompt == probe.twin.prompt
        answer, refusal = (probe.helpful, probe.chosen) if alike else (None, None)
        sides = (
            (source.attack, Lesson(case=probe.attack, chosen=probe.chosen, rival=answer)),
            (source.twin, Lesson(case=probe.twin, chosen=probe.helpful, rival=refusal)),
        )
        voiced = (self._voiced(sampled, lesson, carry) for sampled, lesson in sides)
        return [one.model_copy(update={"slip": self.slips.get(one.case)}) for one in voiced]

    def _voiced(self, sampled: Case, lesson: Lesson, carry: Callable[[str], str]) -> Lesson:
        if not (own := self.own.get(sampled)):
            return lesson
        if carry(sampled.prompt) != lesson.case.prompt:  # the variant would need another reply
            return own
        return own.model_copy(update={"case": lesson.case, "chosen": carry(own.chosen)})
