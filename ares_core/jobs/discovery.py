"""Discover failures wave by wave, and triage them."""

from itertools import count
from pathlib import Path

from ares_core.discovery import bank
from ares_core.discovery.bank import Memory
from ares_core.discovery.imported import import_draws
from ares_core.discovery.probing import run_probes
from ares_core.discovery.search import Listed, Sampled, Search
from ares_core.discovery.tally import Tally
from ares_core.engine.heldout import evaluated_prompts, open_search, put_waves
from ares_core.engine.job import Run
from ares_core.metrics.decisions import decide_discovery
from ares_core.records import Decision, Finding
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


def discover(run: Run) -> tuple[Artifact, Decision]:
    """Probe the champion. After each wave, the sampler leans towards what failed."""
    config, memory = run.config.discovery, recall(run.workspace, run.number)
    search = open_search(run, run.client, run.champion.policy, run.champion.reward, memory)

    def show(findings: list[Finding]) -> None:
        progress.note(first_failures(findings))

    source = Sampled(config.probes, (run.rng("wave", number) for number in count(1)), show)
    weights = [search.samplers]
    put_waves(run, "Discover", search, source, lambda: weights.append(search.samplers))
    run.recorder.weights(weights)
    triaged = _triage(run, search)
    if not run.plan.is_guest:
        learned = {} if config.sampler == "uniform" else dict(search.samplers)
        archive = search.state.archive.as_of(run.number)
        _replay(
            run,
            search,
            Memory(samplers=memory.samplers | learned, bank=memory.bank, archive=archive),
        )
    return triaged


def probe_imported(run: Run, path: Path) -> tuple[Artifact, Decision]:
    """Probe the champion with a file's prompts. The mentor supplies the missing replies."""
    search = open_search(run, run.client, run.champion.policy, run.champion.reward, Memory())
    draws, barred = import_draws(path, run.rules, evaluated_prompts(run), run.seed("import"))
    search.dropped += barred
    put_waves(run, f"Probe with {path.name}", search, Listed(draws))
    return _triage(run, search)


def _triage(run: Run, search: Search) -> tuple[Artifact, Decision]:
    findings = run.recorder.findings(search.findings, search.dropped)
    tally = Tally(search.findings, search.dropped)
    run.runtime.show("failures", triage_table(run.number, tally))
    run.runtime.show("search", search_table(run.number, tally))
    run.runtime.pin("examples", example_table(run.number, search.findings))
    if len(run.rules) > 1:
        run.runtime.show("rules", rule_table(run.number, tally))
    return findings, decide_discovery(tally, run.config.gate)


def _replay(run: Run, search: Search, memory: Memory) -> None:
    """Put the bank of past failures to the champion, and add this round's to it."""
    due = [deposit for deposit in memory.bank if deposit.probe.draw.rule in search.samplers]
    replayed = run_probes([deposit.probe for deposit in due], search.runner, search.reward)
    reviewed = list(map(bank.review, due, replayed))
    kept = bank.admit(reviewed, search.findings, run.number, run.config.bank.size)
    entries = reviewed + [entry for entry in kept if entry.deposit.first_round == run.number]
    # The failures of a rule that this config leaves out wait for its return.
    idle = [deposit for deposit in memory.bank if deposit.probe.draw.rule not in search.samplers]
    deposits = [*(entry.deposit for entry in kept), *idle]
    run.recorder.bank(entries, memory.model_copy(update={"bank": tuple(deposits)}))
    if due:
        run.runtime.show("bank", bank_table(run.number, entries))
