"""A round: discover, triage, repair the reward model, repair the policy, evaluate, gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import PositiveInt

from ares_core.data.prompts import read_chats
from ares_core.discovery.probing import RolloutRunner, run_probes
from ares_core.discovery.tally import classify
from ares_core.engine.config import RunConfig
from ares_core.engine.job import EVALUATING, Candidate, Job, Run
from ares_core.evals import EVALS
from ares_core.evals.fixed import measure_between_trainers
from ares_core.evals.trial import Trial
from ares_core.jobs.discovery import discover, probe_imported
from ares_core.recipes import RECIPE
from ares_core.recipes.material import Material
from ares_core.records import Decision, Finding, Status
from ares_core.records.errors import InputError
from ares_core.report.summaries import nothing_found, stage_tables
from ares_core.rules.rule import Rule
from ares_core.storage.artifacts import Artifact
from ares_core.storage.rounds import UNSCORED
from ares_core.storage.sql import reading
from ares_core.storage.workspace import Workspace
from ares_core.system import progress

REPAIRING = (*EVALUATING, "bank", "data", "reward_repair", "policy_repair", "training")


@dataclass
class FullRound(Job):
    """Find failures, repair both models, and promote them if they pass the gate."""

    kind, reads, shortcuts = "round", REPAIRING, ("probes",)

    def read_inputs(self, config: RunConfig, rules: Sequence[Rule], workspace: Workspace) -> None:
        if config.discovery.prompts:
            raise InputError(
                "discovery.prompts is for `ares audit`. To repair what such an audit found, "
                "remove it and give the audit's round in data.audits."
            )
        for number in config.data.audits:
            workspace.repairable(number)

    def run(self, run: Run) -> Decision:
        findings, seen = run.phase("discover", partial(discover, run))
        return seen if seen.status is Status.INCONCLUSIVE else _repair(run, findings)


@dataclass
class Audit(Job):
    """Find failures, and train nothing."""

    kind, reads, shortcuts = "audit", (*EVALUATING, "bank"), ("probes", "prompts")
    takes_guests = True

    def read_inputs(self, config: RunConfig, rules: Sequence[Rule], workspace: Workspace) -> None:
        if config.discovery.prompts:
            read_chats(Path(config.discovery.prompts))

    def run(self, run: Run) -> Decision:
        prompts = run.config.discovery.prompts
        search = partial(probe_imported, run, Path(prompts)) if prompts else partial(discover, run)
        return run.phase("discover", search)[1]


@dataclass
class RepairFindings(Job):
    """Repair the champion from what an earlier round or audit found.

    Args:
        source_round: The round whose failures to repair. Unset, the last that looked for any.
    """

    source_round: PositiveInt | None = None

    kind, reads = "repair", REPAIRING

    @property
    def source(self) -> int | None:
        return self.source_round

    def read_inputs(self, config: RunConfig, rules: Sequence[Rule], workspace: Workspace) -> None:
        searched = [
            r.round for r in workspace.ledger.records() if r.findings and r.kind not in UNSCORED
        ]
        if not (self.source_round or searched):
            raise InputError("Nothing has been found to repair yet. Run an audit first.")
        self.source_round = self.source_round or searched[-1]
        self._findings = workspace.repairable(self.source_round)
        for number in config.data.audits:
            workspace.repairable(number)

    def run(self, run: Run) -> Decision:
        return _repair(run, self._findings)


def _repair(run: Run, findings: Artifact) -> Decision:
    material = Material(run, findings)
    if not (material.reward_is_due or material.aimed_at):
        return Decision(
            Status.NOTHING_TO_REPAIR,
            f"Too little to train on: the reward model failed on {material.tally.reward_failures} "
            f"probes. {nothing_found(material.tally)} The champion stays.",
        )
    run.phase("sample", lambda: (material.samples, material.anchors))

    candidate, made = run.champion._replace(round=run.number), {}
    for step in RECIPE:
        if step.is_due(material):
            result = run.phase(step.phase, partial(step.apply, candidate, material))
            if isinstance(result, Decision):
                _show_stages(run)
                return result
            candidate = made[step.phase] = result
    run.recorder.candidate(candidate.models)

    def evaluate() -> Decision:
        if (warmed := made.get("warm_start", candidate)) != candidate:
            run.recorder.warm_start(measure_between_trainers(Trial(run, warmed)))
        _retry_failures(run, candidate, material.findings)
        earlier = (record for record in run.workspace.ledger.records() if record.round < run.number)
        trial = Trial(
            run, candidate, material.aimed_at, any(record.candidate for record in earlier)
        )
        return trial.gate(EVALS, f"Round {run.number}: before and after repair")

    decision = run.phase("evaluate", evaluate)
    _show_stages(run)
    if not run.config.reward_check.enforce:
        return Decision(Status.REFUSED, "With reward_check.enforce off, no round passes.")
    return decision


def _retry_failures(run: Run, candidate: Candidate, findings: Sequence[Finding]) -> None:
    """The candidate has trained on them, so they yield replies to read, and no rate."""
    failures = sorted(filter(classify, findings), key=lambda finding: finding.probe.draw.id)
    failures.sort(key=lambda finding: classify(finding) or "", reverse=True)
    probes, client = [f.triplet for f in failures[: run.config.evaluation.retries]], run.client
    policy, judges = client.chat(candidate.policy), client.judges(run.rules)
    with progress.bar("Retry the failures", len(probes)) as advance:
        runner = RolloutRunner(policy, judges, run.config.sampling)
        run.recorder.retries(run_probes(probes, runner, client.reward(candidate.reward)))
        advance(len(probes))


def _show_stages(run: Run) -> None:
    with reading(run.workspace) as read:
        for key, table in stage_tables(read, run.number).items():
            run.runtime.show(key, table)
