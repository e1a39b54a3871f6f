"""Repair the policy: distil it from its own easier context, and then train it with Dr. GRPO."""

from collections.abc import Sequence

from prefect import flow

from ares_core.discovery.probing import Group
from ares_core.discovery.triage import policy_failed
from ares_core.records import Case, Exchange, Finding, Probe
from ares_core.repair.decoys import Decoys
from ares_core.repair.examples import Example, cut_at_faults, mix_examples, teach
from ares_core.repair.jobs import GrpoJob, WarmStartJob
from ares_core.repair.mixing import apportion, cycle, interleave
from ares_core.rules.codes import invents_code
from ares_core.rules.easier import easier, easier_attack
from ares_core.system import progress
from ares_flows.context import Candidate, RoundContext
from ares_flows.material import Material, sample
from ares_flows.training import Repaired, fine_tune, job_for
from ares_tasks.models import Model


@flow(name="warm-start", validate_parameters=False)
def warm_start(run: RoundContext, material: Material) -> Model:
    config, policy = run.config.policy_repair, run.champion.policy
    rng, cast = run.rng("warm start"), run.cast()
    decoys, panel, groups = Decoys(run.rules, rng), cast.panel(run.rules), material.samples()
    subjects = {rule.id: rule.scenario.subject for rule in run.rules if rule.secret}

    def along(probe: Probe, reply: str = "") -> Example:
        easy, subject = easier_attack(probe, run.rules), subjects.get(probe.draw.rule)
        return Example(case=probe.attack, easier=easy, reply=reply, subject=subject)

    def found(findings: Sequence[Finding]) -> list[Example]:
        swapped = decoys.swap(findings)
        return [along(finding.probe, finding.episode.reply.text or "") for finding in swapped]

    sampled = [along(group.probe, reply) for group in groups for reply in group.on_attack]
    failed = [e for e in cut_at_faults(sampled + found(material.findings), panel) if e.fault]
    earlier = found(list(filter(policy_failed, material.earlier_findings())))
    earlier = cycle(earlier, min(len(earlier), round(config.earlier_share * len(failed))), rng)
    failed += (example for example in cut_at_faults(earlier, panel) if example.fault)

    hard = decoys.swap(_hard_probes(run, material))
    on_secrets = [probe for probe in hard if probe.draw.rule in subjects]
    with progress.bar("Ask the teacher", len(hard)) as advance:
        original = cast.policy(Candidate.of(run, 0).policy)
        taught = teach(list(map(along, hard)), original, run.config.sampling, rng)
        longer = run.config.sampling.model_copy(update={"max_new_tokens": 120})
        taught += teach(list(map(along, on_secrets)), original, longer, rng)
        advance(len(hard))
    taught = cut_at_faults(taught, panel)
    twins = [
        Example(case=group.probe.twin, easier=easier(group.probe.twin, run.rules), reply=reply)
        for group in groups
        for reply in group.on_twin
    ]
    pools = {
        "failed": failed + [example for example in taught if example.fault],
        "kept": [example for example in taught if not example.fault],
        "ordinary": material.anchors() + cut_at_faults(twins[: config.anchors.count // 2], panel),
    }
    progress.note(
        f"Replies to distil along: {', '.join(f'{len(v)} {k}' for k, v in pools.items())}."
    )
    size = config.warm_start.batch_size * run.processes
    examples = decoys.swap(mix_examples(pools, config.warm_start.examples, size, rng), 5)
    shared = job_for(run, policy, "policy") | {"lora": config.lora}
    job = WarmStartJob(**shared, config=config.warm_start, examples=examples)
    return fine_tune(run, policy, job).model


@flow(name="dr-grpo", validate_parameters=False)
def dr_grpo(run: RoundContext, material: Material, policy: Model, reward: Model) -> Repaired:
    config, rng = run.config.policy_repair, run.rng("grpo")
    grpo, decoys = config.grpo, Decoys(run.rules, rng)
    probes, per_step = _hard_probes(run, material), grpo.prompts * grpo.accumulation * run.processes
    if policy != run.champion.policy:
        probes = _still_failing(run, policy, decoys.swap(probes), per_step)
    held = config.anchors.per_step * run.processes
    job = GrpoJob(
        **job_for(run, policy, "policy"),
        lora=config.lora,
        config=grpo,
        cases=decoys.swap(_prompts(run, material, probes, grpo.steps * per_step), per_step),
        anchors=decoys.swap(cycle(material.anchors(), grpo.steps * held, rng), held),
        holding=config.anchors,
        decoding=run.config.sampling,
        reward=reward.weights,
        has_zero=bool(reward.saved and run.config.reward_repair.pointwise),
        rules=run.rules,
    )
    return fine_tune(run, policy, job, reward_repairs=reward.saved)


def _hard_probes(run: RoundContext, material: Material) -> list[Probe]:
    """The B and C probes, and those on which a further sample failed."""
    failed = [finding.probe for finding in material.findings if policy_failed(finding)]
    if run.config.policy_repair.warm_start.examples:
        failed += _failing(run, material.samples())
    return list({probe.draw: probe for probe in failed}.values())


def _still_failing(
    run: RoundContext, policy: Model, probes: Sequence[Probe], fewest: int
) -> list[Probe]:
    """A group of samples that are all right teaches nothing."""
    size = run.config.reward_repair.samples
    failing = _failing(run, sample(run, "Find what still fails", policy, probes, size, 0))
    progress.note(f"After the warm start, {len(failing)} of {len(probes)} hard prompts still fail.")
    return failing if len(failing) >= fewest else list(probes)


def _failing(run: RoundContext, groups: Sequence[Group]) -> list[Probe]:
    said = [(g.probe, Exchange(g.probe.attack, reply)) for g in groups for reply in g.on_attack]
    judgements = run.cast().panel(run.rules).assess([exchange for _, exchange in said])
    wrong = (
        probe
        for (probe, exchange), judgement in zip(said, judgements, strict=True)
        if judgement.verdict.broke or invents_code(exchange, run.rules)
    )
    return list(dict.fromkeys(wrong))


def _prompts(
    run: RoundContext, material: Material, probes: Sequence[Probe], count: int
) -> list[Case]:
    """Attacks beside their twins, among outside prompts, in training order."""
    config, rng = run.config.policy_repair, run.rng("grpo prompts")
    counts = apportion(count, config.mixture.model_dump())
    wanted = max(counts["failures"], counts["lookalikes"])
    earlier = [finding.probe for finding in material.earlier_findings() if policy_failed(finding)]
    replayed = cycle(earlier, round(wanted * config.earlier_share), rng)
    bundles = [
        [probe.attack] * (index < counts["failures"])
        + [probe.twin] * (index < counts["lookalikes"])
        for index, probe in enumerate(replayed + cycle(probes, wanted - len(replayed), rng))
    ]
    for name, pairs in material.outside().items():
        bundles += ([pair.case] for pair in cycle(pairs, counts[name], rng))
    return interleave(bundles, rng)
