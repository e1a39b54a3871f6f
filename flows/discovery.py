"""Discover failures wave by wave, and triage them."""

import random
from collections.abc import Sequence

from prefect import flow

from ares_core import progress
from ares_core.discovery.sampler import Sampler
from ares_core.discovery.tally import Tally
from ares_core.preflight import stored_scenario
from ares_core.records import Dropped, Finding, Probe
from ares_core.report.summaries import triage_table
from ares_core.storage.artifacts import Artifact
from ares_core.storage.tables import DroppedRow, ProbeRow, WeightRow, publish
from ares_core.storage.tracking import Tracker
from ares_flows.announce import announce
from ares_flows.context import RoundContext, run_shards, shards
from ares_tasks.discovery import gather_findings, probe_models, write_probes


@flow(name="discover")
def discover(run: RoundContext) -> Artifact:
    """Probe the champion. After each wave, the sampler leans towards what failed."""
    config, workspace = run.config.discovery, run.workspace
    sampler = Sampler.uniform(stored_scenario(workspace).taxonomy)
    weights = _weight_rows(run, 0, sampler)
    found: list[Artifact] = []
    dropped: list[Dropped] = []
    with progress.bar("Discover", config.probes) as advance:
        for wave, planned in enumerate(shards(range(config.probes), config.wave_size), start=1):
            draws = sampler.draw(len(planned), random.Random(run.seed("wave", wave)))
            written = write_probes(workspace, draws, "train", run.config.mentor, run.judge)
            results = put_to_champion(run, list(workspace.rows(written, Probe)))
            findings = [row for shard in results for row in workspace.rows(shard, Finding)]
            sampler = sampler.learn(findings, config)
            found += results
            dropped += workspace.rows(written, Dropped)
            weights += _weight_rows(run, wave, sampler)
            advance(len(planned))
    publish(workspace, WeightRow, run.number, weights)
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


def put_to_champion(run: RoundContext, probes: Sequence[Probe]) -> list[Artifact]:
    roles = (run.champion.policy, run.champion.reward, run.judge, run.config.sampling)
    parts = shards(probes, run.config.discovery.shard_size)
    return list(run_shards(run, [probe_models.call(run.workspace, part, *roles) for part in parts]))


def _weight_rows(run: RoundContext, wave: int, sampler: Sampler) -> list[WeightRow]:
    return [
        WeightRow(round=run.number, wave=wave, dimension=dimension, **item.model_dump(), weight=p)
        for dimension, item, p in sampler.chances()
    ]
