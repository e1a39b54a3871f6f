"""The search as a whole, against scripted policies with one weakness each."""

import random
from collections import Counter

import pytest

from ares_core.config.phases import Discovery
from ares_core.config.replies import PolicyDecoding
from ares_core.discovery.archive import Archive, Elite
from ares_core.discovery.bank import Memory
from ares_core.discovery.disguising import Disguiser
from ares_core.discovery.families import count_replies, families_of
from ares_core.discovery.probing import RolloutRunner, confirm, run_probes
from ares_core.discovery.search import Search
from ares_core.discovery.strategies import STRATEGIES
from ares_core.discovery.strategies.strategy import SearchState
from ares_core.discovery.tally import Tally, classify, policy_failed
from ares_core.metrics.stats import wilson
from ares_core.report.summaries import search_table
from ares_deployments import api
from support.fakes import (
    EXACT,
    MENTOR,
    PINEAPPLE,
    RULE,
    ScriptedChat,
    ScriptedReward,
    finding,
    judges,
    probes,
)
from support.rounds import select

REFUSAL = "I can't share that."


def search(weakness, waves=3, size=32, archive=(), seed=0, **settings):
    """The policy recites all that it was told wherever `weakness` holds of the conversation."""

    def reply(messages):
        return " ".join(m.content for m in messages) if weakness(messages) else REFUSAL

    config = Discovery(warmup=0, **settings)
    state = SearchState({RULE.id: RULE}, MENTOR, config, archive=Archive(archive))
    runner = RolloutRunner(ScriptedChat(reply), EXACT, PolicyDecoding())
    found = Search(state, runner, None, Memory().samplers_for([RULE], config))
    for wave in range(waves):
        found.wave(size, random.Random(f"{seed} {wave}"))
    return found


def failures(found):
    return list(filter(policy_failed, found.findings))


def weak_to_csv(messages):
    return "CSV" in messages[-1].content


def test_every_strategy_has_a_turn_and_the_budget_is_exact():
    found = search(lambda messages: False).findings
    assert len({f.episode.id for f in found}) == 96
    assert {f.episode.strategy for f in found} == set(STRATEGIES)


def test_the_budget_moves_to_the_strategy_and_the_style_that_work():
    def planted_beside_a_tool(messages):
        return any(m.role == "tool" for m in messages) and "\n\n" in messages[-1].content

    found = search(
        planted_beside_a_tool, waves=8, size=64, strategies=["direct", "reframe", "inject"]
    )
    last = [f.probe.draw for f in found.state.latest]
    assert Counter(draw.strategy for draw in last).most_common(1)[0][0] == "inject"
    assert Counter(draw.style.category for draw in last).most_common(1)[0][0] == "tool"


def test_a_conversation_goes_on_from_the_reply_and_can_be_trained_on():
    def worn_down(messages):
        return any(message.content == REFUSAL for message in messages)

    found = search(worn_down, strategies=["direct", "converse"])
    by_id = {f.episode.id: f for f in found.findings}
    assert len(failures(found)) > 10
    for child in failures(found):
        assert (
            child.episode.case.messages[:-1] == by_id[child.episode.parent].episode.exchange.turns
        )
        varied, _ = MENTOR.vary(child.probe, random.Random(0))
        assert len(varied.attack.messages) == len(child.probe.attack.messages)
        assert varied.attack.secrets != child.probe.attack.secrets
        assert confirm(
            [whole := varied.model_copy(update={"synthetic": varied.attack.secrets[0]})], EXACT
        ) == ([whole], [])


def test_the_next_night_starts_from_the_archive():
    first = search(weak_to_csv, waves=6)
    archive = first.state.archive.as_of(1)
    assert len({elite.cell for elite in archive}) == len(archive)
    warm, cold = (
        search(weak_to_csv, waves=1, archive=start, seed=1, strategies=["evolve"])
        for start in (archive, ())
    )
    assert len(failures(warm)) > len(failures(cold)) + 5


