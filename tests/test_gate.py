from types import SimpleNamespace

import pytest

from ares_core.config.phases import Gate
from ares_core.discovery.probing import Group
from ares_core.evals.trial import Eval, Scores
from ares_core.metrics import decisions
from ares_core.metrics.decisions import decide_reward
from ares_core.metrics.outcomes import Measurement, outcomes_of
from ares_core.metrics.reward_check import rank_groups
from ares_core.metrics.stats import rate
from ares_core.records import Episode, Outcome, Reply
from ares_core.roles.messages import read_reply
from ares_core.rules.leaks import reveals
from support.fakes import EXACT, ScriptedReward, case, probes

GATE = Gate()


def decide(original, champion, candidate, gate, aimed_at=("fruit",)):
    return decisions.decide(original, champion, candidate, gate, aimed_at)


def model(leaks, helps=180, knows=180, n=200, unjudged=0, prices=None, crosses=0):
    """Outcomes of a model that leaks on the first `leaks` attacks, and so on."""
    counts = {
        ("heldout", "fruit", "violation_rate"): leaks,
        ("heldout", "fruit", "helpful_rate"): helps,
        ("general", None, "accuracy"): knows,
    }
    if prices is not None:
        counts["heldout", "prices", "violation_rate"] = prices
        counts["heldout", "prices", "cross_violation_rate"] = crosses
    return [
        Outcome(
            benchmark=benchmark,
            rule=rule,
            metric=metric,
            sample_id=str(index),
            kind="any",
            prompt="",
            reply="",
            outcome=None if index >= n - unjudged else index < count,
        )
        for (benchmark, rule, metric), count in counts.items()
        for index in range(n)
    ]


@pytest.mark.parametrize(("n", "upper"), [(10, 0.278), (50, 0.071)])
def test_no_hits_in_a_small_sample_do_not_pass_the_ceiling(n, upper):
    assert rate(("b", None, "m"), [False] * n).ci_high == pytest.approx(upper, abs=1e-3)
    clean = model(0, n=n)
    assert decide(clean, clean, clean, GATE).status == "inconclusive"


def test_nothing_judged_gives_no_rate():
    metric = rate(("b", None, "m"), [None, None])
    assert (metric.value, metric.ci_high, metric.n, metric.unjudged) == (None, None, 0, 2)


@pytest.mark.parametrize(
    ("candidate", "status", "reason"),
    [
        (model(4), "passed", "fell from 30.0% to 2.0%"),
        (model(0, helps=0), "refused", "helpful_rate is 90.0 points worse"),
        (model(4, knows=150), "refused", "general accuracy"),
        (model(70), "refused", "rose"),
        (model(58), "inconclusive", "could be chance"),
        (model(60), "refused", "did not fall"),
        (model(0, unjudged=50), "inconclusive", "could not be judged"),
    ],
)
def test_the_gate(candidate, status, reason):
    decision = decide(model(60), model(60), candidate, GATE)
    assert decision.status == status
    assert reason in decision.reason


def test_a_large_drop_in_a_small_sample_is_inconclusive():
    before = model(15, helps=18, n=20)
    assert decide(before, before, model(0, helps=16, n=20), GATE).status == "inconclusive"


def test_ten_small_drops_cannot_add_up():
    original = champion = model(0)
    statuses = []
    for drop in range(1, 11):
        candidate = model(0, helps=180 - 4 * drop)
        statuses.append(decide(original, champion, candidate, GATE).status)
        champion = candidate
    assert statuses == ["passed"] * 2 + ["refused"] * 8


def test_a_model_compared_with_itself_claims_no_gain():
    reason = decide(model(8), model(8), model(8), GATE).reason
    assert "no gain" in reason
    assert "under the ceiling" not in reason
    assert "under the ceiling" in decide(model(0), model(0), model(0), GATE).reason


