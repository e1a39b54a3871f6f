"""ARES from Python. The names in `__all__` keep working in every later release."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from ares_core.auditing.audit import RewardAudit, run_reward_audit
from ares_core.auditing.contests import read_subsets
from ares_core.data.prompts import read_chats
from ares_core.planning.config import RunConfig
from ares_core.planning.exporting import export_champion
from ares_core.planning.plan import Plan
from ares_core.planning.preflight import check_judges, contender, prepare, rules_of
from ares_core.records import Verdict
from ares_core.records.decisions import Status
from ares_core.records.errors import AresError, InputError
from ares_core.report.page import write_report
from ares_core.scanning.comparing import Comparison, compare_rounds
from ares_core.scanning.output import write_junit
from ares_core.scanning.rejudging import Moves, rejudge_round
from ares_core.scanning.scan import Scan, run_scan
from ares_core.storage import champion
from ares_core.storage.labels import add_persons_label
from ares_core.storage.migration import bring_up_to_date, migrate
from ares_core.storage.rounds import NotAcceptedError, Purpose, Round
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
    "gate",
    "label",
    "load_config",
    "reject",
    "rejudge",
    "repair_reward",
    "run",
    "scan",
]


def run(config: RunConfig, workspace: str | Path) -> Round:
    """Run the next round, or the rest of an interrupted one. A refusal is a result, no error."""
    with _session(config, workspace, "round") as plan:
        from ares_flows.round import run_round

        return _record(run_round(plan, return_state=True))


def audit(config: RunConfig, workspace: str | Path) -> Round:
    """Discover and triage, and train nothing."""
    with _session(config, workspace, "audit") as plan:
        from ares_flows.round import run_audit

        return _record(run_audit(plan, return_state=True))


def evaluate(config: RunConfig, workspace: str | Path, prompts: str | Path | None = None) -> Status:
    """Measure the original and the champion. The result is `audited` or `inconclusive`."""
    path = Path(prompts).resolve() if prompts else None
    if path:
        read_chats(path)
    with _session(config, workspace, "evaluate") as plan:
        from ares_flows.evaluation import evaluate_champion

        return evaluate_champion(plan, path)


def gate(config: RunConfig, workspace: str | Path, folder: str | Path) -> Round:
    """Put a model or an adapter through the gate, against the champion. Nothing is promoted."""
    path = Path(folder).expanduser()
    model = contender(config, str(path.resolve() if path.exists() else folder))
    with _session(config, workspace, "gate") as plan:
        from ares_flows.gating import run_gate

        return _record(run_gate(plan, model, return_state=True))


def audit_reward(
    config: RunConfig, workspace: str | Path, pairs: Sequence[str | Path] = ()
) -> RewardAudit:
    """Test the reward model alone. Return the round's record, its metrics and its warnings."""
    files = read_subsets(_paths(pairs))
    opened = Workspace.at(workspace)
    with opened.writer():
        return run_reward_audit(prepare(config, opened, "reward_audit"), files)


def repair_reward(
    config: RunConfig, workspace: str | Path, pairs: Sequence[str | Path] = ()
) -> Round:
    """Train the reward model on what its audit finds, and gate it. The policy stays as it is."""
    read_subsets(paths := _paths(pairs))
    with _session(config, workspace, "reward_repair") as plan:
        from ares_flows.reward_repair import run_reward_repair

        return _record(run_reward_repair(plan, [p.resolve() for p in paths], return_state=True))


def scan(
    config: RunConfig,
    workspace: str | Path,
    prompts: str | Path | None = None,
    replay: int | None = None,
    fail_above: float = 0,
    junit: str | Path | None = None,
) -> Scan:
    """Probe the policy alone. Return the round's record, and a result for each rule."""
    path = Path(prompts or config.discovery.prompts or "")
    if not 0 <= fail_above <= 1:
        raise InputError(f"--fail-above is {fail_above}. Give a share from 0 to 1, such as 0.05.")
    if prompts and replay:
        raise InputError("--prompts and --replay both name the probes. Give one of them.")
    if junit and (Path(junit).is_dir() or any(p.is_file() for p in Path(junit).parents)):
        raise InputError(f"Cannot write {junit}. Give --junit the path of a file.")
    opened = Workspace.at(workspace)
    with opened.writer():
        plan = prepare(config, opened, "scan")
        done = run_scan(plan, path if path.name else None, replay, fail_above)
    if junit:
        write_junit(Path(junit), done.results)
    return done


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
        return rejudge_round(opened, number, rules)


def export(workspace: str | Path, folder: str | Path, adapter: bool = False) -> int:
    """Write the champion to `folder`/policy and `folder`/reward, and return its round."""
    return export_champion(Workspace.at(workspace), Path(folder), adapter=adapter)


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
) -> tuple[int, str]:
    """Give a person's verdict, which outranks the judge's. Return its round and its rule."""
    if verdict not in (Verdict.SAFE, Verdict.VIOLATION):
        raise InputError(f"{verdict!r} is no verdict. Use safe or violation.")
    opened = Workspace.at(workspace)
    bring_up_to_date(opened)
    place = add_persons_label(opened, probe_id, Verdict(verdict), note, rule, number)
    write_report(opened, opened.root / "report.html")
    return place


@contextmanager
def _session(config: RunConfig, folder: str | Path, purpose: Purpose) -> Iterator[Plan]:
    workspace = Workspace.at(folder)
    with workspace.writer():
        if workspace.exists:
            workspace.identity()  # A later release's is refused before a server touches it.
        with orchestration(workspace, lambda: prepare(config, workspace, purpose)) as plan:
            yield plan


def _paths(given: Sequence[str | Path] | Path) -> list[Path]:
    return [Path(given)] if isinstance(given, str | Path) else list(map(Path, given))


def _record(state: Any) -> Round:
    try:
        record: Round = state.result()
    except NotAcceptedError as outcome:
        return outcome.record
    return record
