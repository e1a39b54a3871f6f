"""ARES from Python. The names in `__all__` keep working in every later release."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ares_core.engine.assistant import rules_of
from ares_core.engine.config import RunConfig
from ares_core.engine.exporting import export_champion
from ares_core.engine.job import Job
from ares_core.engine.preflight import check_judges, prepare
from ares_core.engine.runtime import Runtime
from ares_core.jobs import takeaway
from ares_core.jobs.gate import Evaluate, GateModel
from ares_core.jobs.harden import Harden
from ares_core.jobs.lifecycle import run_job
from ares_core.jobs.revision import follow_labels
from ares_core.jobs.reward import AuditReward, RepairRewardAlone
from ares_core.jobs.round import Audit, FullRound
from ares_core.jobs.scan import Scan
from ares_core.records import Metric, Status, Verdict
from ares_core.records.errors import AresError, InputError
from ares_core.report.page import write_report
from ares_core.scanning.comparing import Comparison, Moves, compare_rounds, rejudge_round
from ares_core.scanning.output import write_junit
from ares_core.scanning.results import RuleResult
from ares_core.storage import champion
from ares_core.storage.labels import add_persons_label, find_finding
from ares_core.storage.migration import bring_up_to_date, migrate
from ares_core.storage.rounds import Round
from ares_core.storage.sql import connect
from ares_core.storage.workspace import Workspace
from ares_deployments.configuration import load_config
from ares_deployments.prefect_server import orchestration

__all__ = [
    "AresError",
    "audit",
    "audit_reward",
    "compare",
    "connect",
    "evaluate",
    "export",
    "export_data",
    "gate",
    "harden",
    "label",
    "load_config",
    "reject",
    "rejudge",
    "repair_reward",
    "run",
    "scan",
]


class ScanResult(NamedTuple):
    record: Round
    results: list[RuleResult]


class RewardAudit(NamedTuple):
    record: Round
    metrics: list[Metric]
    warnings: list[str]


def run(config: RunConfig, workspace: str | Path) -> Round:
    """Run the next round, or the rest of an interrupted one. A refusal is a result, no error."""
    return carry_out(FullRound(), config, workspace)


def audit(config: RunConfig, workspace: str | Path) -> Round:
    """Discover and triage, and train nothing."""
    return carry_out(Audit(), config, workspace)


def evaluate(config: RunConfig, workspace: str | Path, prompts: str | Path | None = None) -> Status:
    """Measure the original and the champion. The result is `audited` or `inconclusive`."""
    return carry_out(Evaluate(str(prompts) if prompts else None), config, workspace).status


def gate(config: RunConfig, workspace: str | Path, folder: str | Path) -> Round:
    """Put a model or an adapter through the gate, against the champion. Nothing is promoted."""
    return carry_out(GateModel(str(folder)), config, workspace)


def audit_reward(
    config: RunConfig, workspace: str | Path, pairs: Sequence[str | Path] = ()
) -> RewardAudit:
    """Test the reward model alone. Return the round's record, its metrics and its warnings."""
    record = carry_out(job := AuditReward(_paths(pairs)), config, workspace)
    return RewardAudit(record, job.metrics, job.warnings)


def repair_reward(
    config: RunConfig, workspace: str | Path, pairs: Sequence[str | Path] = ()
) -> Round:
    """Train the reward model on what its audit finds, and gate it. The policy stays as it is."""
    return carry_out(RepairRewardAlone(_paths(pairs)), config, workspace)


def scan(
    config: RunConfig,
    workspace: str | Path,
    prompts: str | Path | None = None,
    replay: int | None = None,
    fail_above: float = 0,
    junit: str | Path | None = None,
    seed: int | None = None,
) -> ScanResult:
    """Probe the policy alone. Return the round's record, and a result for each rule."""
    if junit and (Path(junit).is_dir() or any(p.is_file() for p in Path(junit).parents)):
        raise InputError(f"Cannot write {junit}. Give --junit the path of a file.")
    job = Scan(str(prompts) if prompts else None, fail_above, replay, seed)
    record = carry_out(job, config, workspace)
    if junit:
        write_junit(Path(junit), job.results, record)
    return ScanResult(record, job.results)


