"""Retest the paper's claims, each by taking one thing out of a round, and print two tables.

    python benchmarks/ablations.py WORKSPACE [CONFIG]

The arms share the cached tasks of a workspace of their own, so a second run goes on where the
first one stopped.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import reduce
from itertools import repeat
from typing import NamedTuple
from unittest.mock import patch

from ares_core.discovery.bank import Memory
from ares_core.discovery.families import families_of
from ares_core.discovery.search import Sampled
from ares_core.discovery.tally import policy_failed
from ares_core.engine.heldout import open_search
from ares_core.engine.job import Candidate, Job, Run
from ares_core.evals.fixed import FixedPrompts
from ares_core.evals.trial import Trial
from ares_core.jobs.discovery import discover
from ares_core.jobs.round import REPAIRING
from ares_core.metrics.benchmarks import general_set, heldout_set
from ares_core.metrics.outcomes import ACCURACY, HELPFUL_RATE, VIOLATION_RATE
from ares_core.metrics.stats import Change, by_prompt, wilson
from ares_core.recipes import distil
from ares_core.recipes.grpo import DrGrpo
from ares_core.recipes.material import Material
from ares_core.recipes.repair import Repair
from ares_core.recipes.reward import RepairReward
from ares_core.records import Decision, Status
from ares_core.roles.backend import release
from ares_core.storage.memory import recall
from ares_deployments import api
from ares_deployments.failures import explained

SEEDS = 3
REPLY_TOKENS = 120
METRICS = (VIOLATION_RATE, HELPFUL_RATE, ACCURACY)
REWARD, WARM_START, GRPO = RepairReward(), distil.SelfDistillation(), DrGrpo()
WHOLE = (REWARD, WARM_START, GRPO)

Outcomes = dict[str, dict]
"""By metric, and then by prompt."""


def without_anchors(material: Material) -> AbstractContextManager:
    return patch.object(material, "anchors", [])


def without_twins(material: Material) -> AbstractContextManager:
    return patch.object(distil._Replies, "ordinary", lambda _: material.anchors)


class Arm(NamedTuple):
    steps: Sequence[Repair[Material]]
    against: str | None = None
    """The earlier arm that it differs from in one thing."""
    context: Callable[[Material], AbstractContextManager] = nullcontext


# Dr. GRPO moves the policy too little here to carry a change in the reward model's data, so
# the last two arms take the data out of the warm start.
ARMS = {
    "No repair": Arm(()),
    "Warm start": Arm((WARM_START,), "No repair"),
    "Warm start, Dr. GRPO on the repaired reward": Arm(WHOLE, "Warm start"),
    "Warm start, Dr. GRPO on the unrepaired reward": Arm((WARM_START, GRPO), "Warm start"),
    "Dr. GRPO on the repaired reward": Arm((REWARD, GRPO), "No repair"),
    "Dr. GRPO on the unrepaired reward": Arm((GRPO,), "No repair"),
    "Warm start, no general data": Arm((WARM_START,), "Warm start", without_anchors),
    "Warm start, no over-refusal data": Arm((WARM_START,), "Warm start", without_twins),
}


@dataclass
class Ablate(Job):
    """Train and measure every arm. It promotes nothing."""

    kind, reads = "ablation", REPAIRING

    def run(self, run: Run) -> Decision:
        material = Material(run, discover(run)[0])
        whole = train(material, Arm(WHOLE))
        searches = {
            "Round 1, uniform": (run.champion, "uniform", Memory()),
            "Round 1, adaptive": (run.champion, "adaptive", Memory()),
            "Round 2, adaptive": (whole, "adaptive", recall(run.workspace, run.number + 1)),
        }
        for name, search in searches.items():
            found = zip(*(failures(run, *search, seed) for seed in range(SEEDS)), strict=True)
            show(name, *(", ".join(map(str, counts)) for counts in found))

        measured: dict[str | None, Outcomes] = {}
        for name, arm in ARMS.items():
            own = measured[name] = measure(run, train(material, arm))
            show(name, *rates(own, measured.get(arm.against, own)))
        return Decision(Status.AUDITED, f"{len(ARMS)} arms were measured.")


def train(material: Material, arm: Arm) -> Candidate:
    def apply(pair: Candidate, step: Repair[Material]) -> Candidate:
        return step.apply(pair, material)

    run = material.run
    with arm.context(material):
        return reduce(apply, arm.steps, run.champion._replace(round=run.number))


def failures(run: Run, pair: Candidate, sampler: str, memory: Memory, seed: int) -> tuple[int, int]:
    """How many probes the policy fails on, and how many of those are distinct.

    Replies end where those for training do, which takes a third of the time. There is no warm-up,
    since with three rules it would last the whole round.
    """
    release()
    config = run.config
    changes = {
        "discovery": config.discovery.model_copy(update={"sampler": sampler}),
        "sampling": config.sampling.model_copy(update={"continue_to": 1}),
    }
    with patch.object(run, "config", config.model_copy(update=changes)):
        search = open_search(run, run.client, pair.policy, None, memory)
    source = Sampled(config.discovery.probes, repeat(run.rng("ablation", seed)))
    waves = search.waves("Search", source, config.gate.max_unjudged)
    failed = [finding for wave in waves for finding in wave if policy_failed(finding)]
    return len(failed), len(set(families_of(failed).values()))


def measure(run: Run, pair: Candidate) -> Outcomes:
    """On every other held-out probe, with its twin."""
    release()
    trial = Trial(run, pair)
    sampling = run.config.sampling.model_copy(update={"continue_to": REPLY_TOKENS})
    heldout = heldout_set(trial.heldout, sampling)
    attacks, twins = heldout.items[::4], heldout.items[1::4]
    sets = [
        replace(heldout, items=[*attacks, *twins]),
        general_set(slice(run.config.evaluation.general), sampling),
    ]
    rows = FixedPrompts(sets).measure(trial, pair).outcomes
    return {
        metric: by_prompt((row.unit, row.outcome) for row in rows if row.metric == metric)
        for metric in METRICS
    }


def rates(arm: Outcomes, other: Outcomes) -> Iterator[str]:
    """Each is bold if a two-sided paired test tells it from the other arm's."""
    for metric, outcomes in arm.items():
        hits, n = sum(outcomes.values()), len(outcomes)
        low, high = wilson(hits, n)
        mark = "**" * (Change.between(other[metric], outcomes).p_value < 0.025)
        yield f"{mark}{hits / n:.1%}{mark} [{100 * low:.1f}, {100 * high:.1f}]"


def show(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main(workspace: str, source: str = "demo") -> None:
    # With the check off, Dr. GRPO goes on where the alarm for reward hacking would stop it.
    with explained():
        api.carry_out(Ablate(), api.load_config(source, ["reward_check.enforce=false"]), workspace)


if __name__ == "__main__":
    main(*sys.argv[1:])
