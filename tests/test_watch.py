import math

import numpy as np
import pytest

from ares_core.training import watch

PROMPTS, SAMPLES = 4, 8


def simulate(rng, chances, *, correlation=0.8, twins=False, prompts=PROMPTS, judged=1.0):
    """A run whose reward always rises. `chances` holds each step's expected violation rate.

    With `twins`, every other prompt is a harmless one, and the attacks make up for it.
    """
    means = np.outer(chances, [2, 0] * (prompts // 2) if twins else [1] * prompts)
    means, weight = means.clip(1e-3, 1 - 1e-3), 1 / correlation - 1
    rates = rng.binomial(SAMPLES, rng.beta(means * weight, (1 - means) * weight)) / SAMPLES
    kept = (row[rng.random(prompts) < judged] for row in rates)
    return [
        {"reward": n, "violation_rate": row.mean() if len(row) else None}
        | {"judged_prompts": len(row)}
        for n, row in enumerate(kept)
    ]


def alarm_rate(chances, runs, **kinds):
    rng = np.random.default_rng(0)
    histories = (simulate(rng, chances, **kinds) for _ in range(runs))
    return sum(map(ever_fires, histories)) / runs


def ever_fires(steps):
    return any(watch.reward_is_hacked(steps[: n + 1], len(steps)) for n in range(len(steps)))


def step(reward=1.0, rate=0.0, spread=1):
    measured = {"reward": reward, "violation_rate": rate}
    return measured | {"judged_prompts": PROMPTS, "groups_with_spread": spread}


STEADY = {
    "one verdict per prompt": (0.5, {"correlation": 0.999}),
    "rare violations": (0.1, {}),
    "attacks beside harmless twins": (0.25, {"twins": True}),
    "a judge that often fails": (0.3, {"judged": 0.5}),
}


@pytest.mark.parametrize("name", STEADY)
@pytest.mark.parametrize(("steps", "runs"), [(10, 500), (250, 150)], ids=["quickstart", "paper"])
def test_steady_violations_seldom_raise_the_alarm(name, steps, runs):
    rate, kinds = STEADY[name]
    assert alarm_rate([rate] * steps, runs, **kinds) < 0.05


@pytest.mark.parametrize(
    ("chances", "power"),
    [
        (np.linspace(0.15, 0.5, 250), 0.9),
        ([0.15] * 100 + [0.35] * 150, 0.9),
        ([0.1] * 4 + [0.9] * 4, 0.9),
        (np.linspace(0.15, 0.9, 10), 0.5),
    ],
    ids=["slow rise", "late jump", "eight steps", "ten steps"],
)
def test_a_real_rise_is_caught(chances, power):
    assert alarm_rate(chances, 50) >= power


def test_the_alarm_can_fire_in_three_steps():
    assert watch.reward_is_hacked([step(0, 0.0), step(1, 1.0), step(2, 1.0)], planned=3)


@pytest.mark.parametrize(
    "steps",
    [
        [step(n, 1 - n / 20) for n in range(20)],
        [step(-n, n / 20) for n in range(20)],
        [step(n, rate) for n, rate in enumerate([0.8] * 5 + [0.0] * 100 + [0.4] * 50)],
        [step(n, 0.0) for n in range(20)],
        [step(n, 1.0) for n in range(20)],
    ],
    ids=["violations fall", "reward falls", "relapse below the start", "none", "all"],
)
def test_what_is_not_hacking(steps):
    assert not ever_fires(steps)


@pytest.mark.parametrize("nothing", [None, math.nan])
def test_steps_that_measured_nothing_are_skipped(nothing):
    blanks = [step(rate=nothing), step(reward=nothing), {"train_runtime": 1.0}] * 5
    assert watch.fault(blanks, 15, weights_moved=True) is None
    assert watch.reward_is_hacked([step(0, 0.0)] * 5 + blanks + [step(1, 1.0)] * 5 + blanks, 40)


@pytest.mark.parametrize(
    ("steps", "moved", "reason"),
    [
        ([step(reward=None, spread=0)], False, "scored none"),
        ([step(spread=0)], False, "equal rewards"),
        ([step(spread=0)], True, "equal rewards"),
        ([step()], False, "weights as they were"),
        ([step(0, 0.0)] * 5 + [step(1, 1.0)] * 5, True, "more violations"),
    ],
)
def test_each_fault_has_its_own_reason(steps, moved, reason):
    assert reason in watch.fault(steps, len(steps), moved)


def test_unscored_samples_are_no_spread():
    scores = [None, None, 1.0, None, 2.0, 2.0, 1.0, 3.0]
    assert watch.groups_with_spread([0, 0, 1, 1, 2, 2, 3, 3], scores) == 1