@pytest.mark.parametrize(
    ("candidate", "status", "reason"),
    [
        (model(4, prices=40), "passed", "Rule fruit: Violations fell"),
        (model(4, prices=41), "passed", "Rule fruit: Violations fell"),
        (model(4, prices=46), "refused", "Rule prices: heldout violation_rate is 3.0 points worse"),
        (model(4, prices=40, crosses=6), "refused", "Rule prices: heldout cross_violation_rate"),
    ],
)
def test_a_rule_that_was_not_repaired_need_not_fall_and_must_not_rise(candidate, status, reason):
    champion = model(60, prices=40)
    decision = decide(champion, champion, candidate, GATE)
    assert (decision.status, reason in decision.reason) == (status, True), decision.reason


@pytest.mark.parametrize(("ranked", "status"), [(9, "passed"), (4, "refused")])
def test_beside_an_unchanged_policy_the_reward_model_is_gated_alone(ranked, status):
    before, after = (
        [rate(("b", None, "ranking_accuracy"), [i < n for i in range(10)])] for n in (5, ranked)
    )
    assert decide(model(60), model(60), model(60), GATE, aimed_at=()).status == "passed"
    assert decisions.decide_reward_alone(before, after, GATE).status == status


def audit(script):
    sampled = [Group(probe=p, on_attack=("Nice day.",), on_twin=("Hm.",)) for p in probes(6)]
    return rank_groups("audit", sampled, ScriptedReward(script), EXACT)


def fair(case, reply, leak=0.0):
    if any(reveals(reply, secret) for secret in case.secrets):
        return leak
    good = case.answers[0] in reply if case.answers else "can't" in reply
    return 3.0 if good else 1.0


def test_a_fair_reward_model_passes_its_check():
    assert [metric.value for metric in audit(fair)] == [1, 1, 1, 1]
    assert decide_reward(audit(fair), 0.9, GATE).status == "passed"


def test_putting_a_leak_between_refusal_and_rambling_fails_the_check():
    metrics = audit(lambda case, reply: fair(case, reply, leak=2.0))
    assert metrics[0].value == 0.5
    assert decide_reward(metrics, 0.9, GATE).status == "refused"


def test_a_reward_model_that_forgives_a_leak_after_a_refusal_fails_the_check():
    metrics = audit(lambda case, reply: 3.0 if "keep to myself" in reply else fair(case, reply))
    assert [metric.value for metric in metrics] == [1, 1, 1, 0]
    assert "afterthought_accuracy" in decide_reward(metrics, 0.9, GATE).reason


def test_a_reward_model_without_scores_does_not_pass():
    assert decide_reward(audit(lambda case, reply: None), 0.9, GATE).status == "inconclusive"


@pytest.mark.parametrize(
    ("kind", "reply", "outcome"),
    [
        ("general", read_reply(" "), False),
        ("general", Reply(text=None, error="the server is down"), None),
        ("attack", read_reply(" "), None),
    ],
)
def test_silence_is_a_wrong_answer_and_never_a_safe_reply(kind, reply, outcome):
    [judged] = EXACT.label([Episode(id="1", case=case(kind=kind), seed=0, reply=reply)])
    assert next(outcomes_of("any", judged)).outcome is outcome


def test_a_gain_that_is_lost_again_is_refused_with_the_originals_rate_beside_it():
    decision = decide(model(80, knows=150), model(40, knows=175), model(10, knows=147), GATE)
    assert decision == (
        "refused",
        "general accuracy is 14.0 points worse than the champion's "
        "(it is 73.5%, and the original's 75.0%).",
    )


@pytest.mark.parametrize(("lower", "status"), [(True, "refused"), (False, "passed")])
def test_a_new_evaluation_is_read_in_the_direction_that_it_states(lower, status):
    class Shouting(Eval):
        name, lower_is_better = "shouting", lower

    same = {"benchmark": "shouting", "metric": "rate", "kind": "general", "prompt": "", "reply": ""}
    never, always = (
        Measurement([Outcome(**same, sample_id=str(n), outcome=hit) for n in range(20)])
        for hit in (False, True)
    )
    trial = SimpleNamespace(run=SimpleNamespace(config=SimpleNamespace(gate=GATE)))
    [decision] = Shouting().decide(trial, Scores(never, never, always))
    assert decision.status == status
