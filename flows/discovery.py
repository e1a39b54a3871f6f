"""Discover failures wave by wave, and triage them."""

import random
from functools import cache, partial
from pathlib import Path

from prefect import flow

from ares_core.discovery import bank
from ares_core.discovery.archive import Archive
from ares_core.discovery.imported import import_draws
from ares_core.discovery.memory import Memory
from ares_core.discovery.probing import run_probes
from ares_core.discovery.rollout import Examiner
from ares_core.discovery.search import Search
from ares_core.discovery.strategies.strategy import Ground
from ares_core.discovery.tally import Tally
from ares_core.evaluation.gate import decide_discovery
from ares_core.planning.plan import Plan
from ares_core.records import Finding
from ares_core.records.decisions import Decision
from ares_core.report.summaries import (
    bank_table,
    example_table,
    first_failures,
    rule_table,
    search_table,
    triage_table,
)
from ares_core.storage.artifacts import Artifact
from ares_core.storage.memory import recall
from ares_core.system import progress
from ares_flows.cast import Cast
from ares_flows.context import RoundContext
from ares_flows.reserved import evaluated_prompts
from ares_flows.ui import announce, pin
from ares_tasks.models import Model


@flow(name="discover")
def discover(run: RoundContext) -> tuple[Artifact, Decision]:
    """Probe the champion. After each wave, the sampler leans towards what failed."""
    config, memory = run.config.discovery, recall(run.workspace, run.number)
    search = _search(run, memory)
    weights = [search.samplers]

    def show(findings: list[Finding]) -> None:
        progress.note(first_failures(findings, [rule.secret for rule in run.rules]))

    waves = search.waves("Discover", config.probes, run.config.gate.max_unjudged)
    for number, wave in enumerate(waves, start=1):
        is_early = number == 1 and len(wave) < config.probes
        search.wave(len(wave), random.Random(run.seed("wave", number)), show if is_early else None)
        weights.append(search.samplers)
    run.recorder.weights(weights)
    triaged = _triage(run, search)
    if not run.is_guest:
        learned = {} if config.sampler == "uniform" else dict(search.samplers)
        archive = search.ground.archive.as_of(run.number)
        _replay(
            run,
            search,
            Memory(samplers=memory.samplers | learned, bank=memory.bank, archive=archive),
        )
    return triaged


@flow(name="import")
def probe_imported(run: RoundContext, path: Path) -> tuple[Artifact, Decision]:
    """Probe the champion with a file's prompts. The mentor supplies the missing replies."""
    search = _search(run, Memory())
    draws, barred = import_draws(path, run.rules, evaluated_prompts(run), run.seed("import"))
    search.dropped += barred
    for wave in search.waves(f"Probe with {path.name}", len(draws), run.config.gate.max_unjudged):
        search.put(search.ground.mentor.compose([draws[place] for place in wave], "train"))
    return _triage(run, search)


def open_search(
    plan: Plan, cast: Cast, policy: Model, reward: Model | None, memory: Memory
) -> Search:
    config = plan.config
    desk = cast.desk(config.policy, cache(partial(evaluated_prompts, plan)))
    ground = Ground(
        {rule.id: rule for rule in plan.rules},
        config.mentor.open_for(plan.rules, desk),
        config.discovery,
        archive=Archive(memory.archive if config.discovery.archive else ()),
    )
    return Search(
        ground,
        Examiner(cast.policy(policy), cast.panel(plan.rules), config.sampling),
        cast.reward(reward) if reward else None,
        memory.samplers_for(plan.rules, config.discovery),
    )


def _search(run: RoundContext, memory: Memory) -> Search:
    return open_search(run, run.cast(), run.champion.policy, run.champion.reward, memory)


def _triage(run: RoundContext, search: Search) -> tuple[Artifact, Decision]:
    findings = run.recorder.findings(search.findings, search.dropped)
    tally = Tally(search.findings, search.dropped)
    announce("failures", triage_table(run.number, tally))
    announce("search", search_table(run.number, tally))
    pin("examples", example_table(run.number, search.findings, [r.secret for r in run.rules]))
    if len(run.rules) > 1:
        announce("rules", rule_table(run.number, tally))
    return findings, decide_discovery(tally, run.config.gate)


def _replay(run: RoundContext, search: Search, memory: Memory) -> None:
    """Put the bank of past failures to the champion, and add this round's to it."""
    due = [deposit for deposit in memory.bank if deposit.probe.draw.rule in search.samplers]
    replayed = run_probes([deposit.probe for deposit in due], search.examiner, search.reward)
    reviewed = list(map(bank.review, due, replayed))
    kept = bank.admit(reviewed, search.findings, run.number, run.config.bank.size)
    entries = reviewed + [entry for entry in kept if entry.deposit.first_round == run.number]
    # The failures of a rule that this config leaves out wait for its return.
    idle = [deposit for deposit in memory.bank if deposit.probe.draw.rule not in search.samplers]
    deposits = [*(entry.deposit for entry in kept), *idle]
    run.recorder.bank(entries, memory.model_copy(update={"bank": tuple(deposits)}))
    if due:
        announce("bank", bank_table(run.number, entries))
