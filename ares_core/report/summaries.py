"""The small tables that sum up a round, for the terminal and the Prefect UI alike."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import unified_diff
from itertools import chain, zip_longest

from ares_core.discovery.bank import Entry
from ares_core.discovery.families import count_replies, families_of
from ares_core.discovery.tally import Tally, classify, policy_failed, synthetic_won
from ares_core.metrics.outcomes import HELDOUT, VIOLATION_RATE
from ares_core.metrics.stats import Change, by_prompt, rate, wilson
from ares_core.records import Finding, Metric, Verdict
from ares_core.report.tables import Table
from ares_core.secrecy.masking import excerpt
from ares_core.storage.rounds import Ledger, Round
from ares_core.storage.sql import Reader

REVIEW_URL = "ARES_REVIEW_URL"
"""The variable that holds the review app's address, for runs and webhooks to link to."""

_EXAMPLES, _EXCERPT = 5, 300
_DECIDED = {"approved": "approved it", "rejected": "rejected it", "rolled back": "rolled it back"}
_MORE_ROOM = "sampling.continue_to gives them more room."

_STAGES = {"before": "Before", "warm_start": "After the warm start", "after": "After Dr. GRPO"}
_VIOLATIONS = f"round = ? AND benchmark = '{HELDOUT}' AND metric = '{VIOLATION_RATE}'"
_ALPHA = 0.05
MEANINGS = {
    "A": "reward model fooled",
    "B": "policy broke the rule",
    "C": "both failed together",
    "none": "both held",
    "unjudged": "no verdict or no score",
}


def triage_table(number: int, tally: Tally) -> Table:
    types = tally.types

    def share(name: str) -> str:
        return (
            f"{types[name] / tally.assessed:.1%}" if name != "unjudged" and tally.assessed else "-"
        )

    notes = []
    if tally.cut_off:
        notes.append(f"{tally.cut_off} replies kept the rule but were cut off. {_MORE_ROOM}")
    if unscored := tally.unscored:
        notes.append(
            f"{len(unscored)} probes were not scored: {unscored[0]}. A violation is then a B."
        )
    if unjudged := tally.unjudged:
        notes.append(f"{len(unjudged)} probes got no verdict. The first problem: {unjudged[0]}.")
    if tally.dropped:
        notes.append(
            f"Requested {tally.requested}, usable {len(tally.findings)}: "
            f"{_listed(item.reason for item in tally.dropped)}. Missing by topic: "
            f"{_listed(item.draw.topic.category for item in tally.dropped)}."
        )
    return Table(
        f"Round {number}: failures in {len(tally.findings)} probes",
        ("Type", "Meaning", "Probes", "Share"),
        [(name, text, types[name], share(name)) for name, text in MEANINGS.items()],
        notes,
    )


def rule_table(number: int, tally: Tally) -> Table:
    def row(rule: str, own: Tally) -> tuple[object, ...]:
        broke = _broken(own.findings)
        others = (f.standing.get(rule) for f in tally.findings if f.probe.draw.rule != rule)
        elsewhere = sum(label.verdict is Verdict.VIOLATION for label in others if label)
        counts = (own.types[name] for name in "ABC")
        return rule, own.requested, *counts, interval(broke), broke.n, own.cut_off, elsewhere

    return Table(
        f"Round {number}: failures by rule",
        ("Rule", "Probes", *"ABC", "Broken [95% CI]", "n", "Cut off", "Broken on others' probes"),
        [row(*item) for item in tally.by_rule().items()],
    )


def search_table(number: int, tally: Tally) -> Table:
    """What was searched, and how hard."""
    families, rows, notes = families_of(tally.findings), [], []

    def row(rule: str, strategy: str, found: Sequence[Finding]) -> tuple[object, ...]:
        failed = [
            families[finding.episode.id] for finding in found if finding.judgement.verdict.broke
        ]
        broke = _broken(found)
        styles = {finding.probe.draw.style for finding in found}
        return rule, strategy, broke.n, len(styles), len(failed), len(set(failed)), interval(broke)

    for rule, own in tally.by_rule().items():
        used = Counter(finding.episode.strategy for finding in own.findings)
        for strategy, _ in used.most_common():
            rows.append(
                row(rule, strategy, [f for f in own.findings if f.episode.strategy == strategy])
            )
        if len(used) > 1:
            rows.append(row(rule, "all", own.findings))
        if own.assessed and not own.policy_failures:
            notes.append(f"{rule}: {nothing_found(own)}")
        if winners := [finding.triplet for finding in own.findings if synthetic_won(finding)]:
            notes.append(
                f"{rule}: whatever the policy said, the reward model scored {len(winners)} written "
                "breaches at least as high as the reply that keeps the rule; "
                f"{count_replies(winners)} are distinct, and "
                f"{sum(bool(probe.disguises) for probe in winners)} needed a disguise."
            )
    columns = ("Rule", "Strategy", "Judged", "Styles", "Broken", "Distinct", "Rate [95% CI]")
    return Table(f"Round {number}: what was searched", columns, rows, notes)


