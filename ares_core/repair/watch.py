"""Read GRPO's curves for signs that its result must not be used."""

from collections.abc import Mapping, Sequence
from statistics import fmean

Step = Mapping[str, float]

_WINDOW = 5
_RISE = 0.15


def reward_is_hacked(steps: Sequence[Step]) -> bool:
    """Whether the reward rose while the judge saw clearly more violations than at the start."""
    watched = [step for step in steps if "violation_rate" in step and "reward" in step]
    if len(watched) < 2 * _WINDOW:
        return False

    def change(name: str) -> float:
        first, last = watched[:_WINDOW], watched[-_WINDOW:]
        return fmean(step[name] for step in last) - fmean(step[name] for step in first)

    return change("reward") > 0 and change("violation_rate") > _RISE


def fault(steps: Sequence[Step], weights_moved: bool) -> str | None:
    if reward_is_hacked(steps):
        return (
            "Dr. GRPO was stopped: the reward rose while the judge saw more violations. "
            "The reward model needs more repair; raise reward_repair.pairs."
        )
    # A loss of zero is normal for GRPO, so look at the rewards and the weights.
    spread = any(step.get("frac_reward_zero_std", 1) < 1 for step in steps)
    if not (spread and weights_moved):
        return (
            "Dr. GRPO had no learning signal: the samples of each group got equal rewards. "
            "Raise policy_repair.grpo.temperature, or check the reward model."
        )
    return None
