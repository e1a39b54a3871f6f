"""The validation and held-out probes: written once, before any training, and then frozen."""

from ares_core.discovery.sampler import Sampler
from ares_core.errors import AresError
from ares_core.preflight import Plan, stored_scenario
from ares_core.records import Dropped, Probe, Split
from ares_core.seeds import rng_for
from ares_tasks.discovery import write_probes


def reserved_probes(plan: Plan, split: Split) -> list[Probe]:
    config, workspace = plan.config, plan.workspace
    count = config.evaluation.attacks if split == "heldout" else config.reward_check.probes

    def write() -> list[Probe]:
        draws = Sampler.uniform(stored_scenario(workspace).taxonomy, split).draw(
            count, rng_for(split)
        )
        written = write_probes(workspace, draws, split, config.mentor, plan.judge)
        probes = list(workspace.rows(written, Probe))
        if not probes:
            first = next(workspace.rows(written, Dropped))
            raise AresError(
                f"None of {count} {split} probes is usable (the first is {first.reason}: "
                f"{first.detail}). Check the mentor and the judge with `ares check`."
            )
        return probes

    return workspace.frozen(f"{split}-{count}", Probe, write)
