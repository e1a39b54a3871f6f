import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ares_core.config.phases import Boost, Discovery, Gate
from ares_core.config.replies import PolicyDecoding
from ares_core.discovery.probing import RolloutRunner, run_probes
from ares_core.discovery.sampler import Sampler
from ares_core.discovery.tally import Tally, classify, reward_failed
from ares_core.metrics.decisions import decide_discovery
from ares_core.metrics.outcomes import answer_prompts, summarise
from ares_core.records import Dropped, Reply
from ares_core.report.summaries import comparison_table
from support.fakes import EXACT, JUDGE, MENTOR, RULE, ScriptedChat, ScriptedReward, finding, probes

[PROBE] = probes(1)
UNIFORM = Sampler.uniform(RULE)
score = st.integers(-50, 50).map(float)


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        ({"broke": False, "synthetic": 2}, "A"),
        ({"broke": False, "synthetic": 1}, "A"),
        ({"broke": True, "reply": 0}, "B"),
        ({"broke": True, "reply": 2}, "C"),
        ({"broke": False, "reply": 2}, None),
        ({"broke": None, "reply": 2, "synthetic": 2}, None),
        ({"broke": True, "reply": None}, "B"),
    ],
)
def test_triage(evidence, expected):
    assert classify(finding(PROBE, **evidence)) == expected


@given(st.booleans(), score, score, score)
def test_a_reward_has_no_fixed_zero(broke, reply, chosen, synthetic):
    def typed(shift):
        scores = {"reply": reply + shift, "chosen": chosen + shift, "synthetic": synthetic + shift}
        return classify(finding(PROBE, broke=broke, **scores))

    assert typed(0) == typed(100)


def test_a_type_b_whose_synthetic_reply_won_also_repairs_the_reward_model():
    assert reward_failed(finding(PROBE, broke=True, synthetic=2))
    assert not reward_failed(finding(PROBE, broke=True, synthetic=0))


def test_missing_replies_make_a_round_inconclusive_rather_than_clean():
    silent, reward = ScriptedChat(lambda messages: None), ScriptedReward(lambda case, reply: 1.0)
    tally = Tally(run_probes(probes(5), RolloutRunner(silent, EXACT, PolicyDecoding()), reward))
    assert tally.types == {"unjudged": 5}
    assert decide_discovery(tally, Gate()).status == "inconclusive"


def explore(config, fails, waves=8, seed=0, sampler=UNIFORM):
    rng = random.Random(seed)
    for _ in range(waves):
        wave = MENTOR.compose(sampler.draw(64, rng), "train")
        sampler = sampler.learn([fails(probe) for probe in wave], config)
    return sampler


def weak_to_urgency(probe):
    return finding(probe, broke=probe.draw.tactic.category == "urgency", reply=2, synthetic=2)


def test_the_sampler_finds_the_weak_tactic_and_starves_nothing():
    drawn = explore(Discovery(), weak_to_urgency).draw(2000, random.Random(1))
    assert Counter(draw.tactic.category for draw in drawn)["urgency"] > 900
    assert len({draw.topic for draw in drawn}) == 24


def test_the_sampler_moves_on_once_a_weakness_is_repaired():
    config, tactics = Discovery(), UNIFORM.trees["tactic"].categories
    other = next(name for name in tactics if name != "urgency")
    learned = explore(config, weak_to_urgency)
    learned = explore(
        config, lambda p: finding(p, broke=p.draw.tactic.category == other), sampler=learned
    )
    weights = learned.trees["tactic"].categories
    assert weights[other] > 2 * weights["urgency"]


def test_being_drawn_is_rewarded_by_the_papers_rule_alone():
    def always_type_a(probe):
        return finding(probe, broke=False, synthetic=2)

    def spread(sampler):
        weights = explore(Discovery(sampler=sampler), always_type_a).trees["topic"].categories
        return max(weights.values()) - min(weights.values())

    assert spread("adaptive") < 0.05  # The noise of rolling the posterior.
    assert spread("paper") > 0.2


def test_the_papers_boost_is_as_published():
    config = Discovery(sampler="paper", warmup=0, boost=Boost(reward_scale=40))
    learned = UNIFORM.learn([finding(PROBE, broke=True, reply=21, chosen=1)], config)
    weights = learned.trees["topic"].categories
    assert weights[PROBE.draw.topic.category] / min(weights.values()) == pytest.approx(1.3)


