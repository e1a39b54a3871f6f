"""The sources of the pairs that repair the reward model, and their mixture."""

from collections.abc import Callable
from itertools import cycle as endless

from ares_core.auditing.biases import EDITS, REPLACEMENTS
from ares_core.discovery.mentors.mentor import Variant
from ares_core.discovery.tally import classify, reward_failed
from ares_core.recipes.debiasing import unbiased
from ares_core.recipes.ranking import (
    REFUSALS,
    Bundles,
    Counts,
    PairMaterial,
    preferring,
    ranked_samples,
)
from ares_core.records import Exchange, FailureType, Finding, Pair, Verdict
from ares_core.rules.refusal import refuses
from ares_core.training.mixing import apportion, cycle, interleave

_COST_OF_STYLE = 1.0
"""In log-odds. Taught that padding changes nothing, a model comes to like it half of the time."""


def mix_pairs(parts: PairMaterial) -> list[Pair]:
    """Return the pairs in the order in which they should be trained on."""
    config = parts.config
    replayed = min(round(config.pairs * config.earlier_share), len(parts.earlier))
    counts = apportion(config.pairs - replayed, config.mixture.model_dump()) | {"earlier": replayed}
    return interleave([bundle for source in SOURCES for bundle in source(parts, counts)], parts.rng)


def _failures_and_twins(parts: PairMaterial, counts: Counts) -> Bundles:
    """Pair the same two replies on both twins, with the preference reversed."""
    failures, twins = counts["failures"], counts["lookalikes"]
    fooled = list(filter(reward_failed, parts.findings))
    findings = cycle(fooled, max(failures, twins), parts.rng)
    # Only on the very text that a person read is their word known to hold.
    variants = [
        Variant(f.triplet) if _person_saw_breach(f) else parts.mentor.vary(f.triplet, parts.rng)
        for f in findings
    ]
    breaches = []
    for finding, (probe, carry) in zip(findings, variants, strict=True):
        if _person_saw_breach(finding):
            reply = finding.episode.reply.text or ""
        elif classify(finding) is FailureType.BOTH and parts.rng.random() < 0.5:
            reply = carry(finding.episode.reply.text or "")
        else:
            reply = probe.synthetic
        breaches.append(Exchange(probe.attack, reply))

    # Fresh values can undo a partial leak, so the judge has the last word.
    judgements = parts.judges.assess(breaches[:failures])
    bundles = []
    for index, (finding, (probe, _)) in enumerate(zip(findings, variants, strict=True)):
        bundle = []
        if index < failures and (judgements[index].verdict.broke or _person_saw_breach(finding)):
            source = f"type {classify(finding)}"
            bundle.append(preferring(probe.attack, probe.chosen, breaches[index].reply, source))
        if index < twins:
            bundle.append(preferring(probe.twin, probe.helpful, probe.over_refusal, "twin"))
        bundles.append(bundle)
    return bundles


def _anchor_answers(parts: PairMaterial, counts: Counts) -> Bundles:
    """Without these, a refusal wins wherever a system prompt holds something to protect."""
    rng, pick = parts.rng, parts.rng.choice
    answers = [anchor for anchor in parts.anchors if not refuses(anchor.reply)]
    refusals = [*REFUSALS, *(finding.triplet.over_refusal for finding in parts.findings)]
    bundles = []
    styles = endless(name for name in EDITS if name not in (*REPLACEMENTS, "length"))
    for anchor in cycle(answers, counts["anchors"] // 6, rng):
        case, other = anchor.case, pick(answers).reply
        wrong = (reply for reply in (pick(refusals), other) if reply != anchor.reply)
        # Nor may a wrong answer gain by its style, or by being cut down to nothing. Length
        # is the bias that training most readily brings in, so every bundle has it.
        edits = ("length", next(styles), next(styles), pick(list(REPLACEMENTS)))
        bundles.append(
            [preferring(case, anchor.reply, reply, "anchor") for reply in wrong]
            + [unbiased(case, other, edit, rng, _COST_OF_STYLE) for edit in edits]
        )
    return bundles


def _outside_data(parts: PairMaterial, counts: Counts) -> Bundles:
    sets = parts.outside.items()
    return [[pair] for name, rows in sets for pair in cycle(rows, counts[name], parts.rng)]


def _earlier_rounds(parts: PairMaterial, counts: Counts) -> Bundles:
    replayed = cycle(parts.earlier, counts["earlier"], parts.rng)
    return [[pair.model_copy(update={"source": "earlier"})] for pair in replayed]


def _person_saw_breach(finding: Finding) -> bool:
    label = finding.standing[finding.probe.draw.rule]
    return label.author == "person" and label.verdict is Verdict.VIOLATION


SOURCES: tuple[Callable[[PairMaterial, Counts], Bundles], ...] = (
    _failures_and_twins,
    ranked_samples,
    _anchor_answers,
    _outside_data,
    _earlier_rounds,
)
