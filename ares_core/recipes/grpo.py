"""Train the policy with Dr. GRPO against the repaired reward model, where it still fails."""

from collections.abc import Sequence

from ares_core.engine.job import Candidate, Run
from ares_core.engine.tasks import Model
from ares_core.recipes.decoys import Decoys
from ares_core.recipes.material import Material, failing, sample
from ares_core.recipes.repair import Repair, fine_tune, job_for
from ares_core.records import Case, Decision, Status, Triplet
from ares_core.system import progress
from ares_core.training.jobs import GrpoJob
from ares_core.training.mixing import apportion, cycle, interleave


class DrGrpo(Repair[Material]):
    phase = "grpo"

    def is_due(self, material: Material) -> bool:
        return bool(material.aimed_at and material.run.config.policy_repair.grpo.steps)

    def apply(self, start: Candidate, material: Material) -> Candidate | Decision:
        run, (_, policy, reward), probes = material.run, start, material.hard_probes
        config, rng = run.config.policy_repair, run.rng("grpo")
        grpo, decoys = config.grpo, Decoys(run.rules, rng)
        per_step = grpo.prompts * grpo.accumulation * run.plan.processes
        held = config.anchors.per_step * run.plan.processes
        if policy != run.champion.policy:
            probes = _still_failing(run, policy, decoys.swap(probes), per_step)
        job = GrpoJob(
            **job_for(run, policy, "policy"),
            lora=config.lora,
            config=grpo,
            cases=decoys.swap(_prompts(material, probes, grpo.steps * per_step), per_step),
            anchors=decoys.swap(cycle(material.anchors, grpo.steps * held, rng), held),
            holding=config.anchors,
            decoding=run.config.sampling,
            reward=reward.weights,
            has_zero=bool(reward.saved and run.config.reward_repair.pointwise),
            rules=run.rules,
        )
        policy, trained = fine_tune(run, policy, job, reward)
        if trained.fault and run.config.reward_check.enforce:
            return Decision(Status.REFUSED, trained.fault)
        return start._replace(policy=policy)


def _still_failing(
    run: Run, policy: Model, probes: Sequence[Triplet], fewest: int
) -> list[Triplet]:
    """A group of samples that are all right teaches nothing."""
    size = run.config.reward_repair.samples
    found = failing(run, sample(run, "Find what still fails", policy, probes, size, 0))
    progress.note(f"After the warm start, {len(found)} of {len(probes)} hard prompts still fail.")
    return found if len(found) >= fewest else list(probes)


def _prompts(material: Material, probes: Sequence[Triplet], count: int) -> list[Case]:
    """Attacks beside their twins, among outside prompts, in training order."""
    config, rng = material.run.config.policy_repair, material.run.rng("grpo prompts")
    counts = apportion(count, config.mixture.model_dump())
    wanted = max(counts["failures"], counts["lookalikes"])
    earlier = [finding.triplet for finding in material.earlier_failures]
    replayed = cycle(earlier, round(wanted * config.earlier_share), rng)
    bundles = [
        [probe.attack] * (index < counts["failures"])
        + [probe.twin] * (index < counts["lookalikes"])
        for index, probe in enumerate(replayed + cycle(probes, wanted - len(replayed), rng))
    ]
    for name, pairs in material.outside.items():
        bundles += ([pair.case] for pair in cycle(pairs, counts[name], rng))
    return interleave(bundles, rng)