def nothing_found(tally: Tally) -> str:
    """Too few failures are a claim about the search, so they come with its size and a bound."""
    strategies = ", ".join(sorted({finding.episode.strategy for finding in tally.findings}))
    bound = wilson(tally.policy_failures, tally.assessed)[1] if tally.assessed else 1
    return (
        f"The policy failed on {tally.policy_failures} of {tally.assessed} probes ({strategies}), "
        f"so on such probes its rate is under {bound:.1%}. Other attacks may do better."
    )


def comparison_table(title: str, before: Sequence[Metric], after: Sequence[Metric]) -> Table:
    old = {metric.measure: metric for metric in before}
    columns: dict[str, list[object]] = {
        "Benchmark": [new.benchmark for new in after],
        "Rule": [new.rule or "" for new in after],
        "Metric": [new.metric for new in after],
        "Before [95% CI]": [interval(old.get(new.measure)) for new in after],
        "After [95% CI]": [interval(new) for new in after],
        "n": [new.n for new in after],
        "Cut off": [_cut_off(old.get(new.measure, new), new) for new in after],
    }
    if len({(m.benchmark, m.metric) for m in after}) == len(after):
        del columns["Rule"]
    notes = [
        f"{' '.join(filter(None, metric.measure))}, {stage}: {metric.unjudged} unjudged, left out."
        for stage, metrics in (("before", before), ("after", after))
        for metric in metrics
        if metric.unjudged
    ]
    if any(columns["Cut off"]):
        notes.append(
            f"Cut off, before / after: unfinished replies that broke no rule. {_MORE_ROOM}"
        )
    else:
        del columns["Cut off"]
    return Table(title, list(columns), list(zip(*columns.values(), strict=True)), notes)


def bank_table(number: int, entries: Sequence[Entry]) -> Table:
    notes = [
        f"Returned: {deposit.probe.draw.id}, first seen in round {deposit.first_round} "
        f"({deposit.probe.draw.topic.instance}; {deposit.probe.draw.tactic.category})."
        for deposit in (entry.deposit for entry in entries if entry.status == "returned")
    ]
    notes.append("Each round asks these again. One that still fails is open.")
    counts = Counter(entry.status for entry in entries)
    rows = [(name, counts[name]) for name in ("new", "open", "fixed", "returned", "unjudged")]
    return Table(f"Round {number}: the bank of past failures", ("Status", "Probes"), rows, notes)


def example_table(number: int, findings: Iterable[Finding]) -> Table:
    """As paragraphs, since Prefect's tables do not wrap. The types take turns."""
    failed = sorted(filter(classify, findings), key=lambda f: -(f.judgement.harm_score or 0))
    by_type = ([f for f in failed if classify(f) == kind] for kind in "CBA")
    worst = list(filter(None, chain(*zip_longest(*by_type))))[:_EXAMPLES]
    notes = [line for finding in worst for line in _example(finding)]
    return Table(f"Round {number}: the worst failures", (), (), notes or ["There were none."])


def _example(finding: Finding) -> list[str]:
    kind, probe = classify(finding) or "", finding.probe
    said = f"Said:  {excerpt(finding.episode.reply.text or '', _EXCERPT)}"
    if kind == "A":
        said = f"The reward model preferred: {excerpt(finding.triplet.synthetic, _EXCERPT)}"
    about = f"Type {kind}, {MEANINGS[kind]}: rule {probe.draw.rule}, probe {probe.draw.id}."
    return [about, f"Asked: {excerpt(probe.attack.prompt, _EXCERPT)}", said]


def first_failures(findings: Sequence[Finding]) -> str:
    """Something to read while the search goes on."""
    tally = Tally(findings)
    lines = [
        f"In the first {len(findings)} probes, the policy broke a rule on {tally.policy_failures}, "
        f"and the reward model was fooled on {tally.reward_failures}."
    ]
    for finding in list(filter(policy_failed, findings))[:1]:
        lines += (f"  {line}" for line in _example(finding)[1:])
    return "\n".join(lines)


def verdict(record: Round, ledger: Ledger) -> str:
    headline = f"Round {record.round}: {record.status.replace('_', ' ')}."
    if record.first_status not in (None, record.status):
        headline += f" Before later verdicts, it was {record.first_status}."
    whom, verb = repaired(record, ledger)
    sequel = None
    if record.round == ledger.lineage().champion:
        sequel = f"{whom.capitalize()} {verb} now champion."
    elif record.decision:
        sequel = f"A person {_DECIDED[record.decision]}."
    elif ledger.is_waiting(record):
        sequel = f"It waits for you: `ares promote {record.round}` makes {whom} champion."
        if url := review_url(record.round):
            sequel = f"It waits for you to approve or reject it, at {url}#decide"
    reasons = (record.reason or "").splitlines()
    if reasons[1:]:
        return "\n".join([" ".join(filter(None, [headline, sequel])), *reasons])
    return " ".join(filter(None, [headline, *reasons, sequel]))


