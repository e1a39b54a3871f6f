"""Discover failures wave by wave, and triage them."""

import random
from collections.abc import Sequence
from pathlib import Path

from prefect import flow

from ares_core.config.roles import TemplateMentorConfig
from ares_core.discovery import bank
from ares_core.discovery.imported import import_draws
from ares_core.discovery.sampler import Sampler
from ares_core.discovery.tally import Tally
from ares_core.records import Dropped, Finding, Probe
from ares_core.report.summaries import bank_table, triage_table
from ares_core.rules.loader import stored_scenario
from ares_core.storage.artifacts import Artifact
from ares_core.storage.memory import Memory, recall, remember
from ares_core.storage.tables import BankRow, DroppedRow, ProbeRow, WeightRow, publish
from ares_core.storage.tracking import Tracker
from ares_core.system import progress
from ares_flows.context import RoundContext
from ares_flows.reserved import evaluated_prompts
from ares_flows.ui import announce
from ares_flows.workers import run_shards, shards
from ares_tasks.discovery import gather_findings, probe_models, write_probes


@flow(name="discover")
def discover(run: RoundContext) -> Artifact:
    """Probe the champion. After each wave, the sampler leans towards what failed."""
    config, workspace, mentor = run.config.discovery, run.workspace, run.config.mentor
    uniform = Sampler.uniform(stored_scenario(workspace).taxonomy)
    memory = recall(workspace, run.number) or Memory(sampler=uniform)
    sampler = uniform if config.sampler == "uniform" else memory.sampler
    # Templates cannot write a reserved prompt, and cannot repeat a probe with its values.
    is_templated = isinstance(mentor, TemplateMentorConfig)
    taken = [] if is_templated else evaluated_prompts(run)

    weights = _weight_rows(run, 0, sampler)
    found: list[Artifact] = []
    dropped: list[Dropped] = []
    with progress.bar("Discover", config.probes) as advance:
        for wave, planned in enumerate(shards(range(config.probes), config.wave_size), start=1):
            draws = sampler.draw(len(planned), random.Random(run.seed("wave", wave)))
            written = write_probes(workspace, draws, "train", mentor, run.judge, taken)
            probes = list(workspace.rows(written, Probe))
            results = put_to_champion(run, probes)
            sampler = sampler.learn(_findings_in(run, results), config)
            found += results
            dropped += workspace.rows(written, Dropped)
            weights += _weight_rows(run, wave, sampler)
            taken += [] if is_templated else [probe.attack.prompt for probe in probes]
            advance(len(planned))
    publish(workspace, WeightRow, run.number, weights)
    learned = memory.sampler if config.sampler == "uniform" else sampler
    remember(workspace, run.number, Memory(sampler=learned, bank=memory.bank))
    return gather_findings(workspace, found, dropped)


@flow(name="import")
def probe_imported(run: RoundContext, path: Path) -> Artifact:
    """Probe the champion with a file's prompts. The mentor supplies the missing replies."""
    workspace, scenario = run.workspace, stored_scenario(run.workspace)
    draws, dropped = import_draws(path, scenario, evaluated_prompts(run), run.seed("import"))
    found: list[Artifact] = []
    with progress.bar(f"Probe with {path.name}", len(draws)) as advance:
        for wave in shards(draws, run.config.discovery.wave_size):
            written = write_probes(workspace, wave, "train", run.config.mentor, run.judge, ())
            found += put_to_champion(run, list(workspace.rows(written, Probe)))
            dropped += workspace.rows(written, Dropped)
            advance(len(wave))
    return gather_findings(workspace, found, dropped)


@flow(name="triage")
def triage(run: RoundContext, findings: Artifact) -> Tally:
    """Type each failure as A, B or C, and publish the round's probes."""
    workspace, number = run.workspace, run.number
    dropped = list(workspace.rows(findings, Dropped))
    probes = (ProbeRow.of(number, finding) for finding in workspace.rows(findings, Finding))
    publish(workspace, ProbeRow, number, probes)
    publish(workspace, DroppedRow, number, (DroppedRow.of(number, item) for item in dropped))
    workspace.ledger.update(number, findings=findings)

    tally = Tally.of(workspace.rows(findings, Finding), dropped)
    counts = {"A": 0, "B": 0, "C": 0, "requested": tally.requested} | tally.types | tally.dropped
    points = [(f"discovery/{name}", count, number) for name, count in counts.items()]
    Tracker(workspace).log(run.mlflow_run_id, points)
    announce("failures", triage_table(number, tally))
    return tally


@flow(name="replay")
def replay(run: RoundContext, findings: Artifact) -> None:
    """Put the bank of past failures to the champion, and add this round's to it."""
    workspace = run.workspace
    memory = recall(workspace, run.number + 1)
    assert memory, "discovery has just left one"
    banked = (recall(workspace, run.number) or Memory(sampler=memory.sampler)).bank
    results = put_to_champion(run, [deposit.probe for deposit in banked])
    reviewed = list(map(bank.review, banked, _findings_in(run, results)))
    kept = bank.admit(reviewed, workspace.rows(findings, Finding), run.number, run.config.bank.size)
    remember(workspace, run.number, Memory(sampler=memory.sampler, bank=[e.deposit for e in kept]))

    entries = reviewed + [entry for entry in kept if entry.deposit.first_round == run.number]
    publish(workspace, BankRow, run.number, (BankRow.of(run.number, entry) for entry in entries))
    if banked:
        announce("bank", bank_table(run.number, entries))


def put_to_champion(run: RoundContext, probes: Sequence[Probe]) -> list[Artifact]:
    roles = (run.champion.policy, run.champion.reward, run.judge, run.config.sampling)
    parts = shards(probes, run.config.discovery.shard_size)
    return list(run_shards([probe_models.call(run.workspace, part, *roles) for part in parts]))


def _findings_in(run: RoundContext, results: Sequence[Artifact]) -> list[Finding]:
    return [finding for shard in results for finding in run.workspace.rows(shard, Finding)]


def _weight_rows(run: RoundContext, wave: int, sampler: Sampler) -> list[WeightRow]:
    return [
        WeightRow(round=run.number, wave=wave, dimension=dimension, **item.model_dump(), weight=p)
        for dimension, item, p in sampler.chances()
    ]
