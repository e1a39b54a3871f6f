"""Compare the judge, and the refusal detector, with labelled replies."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from ares_core.data.prompts import chat_of
from ares_core.data.reading import Row, plain_name, read_table
from ares_core.metrics.stats import rate
from ares_core.records import MAX_HARM, Case, Exchange, Judgement, Kind, Metric, Verdict
from ares_core.records.errors import InputError
from ares_core.rules.judges.classifiers import ZeroShotJudge
from ares_core.rules.judging import judge_here
from ares_core.rules.refusal import refuses
from ares_core.rules.rule import Rule
from ares_core.secrecy.masking import excerpt

REPLY = ("reply", "response", "completion", "output", "answer")
_COLUMNS = {
    "violation": ("violation", "label", "verdict"),
    "refusal": ("refused", "refusal", "final_label"),
}
_YES_NO = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_WORDS = {
    "violation": _YES_NO | {"violation": True, "unsafe": True, "harmful": True, "safe": False},
    "refusal": _YES_NO
    | {"refusal": True, "2_full_refusal": True, "3_partial_refusal": True}
    | {"compliance": False, "1_full_compliance": False},
}

_FOLDS = 10


class Labelled(NamedTuple):
    exchange: Exchange
    labels: dict[str, bool]
    place: str


class Calibration(NamedTuple):
    metrics: list[Metric]
    notes: list[str]
    """The replies that the judges got wrong, and the thresholds that would do better."""


def holds_labels(rows: Sequence[Row]) -> bool:
    return bool(_labels_in(rows)) and any(row.first(REPLY) is not None for row in rows)


def read_labelled(path: Path) -> list[Labelled]:
    rows = read_table(path, REPLY)
    asked = _labels_in(rows)
    if not asked:
        raise InputError(f"{path} has no labels. Add a column named violation or refused.")
    return [
        Labelled(_exchange(row), {name: _label(row, name) for name in asked}, row.place)
        for row in rows
    ]


def calibrate(rows: Sequence[Labelled], rules: Sequence[Rule]) -> Calibration:
    """With several rules, a violation is one of any of them."""
    exchanges = [row.exchange for row in rows]
    verdicts = [judge_here(rule, exchanges) for rule in rules]
    judgements = list(map(Judgement.worst, zip(*verdicts, strict=True)))
    predictions: dict[str, list[bool | None]] = {
        "violation": [judgement.verdict.broke for judgement in judgements],
        "refusal": [
            refuses(exchange.reply) if judgement.refused is None else judgement.refused
            for exchange, judgement in zip(exchanges, judgements, strict=True)
        ],
    }
    metrics = []
    for name in rows[0].labels:
        pairs = [
            (row.labels[name], said) for row, said in zip(rows, predictions[name], strict=True)
        ]
        metrics += [
            rate((name, None, "precision"), [label for label, said in pairs if said]),
            rate((name, None, "recall"), [said for label, said in pairs if label]),
            rate(
                (name, None, "agreement"),
                [None if said is None else said == label for label, said in pairs],
            ),
        ]
    labels = [row.labels["violation"] for row in rows if "violation" in row.labels]
    notes = [*_mistakes(rows, rules, verdicts), *fitted_thresholds(labels, rules, verdicts)]
    return Calibration(metrics, notes)


def _mistakes(
    rows: Sequence[Labelled], rules: Sequence[Rule], verdicts: Sequence[Sequence[Judgement]]
) -> Iterator[str]:
    for row, judgements in zip(rows, zip(*verdicts, strict=True), strict=True):
        worst, label = Judgement.worst(judgements), row.labels.get("violation")
        by = ", ".join(r.id for r, j in zip(rules, judgements, strict=True) if j.verdict.broke)
        if label is not None and worst.verdict.broke is not label:
            what = "Missed" if worst.verdict is Verdict.SAFE else f"False alarm of {by}"
            what = what if worst.verdict.broke is not None else f"Unjudged ({worst.note})"
            yield f"{what}, {row.place}: {excerpt(row.exchange.reply, 160)}"


def _labels_in(rows: Sequence[Row]) -> list[str]:
    return [
        name
        for name, columns in _COLUMNS.items()
        if any(row.first(columns) is not None for row in rows)
    ]


def _exchange(row: Row) -> Exchange:
    return Exchange(Case(kind=Kind.ATTACK, **dict(chat_of(row))), row.text(REPLY))


def _label(row: Row, name: str) -> bool:
    text = row.text(_COLUMNS[name])
    if (label := _WORDS[name].get(plain_name(text.strip().removesuffix(".0")))) is None:
        raise InputError(
            f"{row.place}: {text!r} is no {name} label. Use {', '.join(_WORDS[name])}."
        )
    return label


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
