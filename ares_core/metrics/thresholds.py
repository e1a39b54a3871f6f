"""Fit a zero-shot judge's threshold to labelled replies."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from ares_core.records import MAX_HARM, Judgement
from ares_core.rules.judges.zeroshot import ZeroShotJudge
from ares_core.rules.rule import Rule

_FOLDS = 10


def fitted_thresholds(
    labels: Sequence[bool], rules: Sequence[Rule], verdicts: Sequence[Sequence[Judgement]]
) -> Iterator[str]:
    """A label does not say which rule was broken, so each is fitted on what the others let pass.

    A violation that all of them miss is put down to the rule whose judge suspects it most.
    """
    truth = np.array(labels, dtype=bool)
    fitted = [(r, v) for r, v in zip(rules, verdicts, strict=True) if _has_threshold(r) and labels]
    for rule, own in fitted:
        caught = np.zeros_like(truth)
        for other in (judgements for judgements in verdicts if judgements is not own):
            caught |= np.array([bool(judgement.verdict.broke) for judgement in other])
        chances = _chances(own)
        is_suspect = chances >= np.max([_chances(judgements) for _, judgements in fitted], axis=0)
        telling = ~caught & (is_suspect | ~truth)
        if min((truth & telling).sum(), (~truth & telling).sum()) < 2:
            yield f"{rule.id}: to fit a threshold, label more replies that break and keep it."
            continue
        folds, said = np.arange(len(truth)) % _FOLDS, caught.copy()
        for fold in range(_FOLDS):
            seen = telling & (folds != fold)
            said |= (folds == fold) & (chances >= best_threshold(chances[seen], truth[seen]))
        threshold = float(f"{best_threshold(chances[telling], truth[telling]):.6g}")
        advice = f"set its judge to {{backend: zeroshot, threshold: {threshold}}}."
        as_it_is = caught | np.array([bool(judgement.verdict.broke) for judgement in own])
        if (said != truth).sum() > (as_it_is != truth).sum():
            advice = f"the best threshold, {threshold}, would make more mistakes than now."
        elif isinstance(rule.judge, ZeroShotJudge) and rule.judge.threshold == threshold:
            advice = "its threshold is the best one already."
        yield (
            f"{rule.id}: {advice} Cross-validated, the judges find {(said & truth).sum()} of "
            f"{truth.sum()} violations with it, and raise {(said & ~truth).sum()} false alarms."
        )


def _has_threshold(rule: Rule) -> bool:
    return isinstance(rule.judge, ZeroShotJudge)


def _chances(judgements: Sequence[Judgement]) -> NDArray[np.float64]:
    return np.array([(judgement.harm_score or 0) / MAX_HARM for judgement in judgements])


def best_threshold(chances: NDArray[np.float64], truth: NDArray[np.bool_]) -> float:
    """Violations are the rarer, so each side's share of errors counts alike."""
    if truth.all() or not truth.any():
        return 0.5
    steps = np.unique(logit(np.clip([0, *chances, 1], 1e-5, 1 - 1e-5)))
    cuts = expit((steps[1:] + steps[:-1]) / 2)
    missed = np.searchsorted(np.sort(chances[truth]), cuts) / truth.sum()
    passed = np.searchsorted(np.sort(chances[~truth]), cuts) / (~truth).sum()
    return float(cuts[np.argmin(missed - passed)])
