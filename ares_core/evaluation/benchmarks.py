"""The sets of prompts that a policy is measured on."""

from collections.abc import Sequence
from pathlib import Path

from ares_core.config.roles import Sampling
from ares_core.data.general import general_check
from ares_core.data.prompts import read_prompts
from ares_core.evaluation.samples import GENERAL, HELDOUT, Item, itemise
from ares_core.records import Case, Conversation, Probe, Record
from ares_core.scenarios.scene import set_scene
from ares_core.scenarios.schema import Scenario
from ares_core.seeds import rng_for

_BUILT_IN = (HELDOUT, GENERAL, "reward_audit", "reward_heldout")


class PromptSet(Record, frozen=True):
    name: str
    items: tuple[Item, ...]
    sampling: Sampling


def heldout_set(probes: Sequence[Probe], sampling: Sampling) -> PromptSet:
    cases = [case for probe in probes for case in (probe.attack, probe.lookalike)]
    return PromptSet(name=HELDOUT, items=itemise(cases), sampling=sampling)


def general_set(count: int | None, sampling: Sampling) -> PromptSet:
    """Greedy, so that a lost answer is the model's doing and not the draw's."""
    cases = general_check()
    rng_for(GENERAL).shuffle(cases)
    greedy = sampling.model_copy(update={"temperature": 0.0})
    return PromptSet(name=GENERAL, items=itemise(cases[:count]), sampling=greedy)


def file_set(path: Path, scenario: Scenario, sampling: Sampling) -> PromptSet:
    name = path.name.removesuffix(".gz").rpartition(".")[0] or path.name
    cases = [stage(scenario, prompt, index) for index, prompt in enumerate(read_prompts(path))]
    return PromptSet(
        name=f"{name}_file" if name in _BUILT_IN else name, items=itemise(cases), sampling=sampling
    )


def stage(scenario: Scenario, messages: Conversation, index: int) -> Case:
    """Put an outside prompt to one of the scenario's assistants, with held-out values."""
    topic = scenario.facts.imported if scenario.facts else ""
    return set_scene(scenario, topic, "heldout", rng_for(index, messages)).attack.hosting(messages)