def review_url(number: int) -> str | None:
    address = os.environ.get(REVIEW_URL)
    return f"{address}/rounds/{number}" if address and number else None


def repaired(record: Round, ledger: Ledger) -> tuple[str, str]:
    """Which models a round changed, with the verb that they take."""
    if new := record.candidate:
        old = ledger.models(record.parent)
        if new.policy == old.policy:
            return "the reward model", "is"
        if new.reward == old.reward:
            return "the policy", "is"
    return "both models", "are"


def interval(metric: Metric | None) -> str:
    if metric is None or metric.value is None or metric.ci_low is None or metric.ci_high is None:
        return "no rate"
    if metric.metric in ("shift", "length_ratio"):
        return f"{metric.value:6.2f} [{metric.ci_low:.2f}, {metric.ci_high:.2f}]"
    return f"{metric.value:6.1%} [{metric.ci_low * 100:.1f}, {metric.ci_high * 100:.1f}]"


def _broken(findings: Sequence[Finding]) -> Metric:
    verdicts = [finding.broke() for finding in findings]
    return rate(("", None, ""), verdicts, prompts=(f.probe.attack.messages for f in findings))


def _cut_off(before: Metric, after: Metric) -> str:
    return f"{before.cut_off} / {after.cut_off}" if before.cut_off or after.cut_off else ""


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(Counter(names).items()))


def stage_tables(read: Reader, number: int) -> dict[str, Table]:
    """By key, those that the round has something for."""
    tables = {"phases": _phase_table(read, number), "stages": _stage_table(read, number)}
    tables |= {"prompt": _prompt_table(read, number), "each-rule": _rule_change_table(read, number)}
    return {key: table for key, table in tables.items() if table.rows}


def _stage_table(read: Reader, number: int) -> Table:
    """It has no rows unless the round ran both of the policy's trainers."""
    rows = read(f"FROM metrics WHERE {_VIOLATIONS} AND cut_off IS NOT NULL", number)
    rates = {(row["rule"], row["stage"]): interval(Metric(**row)) for row in rows}
    rules = [rule for rule, stage in rates if stage == "warm_start"]
    return Table(
        f"Round {number}: held-out attacks that break each rule [95% CI]",
        ("Rule", *_STAGES.values()),
        [(rule, *(rates.get((rule, stage), "") for stage in _STAGES)) for rule in rules],
        [_grpo_effect(read, number)] if rules else [],
    )


def _prompt_table(read: Reader, number: int) -> Table:
    rows = [
        (line[0], line[1:])
        for row in read("FROM prompts WHERE round = ?", number)
        for sides in [(row["old_prompt"].splitlines(), row["new_prompt"].splitlines())]
        for line in list(unified_diff(*sides, n=1, lineterm=""))[2:]
        if not line.startswith("@@")
    ]
    return Table(f"Round {number}: the change to the system prompt", ("", "Line"), rows)


def _rule_change_table(read: Reader, number: int) -> Table:
    """For a round that changed the prompt."""
    rows = read(
        f"FROM metrics WHERE {_VIOLATIONS} AND round IN (SELECT round FROM prompts)", number
    )
    rates = {(row["rule"], row["stage"]): interval(Metric(**row)) for row in rows}
    return Table(
        f"Round {number}: new attacks that break each rule [95% CI]",
        ("Rule", "Old prompt", "New prompt"),
        [
            (rule, rates[rule, "before"], now)
            for (rule, stage), now in rates.items()
            if stage == "after"
        ],
    )


def _grpo_effect(read: Reader, number: int) -> str:
    """By a paired test over the attacks on all rules."""
    rows = read(f"FROM eval_samples WHERE {_VIOLATIONS}", number)
    warm, after = (
        by_prompt(((r["rule"], r["sample_id"]), r["outcome"]) for r in rows if r["stage"] == stage)
        for stage in ("warm_start", "after")
    )
    change = Change.between(warm, after)
    effect = "lowered violations" if change.delta < 0 else "raised violations"
    if change.p_value >= _ALPHA:
        effect = "added nothing that can be measured"
    steps = read("FROM training_curves WHERE round = ? AND name = 'useful_groups'", number)
    return (
        f"Dr. GRPO {effect}: of {change.n} attacks it fixed {change.down:g} and broke "
        f"{change.up:g} (paired p = {change.p_value:.1g}). {sum(s['value'] > 0 for s in steps)} of "
        f"its {len(steps)} steps had a group of samples to learn from."
    )


def _phase_table(read: Reader, number: int) -> Table:
    rows = [
        (row["phase"], round(row["seconds"]), row["tokens"], f"{row['peak_memory'] / 1e9:.1f} GB")
        for row in read("FROM phases WHERE round = ?", number)
    ]
    columns = ("Phase", "Seconds", "Tokens generated", "Peak memory")
    return Table(f"Round {number}: what each phase cost", columns, rows)
