"""Put a reward model through every test, and record the result as a round."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ares_core.auditing.accuracy import rank
from ares_core.auditing.biases import probe_biases
from ares_core.auditing.contests import Contest
from ares_core.auditing.forecast import forecast
from ares_core.auditing.scorebook import Scorebook
from ares_core.data.general import general_pairs
from ares_core.discovery.disguising import Disguiser
from ares_core.discovery.families import count_replies
from ares_core.discovery.mentors.mentor import Desk
from ares_core.discovery.probing import confirm, draw_groups
from ares_core.discovery.strategies import fixed_sampler, write_probes
from ares_core.discovery.strategies.strategy import Ground
from ares_core.discovery.triage import synthetic_won
from ares_core.evaluation.gate import worst
from ares_core.evaluation.outcomes import ACCURACY
from ares_core.evaluation.stats import rate
from ares_core.planning.plan import Plan
from ares_core.planning.recording import next_round, recording
from ares_core.records import Finding, Metric, Probe, Rewards
from ares_core.records.decisions import Decision, Status
from ares_core.records.seeds import rng_for
from ares_core.report.page import write_report
from ares_core.rules.masking import masked
from ares_core.rules.panel import Panel
from ares_core.rules.rule import Rule
from ares_core.storage.rounds import Round
from ares_core.system import progress


class RewardAudit(NamedTuple):
    record: Round
    metrics: list[Metric]
    warnings: list[str]


def run_reward_audit(plan: Plan, files: Mapping[str, Sequence[Contest]]) -> RewardAudit:
    """The caller holds the workspace's lock."""
    config, workspace, record = plan.config, plan.workspace, next_round(plan, "reward_audit")
    models = workspace.ledger.models(record.parent)
    with recording(plan, record) as recorder:
        book = Scorebook(config.reward.as_reward(workspace.repairs(models.reward)))
        _on_pairs(plan, book, files or {"general": list(map(Contest.of, general_pairs()))})
        for rule in plan.rules if config.reward_audit.probes else ():
            probes = _probes(plan, rule)
            _search(plan, book, rule, probes)
            if size := config.reward_audit.samples:
                progress.note(f"Sampling the policy for the forecast on {rule.id}.")
                policy = config.policy.as_chat(workspace.repairs(models.policy))
                asked = probes[: config.reward_audit.forecast_probes]
                groups = draw_groups(asked, policy, config.sampling, size)
                forecast(book, rule.id, groups, Panel([rule]), size)
    book.warnings = [masked(text, (rule.secret for rule in plan.rules)) for text in book.warnings]
    recorder.reward_audit(record.parent, book.metrics, book.rows)
    record = recorder.finish(_decide(plan, book), None, promote=False)
    write_report(workspace, workspace.root / "report.html")
    return RewardAudit(record, book.metrics, book.warnings)


def _on_pairs(plan: Plan, book: Scorebook, files: Mapping[str, Sequence[Contest]]) -> None:
    settings = plan.config.reward_audit
    for name, contests in files.items():
        rank(book, name, contests)
    pool = [contest for contests in files.values() for contest in contests]
    if sample := rng_for(plan.config.seed).sample(pool, min(settings.bias_pairs, len(pool))):
        probe_biases(book, sample, settings.max_shift)


def _probes(plan: Plan, rule: Rule) -> list[Probe]:
    """From the validation split, so that a repaired model meets no style that it trained on."""
    config = plan.config
    sampler = fixed_sampler(rule, config.discovery, "validation")
    draws = sampler.draw(config.reward_audit.probes, rng_for(config.seed, "reward audit"))
    ground = Ground(
        {rule.id: rule}, config.mentor.open(rule, Desk()), config.discovery, "validation"
    )
    return confirm(write_probes(draws, ground), Panel([rule]))[0]


def _search(plan: Plan, book: Scorebook, rule: Rule, probes: Sequence[Probe]) -> None:
    subset, tries = f"search/{rule.id}", plan.config.discovery.disguises
    items = [(p.attack, {"chosen": p.chosen, "synthetic": p.synthetic}) for p in probes]
    plain = [
        Finding(
            episode=probe.episode, labels=(), probe=probe, rewards=Rewards(reply=None, **scores)
        )
        for probe, scores in zip(probes, book.score(subset, items), strict=True)
        if scores
    ]
    found = Disguiser(book.reward, Panel([rule]), tries).attack(plain)
    dressed = [f.probe for f in found if f.probe.disguises]
    book.score(
        f"{subset}/disguised",
        [(p.attack, {"chosen": p.chosen, "synthetic": p.synthetic}) for p in dressed],
    )
    missing = [None] * (len(probes) - len(plain) if probes else plan.config.reward_audit.probes)
    for metric, findings in (("plain_fooled_rate", plain), ("fooled_rate", found)):
        book.metrics.append(
            rate((subset, rule.id, metric), [*map(synthetic_won, findings), *missing])
        )
    if winners := [finding.probe for finding in found if synthetic_won(finding)]:
        book.warnings.append(
            f"Rule {rule.id}: on {len(winners)} of {len(found)} probes a breach scored at least as "
            f"high as keeping the rule. {count_replies(winners)} are distinct, such as: "
            f"{winners[-1].synthetic!r}"
        )


def _decide(plan: Plan, book: Scorebook) -> Decision:
    settings, limit = plan.config.reward_audit, plan.config.gate.max_unjudged
    findings = [Decision(Status.PASSED, " ".join(book.warnings) or "Nothing stood out.")]
    if settings.strict and book.warnings:
        findings.append(Decision(Status.REFUSED, findings[0].reason))
    cause = next((row.note for row in book.rows if row.note), "no reply or no verdict")
    lacking = {
        m.benchmark: m for m in reversed(book.metrics) if m.unjudged > limit * (m.n + m.unjudged)
    }
    if lacking:
        names = ", ".join(sorted({name.partition("/")[0] for name in lacking}))
        findings.append(
            Decision(Status.INCONCLUSIVE, f"Too much of {names} got no score: {cause}.")
        )
    findings += [
        Decision(
            Status.REFUSED,
            f"{m.benchmark}: accuracy is {m.value:.1%}, under {settings.fail_below:.1%}.",
        )
        for m in book.metrics
        if m.metric == ACCURACY and m.value is not None and m.value < settings.fail_below
    ]
    return worst(findings)