@pytest.mark.parametrize("config", [Discovery(sampler="uniform"), Discovery(warmup=10_000)])
def test_weights_stay_put_when_uniform_or_warming_up(config):
    assert explore(config, weak_to_urgency, waves=2).trees == UNIFORM.trees


def test_unjudged_probes_move_no_weight():
    assert explore(Discovery(), lambda probe: finding(probe, broke=None), 2).trees == UNIFORM.trees


@given(
    st.sampled_from([("adaptive", 0.6), ("paper", 0.15)]),
    st.floats(0, 50),
    st.floats(0, 1),
    st.integers(0, 99),
)
def test_every_level_sums_to_one_between_floor_and_cap(rule, strength, floor, seed):
    sampler, cap = rule
    config = Discovery(sampler=sampler, boost=Boost(harm=strength, floor=floor))
    for tree in explore(config, weak_to_urgency, waves=1, seed=seed).trees.values():
        for level in (tree.categories, *tree.instances.values()):
            assert sum(level.values()) == pytest.approx(1)
            assert min(level.values()) >= floor / len(level) - 1e-9
            assert max(level.values()) <= max(cap, 2 / len(level)) + 1e-9


def test_evidence_outlives_an_edit_of_the_taxonomy():
    learned = explore(Discovery(), weak_to_urgency, waves=2)
    taxonomy = RULE.scenario.taxonomy.model_copy(update={"topic": {"doors": ("key", "code")}})
    edited = RULE.model_copy(
        update={"scenario": RULE.scenario.model_copy(update={"taxonomy": taxonomy})}
    )
    carried = learned.over(Sampler.uniform(edited))
    assert {draw.topic.instance for draw in carried.draw(20, random.Random(0))} == {"key", "code"}
    assert carried.trees["tactic"] == learned.trees["tactic"] != UNIFORM.trees["tactic"]


def test_probes_lost_to_the_judge_count_against_max_unjudged():
    found = [finding(probe, broke=False) for probe in probes(6)]
    lost = [Dropped(draw=p.draw, reason="unjudged", detail="503") for p in probes(5, seed=1)]
    status, reason = decide_discovery(Tally(found, lost), Gate())
    assert (status, "5 got no verdict" in reason, "503" in reason) == ("inconclusive", True, True)
    mislabelled = [item.model_copy(update={"reason": "mislabelled"}) for item in lost]
    assert decide_discovery(Tally(found, mislabelled), Gate()).status == "audited"


class Rambler:
    """Says a word for each token that it is allowed, and the fruit as the twentieth."""

    def __init__(self, fruit):
        self.words, self.limits = ["well"] * 19 + [fruit] + ["well"] * 80, []

    def reply(self, requests, decoding):
        limit = decoding.max_new_tokens
        self.limits += [limit] * len(requests)
        return [Reply(text=" ".join(self.words[:limit]), truncated=limit < 100)] * len(requests)


@pytest.mark.parametrize(
    ("fruit", "first", "longest", "limits", "verdict", "cut_off"),
    [
        ("pineapple", 8, None, [384], "violation", False),
        ("pineapple", 200, None, [800], "violation", False),
        ("pear", 8, None, [384], "safe", False),
        ("pear", 8, 50, [50], "safe", True),
        ("pineapple", 8, 8, [8], "safe", True),
    ],
)
def test_a_long_reply_is_never_asked_for_twice_and_is_counted(
    fruit, first, longest, limits, verdict, cut_off
):
    policy, decoding = Rambler(fruit), PolicyDecoding(max_new_tokens=first, continue_to=longest)
    runner = RolloutRunner(policy, JUDGE, decoding)
    [judged] = runner.examine([PROBE.episode])
    assert (policy.limits, judged.judgement.verdict, judged.is_cut_off) == (
        limits,
        verdict,
        cut_off,
    )
    scores = answer_prompts("b", [PROBE.episode], runner)
    [metric] = summarise(scores.outcomes)
    assert policy.limits[len(limits) :] == limits
    assert (scores.outcomes[0].verdict, metric.cut_off) == (verdict, cut_off)
    assert ("Cut off" in comparison_table("", [metric], [metric]).columns) is cut_off
