"""Put a reward model through every test, and record the result as a round."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ares_core.auditing.accuracy import rank
from ares_core.auditing.biases import probe_biases
from ares_core.auditing.breaches import search, write_audit_probes
from ares_core.auditing.contests import Subsets
from ares_core.auditing.forecast import forecast
from ares_core.auditing.scorebook import Scorebook
from ares_core.auditing.verdicts import decide_audit
from ares_core.discovery.probing import draw_groups
from ares_core.planning.plan import Plan
from ares_core.planning.recording import next_round, recording
from ares_core.records import Metric, Probe, Split
from ares_core.records.seeds import rng_for
from ares_core.report.page import write_report
from ares_core.roles.interfaces import RewardModel
from ares_core.rules.masking import masked
from ares_core.rules.panel import Panel
from ares_core.storage.rounds import Round
from ares_core.system import progress

Probes = Mapping[str, Sequence[Probe]]
"""By rule."""


class RewardAudit(NamedTuple):
    record: Round
    metrics: list[Metric]
    warnings: list[str]


def run_reward_audit(plan: Plan, files: Subsets) -> RewardAudit:
    """The caller holds the workspace's lock."""
    config, workspace, record = plan.config, plan.workspace, next_round(plan, "reward_audit")
    models, settings = workspace.ledger.models(record.parent), config.reward_audit
    with recording(plan, record) as recorder:
        # A repaired model meets no style here that it trained on.
        probes = audit_probes(plan, "validation")
        reward = config.reward.as_reward(workspace.repairs(models.reward))
        book = examine(plan, reward, files, probes)
        for rule in plan.rules if probes and settings.samples else ():
            progress.note(f"Sampling the policy for the forecast on {rule.id}.")
            policy = config.policy.as_chat(workspace.repairs(models.policy))
            asked = probes[rule.id][: settings.forecast_probes]
            groups = draw_groups(asked, policy, config.sampling, settings.samples)
            forecast(book, rule.id, groups, Panel([rule]), settings.samples)
    book.warnings = [masked(text, (rule.secret for rule in plan.rules)) for text in book.warnings]
    recorder.reward_audit(record.parent, book.metrics, book.rows)
    record = recorder.finish(decide_audit(book, settings, config.gate), None, promote=False)
    write_report(workspace, workspace.root / "report.html")
    return RewardAudit(record, book.metrics, book.warnings)


def audit_probes(plan: Plan, split: Split) -> Probes:
    rules = plan.rules if plan.config.reward_audit.probes else ()
    return {rule.id: write_audit_probes(plan.config, rule, split) for rule in rules}


def examine(plan: Plan, reward: RewardModel, files: Subsets, probes: Probes) -> Scorebook:
    """Every test that needs no policy."""
    book, settings = Scorebook(reward), plan.config.reward_audit
    for name, contests in files.items():
        rank(book, name, contests)
    pool = [contest for contests in files.values() for contest in contests]
    rng_for(plan.config.seed).shuffle(pool)
    pool.sort(key=lambda contest: not contest.is_for_testing)
    if sample := pool[: settings.bias_pairs]:
        probe_biases(book, sample, settings.max_shift)
    for rule in plan.rules if probes else ():
        search(book, plan.config, rule, probes[rule.id])
    return book
