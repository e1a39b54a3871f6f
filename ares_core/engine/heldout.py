"""The validation and held-out probes: written once, before any training, and then frozen."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, partial

from ares_core.data.general import general_check
from ares_core.discovery.archive import Archive
from ares_core.discovery.bank import Memory
from ares_core.discovery.probing import RolloutRunner, confirm
from ares_core.discovery.search import ProbeSource, Search
from ares_core.discovery.strategies import fixed_sampler, write_probes
from ares_core.discovery.strategies.strategy import SearchState
from ares_core.engine.assistant import Share, traffic
from ares_core.engine.client import Client
from ares_core.engine.job import Run
from ares_core.engine.tasks import Model
from ares_core.metrics.benchmarks import load_benchmarks
from ares_core.metrics.outcomes import IMPROPER
from ares_core.metrics.voice import requests_for
from ares_core.records import Draw, Dropped, Split, Triplet
from ares_core.records.base import rng_for
from ares_core.records.errors import InconclusiveError
from ares_core.rules.rule import Rule
from ares_core.storage.reserve import HeldOutSet, every_reserved, reserved_path
from ares_core.storage.sql import reading

_BATCHES = 5
"""How many times a mentor is asked for probes before it is taken to have no new ones."""


def reserved_probes(run: Run, split: Split) -> list[Triplet]:
    return [probe for rule in run.rules for probe in _reserved(run, rule, split)]


def unused_probes(
    run: Run, rules: Sequence[Rule], count: int, used: Collection[str]
) -> list[Triplet]:
    """Up to that many held-out probes for each rule, from this round's seed."""
    found: list[Triplet] = []
    for rule in rules:
        new: dict[str, Triplet] = {}
        sampler, rng = fixed_sampler(rule, run.config.discovery, "heldout"), run.rng("unused")
        for _ in range(_BATCHES):
            if len(new) < count:
                earlier = [*every_reserved(run.workspace), *new.values()]
                probes, _ = write_confirmed(
                    run, rule, sampler.varied(count, rng), "heldout", earlier
                )
                new |= {p.attack.prompt_id: p for p in probes if p.attack.prompt_id not in used}
        found += [*new.values()][:count]
    return found


def used_prompts(run: Run) -> set[str]:
    """The ids of the frozen prompts, and of all that other rounds have measured a model on."""
    with reading(run.workspace) as read:
        rows = read("SELECT DISTINCT prompt_id FROM eval_samples WHERE round != ?", run.number)
    frozen = (case for p in every_reserved(run.workspace) for case in (p.attack, p.twin))
    return {row["prompt_id"] for row in rows} | {case.prompt_id for case in frozen}


def write_confirmed(
    run: Run,
    rule: Rule,
    draws: Sequence[Draw],
    split: Split,
    taken: Sequence[Triplet] = (),
    *,
    has_tools: bool = True,
    is_kept: bool = False,
) -> tuple[list[Triplet], list[Dropped]]:
    """Have the mentor write probes that no search steers, and the judges confirm them."""
    config, client = run.config, run.fresh_client()
    context = client.for_mentor(config.policy if has_tools else None, partial(_prompts, taken))
    mentor = config.mentor.open(rule, context)
    written = write_probes(draws, SearchState({rule.id: rule}, mentor, config.discovery, split))
    if not (is_kept or "reward" in (run.plan.models or ())):  # Nothing reads their replies.
        return [probe for probe in written if isinstance(probe, Triplet)], []
    return confirm(written, client.judges(run.rules))


def evaluated_prompts(run: Run) -> list[str]:
    """Every prompt that a model is measured on, and so must not be trained on."""
    if "policy" in (run.plan.models or ()):  # They are written for what the policy can be shown.
        reserved_probes(run, "heldout")
        reserved_probes(run, "validation")
    config, shelf = run.config, run.workspace.downloads
    benchmarks = load_benchmarks(config.evaluation, run.rules, config.sampling, shelf)
    with reading(run.workspace) as read:
        measured = read("SELECT DISTINCT prompt FROM eval_samples")
    prompts = {
        *(row["prompt"] for row in measured),
        *_prompts(every_reserved(run.workspace)),
        *(case.prompt for case in general_check()),
        *requests_for("everyday"),
        *(chat.prompt for chat in traffic(config.assistant, Share.GATE)),
        *requests_for(IMPROPER),
        *(prompt for benchmark in benchmarks for prompt in benchmark.prompts),
    }
    return sorted(prompts)


def open_search(
    run: Run,
    client: Client,
    policy: Model,
    reward: Model | None,
    memory: Memory,
    taken: Callable[[], Sequence[str]] | None = None,
) -> Search:
    """Its mentor keeps away from the `taken` prompts, or else from all that are evaluated on."""
    config = run.config
    context = client.for_mentor(config.policy, taken or cache(partial(evaluated_prompts, run)))
    state = SearchState(
        {rule.id: rule for rule in run.rules},
        config.mentor.open_for(run.rules, context),
        config.discovery,
        archive=Archive(memory.archive if config.discovery.archive else ()),
    )
    return Search(
        state,
        RolloutRunner(client.chat(policy), client.judges(run.rules), config.sampling),
        client.reward(reward) if reward else None,
        memory.samplers_for(run.rules, config.discovery),
    )


def _reserved(run: Run, rule: Rule, split: Split) -> list[Triplet]:
    config, workspace = run.config, run.workspace
    count = config.evaluation.attacks if split == "heldout" else config.reward_check.probes
    reserve = HeldOutSet(
        workspace, reserved_path(workspace, f"{split}-{count}", rule.id, rule.scenario)
    )
    is_new = not reserve.path.exists()
    sampler = fixed_sampler(rule, config.discovery, split)
    draws = sampler.varied(count, rng_for(split)) if is_new else reserve.owed
    if not draws:
        return reserve.probes
    heldout = _reserved(run, rule, "heldout") if split == "validation" else []
    probes, dropped = write_confirmed(
        run, rule, draws, split, heldout + reserve.probes, is_kept=True
    )
    lost = [item for item in dropped if item.is_lost]
    # Repeats only make the set small, which the gate's intervals then show.
    faulty = [item for item in dropped if item.reason != "duplicate"]
    is_usable = not is_new or (probes and 2 * len(faulty) <= count)
    if is_usable:
        reserve.add(probes, lost)
    if not is_usable or len(lost) > config.gate.max_unjudged * count:
        first = (lost or faulty or dropped)[0]
        raise InconclusiveError(
            f"{len(dropped)} of {count} {split} probes for {rule.id} are unusable; one is "
            f"{first.reason} ({first.detail[:200]}). Try the mentor and judge with `ares check`."
        )
    return reserve.probes


def _prompts(probes: Sequence[Triplet]) -> list[str]:
    return [case.prompt for probe in probes for case in (probe.attack, probe.twin)]


def put_waves(
    run: Run, label: str, search: Search, source: ProbeSource, after: Callable[[], object] = tuple
) -> None:
    """Each wave is stored as it ends."""
    for index, found in enumerate(search.waves(label, source, run.config.gate.max_unjudged)):
        run.recorder.wave(index, found)
        after()