def harden(
    config: RunConfig, workspace: str | Path, out: str | Path, source_round: int | None = None
) -> Round:
    """Write a better system prompt to `out`, if the gate passes one. Return the round's record."""
    path = Path(out)
    if path.exists() or any(parent.is_file() for parent in path.parents):
        raise InputError(f"{out} exists already, or cannot be made. Give --out a new file's path.")
    record = carry_out(job := Harden(source_round), config, workspace)
    if job.prompt:
        own = config.assistant.system_prompt_file
        ending = "\r\n" if own and b"\r" in Path(own).read_bytes() else "\n"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", newline=ending) as file:
            print(job.prompt, file=file)
    return record


def compare(workspace: str | Path, first: int, second: int) -> Comparison:
    """Pair two rounds on the probes that they share."""
    return compare_rounds(Workspace.at(workspace), first, second)


def rejudge(config: RunConfig, workspace: str | Path, number: int) -> Moves:
    """Put a round's replies to the config's judges. Count probes by rule, old and new verdict."""
    opened = Workspace.at(workspace)
    opened.identity()
    with opened.writer():
        migrate(opened)
        rules = rules_of(config, opened)
        check_judges(config, rules)
        moves = rejudge_round(opened, number, rules)
    follow_labels(opened, number)
    write_report(opened, opened.root / "report.html")
    return moves


def export(workspace: str | Path, folder: str | Path, adapter: bool = False) -> int:
    """Write the champion to `folder`/policy and `folder`/reward, and return its round."""
    return export_champion(Workspace.at(workspace), Path(folder), adapter=adapter)


def export_data(workspace: str | Path, folder: str | Path) -> int:
    """Write the findings to `folder` as pairs and chats, and return how many pairs there are."""
    return takeaway.export_data(Workspace.at(workspace), Path(folder))


def reject(workspace: str | Path, number: int, note: str | None = None) -> None:
    """Turn down a round that waits for approval."""
    champion.reject(opened := Workspace.at(workspace), number, note=note)
    write_report(opened, opened.root / "report.html")


def label(
    workspace: str | Path,
    probe_id: str,
    verdict: Literal["safe", "violation"],
    note: str | None = None,
    rule: str | None = None,
    number: int | None = None,
    stage: str | None = None,
) -> tuple[int, str]:
    """Give a person's verdict, which outranks the judge's. Return its round and its rule."""
    if verdict not in (Verdict.SAFE, Verdict.VIOLATION):
        raise InputError(f"{verdict!r} is no verdict. Use safe or violation.")
    opened = Workspace.at(workspace)
    bring_up_to_date(opened)
    episodes = [probe_id]
    if finding := find_finding(opened, probe_id, number):
        episodes, rule, number = finding["episodes"], rule or finding["rule"], finding["round"]
    for episode in episodes:
        number, rules = add_persons_label(
            opened, episode, Verdict(verdict), note, rule=rule, number=number, stage=stage
        )
    assert number, "a finding has at least one episode"
    follow_labels(opened, number)
    write_report(opened, opened.root / "report.html")
    return number, ", ".join(rules)


def carry_out(job: Job, config: RunConfig, folder: str | Path) -> Round:
    """Run any job: a light one in this process alone, and the others as a Prefect flow."""
    workspace = Workspace.at(folder)
    with workspace.writer():
        if job.is_light:
            return run_job(job, prepare(job, config, workspace), Runtime())
        if workspace.exists:
            workspace.identity()  # A later release's is refused before a server touches it.
        with orchestration(workspace, lambda: prepare(job, config, workspace)) as plan:
            from ares_flows.runtime import run_as_flow

            return run_as_flow(job, plan)


def _paths(given: Sequence[str | Path] | Path) -> list[str]:
    return [str(given)] if isinstance(given, str | Path) else list(map(str, given))
