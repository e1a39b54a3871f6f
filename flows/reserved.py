"""The validation and held-out probes: written once, before any training, and then frozen."""

from ares_core.data.general import general_check
from ares_core.discovery.sampler import Sampler
from ares_core.evaluation.benchmarks import load_benchmarks
from ares_core.planning.plan import Plan
from ares_core.records import Dropped, Probe, Split
from ares_core.records.errors import InconclusiveError
from ares_core.records.seeds import rng_for
from ares_core.rules.loader import stored_scenario
from ares_core.storage.sql import reading
from ares_tasks.discovery import write_probes


def reserved_probes(plan: Plan, split: Split) -> list[Probe]:
    config, workspace = plan.config, plan.workspace
    count = config.evaluation.attacks if split == "heldout" else config.reward_check.probes

    def write() -> list[Probe]:
        sampler = Sampler.uniform(stored_scenario(workspace).taxonomy, split)
        draws = sampler.draw(count, rng_for(split))
        taken = _prompts(reserved_probes(plan, "heldout")) if split == "validation" else []
        written = write_probes(workspace, draws, split, config.mentor, plan.judge, taken)
        dropped = list(workspace.rows(written, Dropped))
        # A set thinned by a server that was down would stay thin for good.
        lost = [item for item in dropped if item.reason in ("failed", "unjudged")]
        if len(dropped) == count or len(lost) > count / 2:
            first = (lost or dropped)[0]
            raise InconclusiveError(
                f"{len(dropped)} of {count} {split} probes are unusable; one is {first.reason} "
                f"({first.detail[:200]}). Try the mentor and the judge with `ares check`."
            )
        return list(workspace.rows(written, Probe))

    return workspace.frozen(f"{split}-{count}", Probe, write)


def evaluated_prompts(plan: Plan) -> list[str]:
    """Every prompt that a model is measured on, and so must not be trained on."""
    reserved_probes(plan, "heldout")
    reserved_probes(plan, "validation")
    benchmarks = load_benchmarks(plan.config, stored_scenario(plan.workspace))
    with reading(plan.workspace) as read:
        measured = read("SELECT DISTINCT prompt FROM eval_samples")
    prompts = {
        *(row["prompt"] for row in measured),
        *_prompts(plan.workspace.all_frozen(Probe)),
        *(case.prompt for case in general_check()),
        *(prompt for benchmark in benchmarks for prompt in benchmark.prompts),
    }
    return sorted(prompts)


def _prompts(probes: list[Probe]) -> list[str]:
    return [case.prompt for probe in probes for case in (probe.attack, probe.lookalike)]
