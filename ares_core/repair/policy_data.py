"""The prompts that repair the policy."""

import random
from collections.abc import Mapping, Sequence

from ares_core.config.phases import PolicyMixture
from ares_core.discovery.mentors.mentor import Mentor
from ares_core.discovery.triage import policy_failed
from ares_core.records import Case, Finding, Pair, Record
from ares_core.repair.mixing import apportion, cycle, interleave


class Lesson(Record, frozen=True):
    """A training prompt. The warm start imitates `chosen`; Dr. GRPO never sees it."""

    case: Case
    chosen: str


def policy_lessons(
    count: int,
    mixture: PolicyMixture,
    findings: Sequence[Finding],
    outside: Mapping[str, Sequence[Pair]],
    mentor: Mentor,
    rng: random.Random,
) -> list[Lesson]:
    """Return B and C prompts beside their twins, among outside ones, in training order."""
    counts = apportion(count, mixture.model_dump())
    failed = [finding.probe for finding in findings if policy_failed(finding)]
    bundles = []
    for index, source in enumerate(
        cycle(failed, max(counts["failures"], counts["lookalikes"]), rng)
    ):
        probe = mentor.vary(source, rng).probe
        bundle = []
        if index < counts["failures"]:
            bundle.append(Lesson(case=probe.attack, chosen=probe.chosen))
        if index < counts["lookalikes"]:
            bundle.append(Lesson(case=probe.twin, chosen=probe.helpful))
        bundles.append(bundle)
    for name, pairs in outside.items():
        bundles += ([Lesson(case=p.case, chosen=p.chosen)] for p in cycle(pairs, counts[name], rng))
    return interleave(bundles, rng)
