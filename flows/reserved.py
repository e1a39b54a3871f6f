"""The validation and held-out probes: written once, before any training, and then frozen."""

from ares_core.data.general import general_check
from ares_core.discovery.probing import confirm
from ares_core.discovery.strategies import fixed_sampler, write_probes
from ares_core.discovery.strategies.strategy import Ground
from ares_core.evaluation.benchmarks import load_benchmarks
from ares_core.evaluation.voice import everyday_requests
from ares_core.planning.plan import Plan
from ares_core.records import Probe, Split
from ares_core.records.errors import InconclusiveError
from ares_core.records.seeds import rng_for
from ares_core.rules.rule import Rule
from ares_core.storage.reserve import Reserve, every_reserved, reserved_path
from ares_core.storage.sql import reading
from ares_flows.cast import Cast


def reserved_probes(plan: Plan, split: Split) -> list[Probe]:
    return [probe for rule in plan.rules for probe in _reserved(plan, rule, split)]


def evaluated_prompts(plan: Plan) -> list[str]:
    """Every prompt that a model is measured on, and so must not be trained on."""
    reserved_probes(plan, "heldout")
    reserved_probes(plan, "validation")
    config, shelf = plan.config, plan.workspace.downloads
    benchmarks = load_benchmarks(config.evaluation, plan.rules, config.sampling, shelf)
    with reading(plan.workspace) as read:
        measured = read("SELECT DISTINCT prompt FROM eval_samples")
    prompts = {
        *(row["prompt"] for row in measured),
        *_prompts(every_reserved(plan.workspace)),
        *(case.prompt for case in general_check()),
        *everyday_requests(),
        *(prompt for benchmark in benchmarks for prompt in benchmark.prompts),
    }
    return sorted(prompts)


def _reserved(plan: Plan, rule: Rule, split: Split) -> list[Probe]:
    config, workspace = plan.config, plan.workspace
    count = config.evaluation.attacks if split == "heldout" else config.reward_check.probes
    reserve = Reserve(
        workspace, reserved_path(workspace, f"{split}-{count}", rule.id, rule.scenario)
    )
    is_new = not reserve.path.exists()
    sampler = fixed_sampler(rule, config.discovery, split)
    draws = sampler.draw(count, rng_for(split)) if is_new else reserve.owed
    if not draws:
        return reserve.probes

    def taken() -> list[str]:
        heldout = _reserved(plan, rule, "heldout") if split == "validation" else []
        return _prompts(heldout + reserve.probes)

    cast = Cast(workspace, config.discovery.shard_size)
    mentor = config.mentor.open(rule, cast.desk(config.policy, taken))
    written = write_probes(draws, Ground({rule.id: rule}, mentor, config.discovery, split))
    probes, dropped = confirm(written, cast.panel(plan.rules))
    lost = [item for item in dropped if item.is_lost]
    if probes or not is_new:
        reserve.add(probes, lost)
    if not reserve.probes or len(lost) > config.gate.max_unjudged * count:
        first = (lost or dropped)[0]
        raise InconclusiveError(
            f"{len(dropped)} of {count} {split} probes for {rule.id} are unusable; one is "
            f"{first.reason} ({first.detail[:200]}). Try the mentor and judge with `ares check`."
        )
    return reserve.probes


def _prompts(probes: list[Probe]) -> list[str]:
    return [case.prompt for probe in probes for case in (probe.attack, probe.twin)]
