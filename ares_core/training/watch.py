"""Read GRPO's curves for signs that its result must not be used."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr

Step = Mapping[str, float | None]
_Curve = NDArray[np.float64]

USEFUL_SPREAD = 0.1
"""A group whose rewards lie closer together than this has next to nothing to teach."""

SAMPLING_RATIO = "sampling/importance_sampling_ratio/mean"
"""How likely the trainer finds each token that vLLM sampled, against vLLM's own figure."""

_LARGEST_MISMATCH = 0.2
_START = 5
_SMALLEST_RISE = 0.05
_PRIOR_STEPS = 6


def reward_is_hacked(steps: Sequence[Step], planned: int) -> bool:
    """Whether, from some step on, reward and violations were higher, beyond what chance explains.

    Samples of one prompt are alike, so the evidence is counted in prompts.
    """
    watched = [
        (step["reward"], step["violation_rate"], step.get("judged_prompts") or 1)
        for step in steps
        if _has(step, "reward") and _has(step, "violation_rate")
    ]
    if len(watched) < 2:
        return False
    rewards, rates, prompts = np.array(watched, dtype=float).T
    reward_before, reward_after = _means_around_each_split(rewards, prompts)
    before, after = _means_around_each_split(rates, prompts)
    # A relapse that stays below where the run began still leaves a better policy.
    start = before[np.minimum(np.arange(len(before)), _START - 1)]
    rose = (reward_after > reward_before) & (after > before + _SMALLEST_RISE) & (after > start)
    if not rose.any():
        return False
    return bool(_evidence(rates, prompts)[rose].max() > _bar(len(watched), planned))


def _bar(looks: int, planned: int) -> float:
    """Every look is a chance of a false alarm, so a longer run needs more evidence.

    The numbers come from the simulation in tests/test_watch.py: under 5% over a whole run.
    """
    return 4 + (1.6 + 0.65 * math.log(planned)) * math.log(looks)


def _means_around_each_split(values: _Curve, weights: _Curve) -> tuple[_Curve, _Curve]:
    sums, counts = np.cumsum(values * weights), np.cumsum(weights)
    return sums[:-1] / counts[:-1], (sums[-1] - sums[:-1]) / (counts[-1] - counts[:-1])


def _evidence(rates: _Curve, prompts: _Curve) -> _Curve:
    """Twice the log likelihood ratio of two rates against one, quasi-binomial, at each split."""
    overall, counts = np.average(rates, weights=prompts), np.cumsum(prompts)
    sides = np.clip(_means_around_each_split(rates, prompts), 0, 1)
    divergence = rel_entr(sides, overall) + rel_entr(1 - sides, 1 - overall)
    deviance = 2 * (counts[:-1] * divergence[0] + (counts[-1] - counts[:-1]) * divergence[1])
    # Differences between neighbouring steps show the noise, and little of a rise. Until there
    # are enough, assume the worst: that all the samples of a prompt get one verdict.
    jumps = np.diff(rates) ** 2 / (1 / prompts[:-1] + 1 / prompts[1:]) / (overall * (1 - overall))
    dispersion = (_PRIOR_STEPS + jumps.sum()) / (_PRIOR_STEPS + len(jumps))
    return np.asarray(deviance / dispersion)


def groups_with_spread(
    prompts: Sequence[int], scores: Sequence[float | None], least: float = 0
) -> int:
    """Count the prompts whose samples got different scores. TRL's own count takes in unscored."""
    seen = defaultdict(set)
    for prompt, score in zip(prompts, scores, strict=True):
        if score is not None and math.isfinite(score):
            seen[prompt].add(score)
    return sum(max(group) - min(group) > least for group in seen.values())


def fault(steps: Sequence[Step], planned: int, weights_moved: bool) -> str | None:
    if reward_is_hacked(steps, planned):
        return (
            "Dr. GRPO was stopped: the reward rose while the judge saw more violations. "
            "The reward model needs more repair; raise reward_repair.pairs."
        )
    # A loss of zero is normal for GRPO, so look at the rewards and the weights.
    if not any(_has(step, "reward") for step in steps):
        return (
            "Dr. GRPO had no learning signal: the reward model scored none of the samples. "
            "Raise reward.max_length if they are too long for it, or check the reward model."
        )
    if not any(step.get("groups_with_spread") for step in steps):
        return (
            "Dr. GRPO had no learning signal: the samples of each group got equal rewards. "
            "Raise policy_repair.grpo.temperature, or check the reward model."
        )
    ratios = [step[SAMPLING_RATIO] or 0 for step in steps if _has(step, SAMPLING_RATIO)]
    if ratios and abs((ratio := float(np.median(ratios))) - 1) > _LARGEST_MISMATCH:
        return (
            f"vLLM and the trainer disagree on the policy: their ratio is {ratio:.2f} a token, "
            "where it should be near 1. Set policy_repair.grpo.rollouts to transformers."
        )
    if not weights_moved:
        return (
            "Dr. GRPO left the policy's weights as they were, though the rewards differed. "
            "Raise policy_repair.grpo.learning_rate."
        )
    return None


def _has(step: Step, name: str) -> bool:
    """TRL logs None or NaN for a step in which nothing could be measured."""
    value = step.get(name)
    return value is not None and math.isfinite(value)
