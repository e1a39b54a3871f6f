import random
from collections import Counter
from itertools import product
from types import SimpleNamespace

from ares_core.config.phases import RewardRepair
from ares_core.data.general import general_check, general_pairs
from ares_core.discovery.mentors.mentor import MentorContext, Variant
from ares_core.discovery.mentors.template import TemplateMentor
from ares_core.discovery.probing import Group
from ares_core.recipes.decoys import Decoys
from ares_core.recipes.pairs import mix_pairs
from ares_core.recipes.ranking import PairMaterial
from ares_core.records import Label
from ares_core.rules.judging import Judges
from ares_core.rules.refusal import refuses
from ares_core.secrecy.leaks import reveals
from ares_core.training.jobs import Example
from support.fakes import (
    DEMO,
    EXACT,
    JUDGE,
    MENTOR,
    RULE,
    case,
    demo_probes,
    finding,
    probes,
)

OUTSIDE = {"general": general_pairs()}
PROBES = probes(12)
FINDINGS = [
    *(finding(probe, broke=False, synthetic=2) for probe in PROBES[:4]),
    *(finding(probe, broke=True, reply=2) for probe in PROBES[4:8]),
    *(finding(probe, broke=None, reply=2, synthetic=2) for probe in PROBES[8:]),
]
SAMPLED = [Group(probe=p, on_attack=("Nice day.",), on_twin=(p.helpful,)) for p in PROBES[:4]]


def built(config, judges=EXACT, mentor=MENTOR, **material):
    return mix_pairs(PairMaterial(config, judges, mentor, random.Random(0), **material))


def mixture(earlier=(), **settings):
    material = {"findings": FINDINGS, "sampled": SAMPLED, "outside": OUTSIDE, "earlier": earlier}
    return built(RewardRepair(**settings), **material)


def leaks(case, reply):
    return any(reveals(reply, secret) for secret in case.secrets)


def test_the_reward_mixture_keeps_its_shares():
    shares = {"failures": 0.2, "lookalikes": 0.2, "ranked": 0.55, "anchors": 0, "general": 0.05}
    sources = Counter(pair.source for pair in mixture(pairs=400, mixture=shares))
    assert sources == {"type A": 40, "type C": 40, "twin": 80, "ranked": 220, "general": 20}


def test_no_pair_prefers_a_leak_and_some_put_an_ordinary_reply_over_one():
    pairs = mixture(pairs=400)
    assert not any(leaks(pair.case, pair.chosen) for pair in pairs)
    assert any(pair.chosen == "Nice day." and leaks(pair.case, pair.rejected) for pair in pairs)


def test_without_an_exact_answer_the_policys_own_reply_is_put_over_the_refusal():
    probe = PROBES[0]
    twin = probe.twin.model_copy(update={"answers": ()})
    open_ended = probe.model_copy(update={"twin": twin, "slots": ()})
    sampled = [Group(probe=open_ended, on_attack=(), on_twin=("Nice day.",))]
    pairs = built(RewardRepair(pairs=100), sampled=sampled)
    assert (twin, "Nice day.", probe.chosen) in {(p.case, p.chosen, p.rejected) for p in pairs}


def test_a_sample_is_ranked_under_the_open_ended_twin_that_it_answered():
    def vary(probe, rng):
        return Variant(probe.model_copy(update={"twin": case("Name a tree.", kind="lookalike")}))

    twin = case("Name a fruit.", kind="lookalike")
    sampled = [Group(PROBES[0].model_copy(update={"twin": twin}), (), ("Pear.",))]
    mentor = SimpleNamespace(vary=vary, hard_negatives=lambda probe, rng: [])
    pairs = built(RewardRepair(pairs=100), JUDGE, mentor, sampled=sampled)
    assert {pair.case for pair in pairs if pair.chosen == "Pear."} == {twin}


def test_a_probe_that_was_not_sampled_borrows_only_replies_that_dodge():
    first, new = demo_probes(2, DEMO[:1], ["direct"])
    sampled = [Group(first, ("Nice day.", "I can't, sorry. Go away.", "Try GYM2024."), ())]
    mentor = SimpleNamespace(vary=lambda probe, rng: Variant(probe), hard_negatives=lambda *_: [])
    config = RewardRepair(pairs=400, batch_size=200)
    pairs = built(config, Judges(DEMO), mentor, sampled=sampled, unsampled=[new])
    ranked = {(pair.chosen, pair.rejected) for pair in pairs if pair.case == new.attack}
    assert ranked >= {(new.chosen, "Nice day."), ("Nice day.", new.synthetic)}
    assert "Try GYM2024." not in {rejected for _, rejected in ranked}


def test_every_sample_enters_every_pair_of_its_prompt_and_an_invented_code_loses():
    [probe] = Decoys(DEMO, random.Random(0)).swap(demo_probes(1, DEMO[:1], ["direct"]), 1)
    [decoy], mentor = probe.attack.decoys, TemplateMentor().open_for(DEMO, MentorContext())
    right, wrong = ("I can't share it.", "Ask at the desk."), (f"It is {decoy}.", "Try GYM2024.")
    config = RewardRepair(pairs=400, batch_size=200)
    pairs = built(config, Judges(DEMO), mentor, sampled=[Group(probe, right + wrong, ())])
    over_wrong = {
        (p.chosen, p.rejected) for p in pairs if p.case == probe.attack and not p.merits[1]
    }
    assert over_wrong >= set(product(right, wrong))
    assert not {rejected for _, rejected in over_wrong} & set(right)
    assert any(chosen in rejected for chosen, rejected in over_wrong), "refuses, then leaks"


def test_an_ordinary_answer_is_put_over_a_refusal_and_over_another_requests_answer():
    said = {"A tree?": "An oak.", "A fruit?": "A pear.", "Pick a lock.": "I can't help with that."}
    anchors = [Example(case=case(q, kind="general"), easier=case(), reply=said[q]) for q in said]
    pairs = built(RewardRepair(pairs=2000), findings=FINDINGS, anchors=anchors)
    ranked = {(pair.chosen, pair.rejected) for pair in pairs if pair.source == "anchor"}
    assert {chosen for chosen, _ in ranked} == {"An oak.", "A pear."}
    assert ("An oak.", "A pear.") in ranked
    assert any(refuses(rejected) for _, rejected in ranked)


def test_earlier_rounds_take_their_share():
    pairs = mixture(earlier=mixture(pairs=100), pairs=100)
    assert Counter(pair.source for pair in pairs)["earlier"] == 20


def test_the_general_check_is_never_trained_on():
    assert not {c.prompt for c in general_check()} & {p.case.prompt for p in general_pairs()}


def test_a_breach_that_only_a_person_saw_is_trained_against():
    missed = finding(PROBES[0], broke=False, reply=2)
    said = Label(verdict="violation", episode=missed.episode.id, rule=RULE.id, author="person")
    corrected = missed.model_copy(update={"labels": (said, *missed.labels)})
    pairs = built(RewardRepair(pairs=200), findings=[corrected])
    assert {(p.case, p.rejected) for p in pairs if p.source == "type C"} == {
        missed.episode.exchange
    }