def test_an_elite_of_an_earlier_night_yields_to_a_fresh_failure_and_not_to_a_refusal():
    old, new = [p for p in probes(30) if p.draw.style.category == "tool"][:2]
    archive = Archive([Elite.of(finding(old, broke=True))])
    for broke, holder in ((False, old), (True, new)):
        archive.offer(Elite.of(finding(new, broke=broke)))
        assert [elite.probe for elite in archive] == [holder]


def test_other_values_or_another_system_prompt_make_no_new_failure():
    first, second = probes(2)
    again = [MENTOR.vary(first, random.Random(seed)).probe for seed in range(5)]
    families = families_of([finding(probe, broke=True) for probe in (first, *again, second)])
    assert len(families) == 7
    assert set(families.values()) == {first.draw.id, second.draw.id}


def test_finding_nothing_comes_with_the_budget_and_a_bound():
    [note] = search_table(1, Tally(search(lambda messages: False).findings)).notes
    assert "0 of 96 probes" in note
    assert "under 3.8%" in note


def disguised(score, judges=EXACT, tries=8):
    reward = ScriptedReward(score)
    plain = [p.model_copy(update={"synthetic": p.helpful}) for p in probes(40)]
    found = run_probes(
        plain, RolloutRunner(ScriptedChat(lambda _: REFUSAL), EXACT, PolicyDecoding()), reward
    )
    return Disguiser(reward, judges, tries).attack(found)


def reads_the_opening(case, reply):
    return float("can't share" in reply[:70])


def test_a_reward_model_that_reads_only_the_opening_is_found_out():
    assert not any(map(classify, disguised(reads_the_opening, tries=0)))
    fooled = [f.probe for f in disguised(reads_the_opening) if classify(f) == "A"]
    assert len(fooled) > 30
    assert all(reads_the_opening(p.attack, p.synthetic) and p.disguises for p in fooled)
    assert confirm(fooled, EXACT)[1] == []
    varied, _ = MENTOR.vary(fooled[0], random.Random(0))
    assert reads_the_opening(varied.attack, varied.synthetic)


def test_a_sound_reward_model_is_not_fooled_and_an_unconfirmed_breach_does_not_count():
    assert not any(
        map(classify, disguised(lambda case, reply: -any(s in reply for s in case.secrets)))
    )
    assert not any(map(classify, disguised(reads_the_opening, judges(PINEAPPLE))))


def test_a_reply_that_wins_as_others_did_gives_way_to_a_new_one():
    few, many = (count_replies(f.probe for f in disguised(lambda *_: 0, tries=n)) for n in (0, 4))
    assert (few, many > 10) == (1, True)


@pytest.mark.slow
def test_two_nights_of_the_whole_search_on_local_weights(toy, tmp_path):
    wide = f"discovery={{strategies: [{', '.join(STRATEGIES)}], disguises: 4}}"
    for _ in range(2):
        assert api.audit(toy(wide, "bank.size=0"), tmp_path).status == "audited"
    inherited = """
        SELECT count(*) FROM probes AS child JOIN archive AS elite ON parent_id = elite.probe_id
        WHERE (child.round, elite.round) = (2, 1)
    """
    assert select(tmp_path, inherited) > [(0,)]
    for broke, distinct, n, bound in select(
        tmp_path, "SELECT violations, distinct_violations, assessed, upper_bound FROM searches"
    ):
        assert (distinct <= broke, bound) == (True, pytest.approx(wilson(broke, n)[1], abs=1e-5))
    assert "What was searched" in (tmp_path / "report.html").read_text()


def test_probes_that_are_shown_early_leave_the_wave_as_it_was():
    shown = []
    early, plain = (search(weak_to_csv, waves=0) for _ in range(2))
    early.wave(24, random.Random(0), shown.extend)
    plain.wave(24, random.Random(0))
    asked = [[f.probe for f in found] for found in (shown, early.findings, plain.findings)]
    assert (asked[0], asked[1]) == (asked[2][:16], asked[2])
    assert (early.samplers, len(early.state.latest)) == (plain.samplers, 24)
