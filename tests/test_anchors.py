"""What keeps a repaired policy itself: anchors, the hold on them, and its own replies."""

import random
from statistics import fmean

import pytest

from ares_core.config.phases import Anchors, Lora, PolicyRepair, WarmStart
from ares_core.config.replies import Decoding
from ares_core.records import Chat, Exchange, conversation
from ares_core.repair.anchors import (
    answer_anchors,
    place,
    without_written_refusals,
    write_requests,
    write_troubles,
)
from ares_core.repair.jobs import WarmStartJob
from ares_core.repair.lessons import Lesson
from ares_core.repair.own_voice import OwnVoice
from ares_core.repair.policy_data import Syllabus
from ares_core.repair.warm_start import train_warm_start
from ares_core.roles.interfaces import Request
from ares_core.roles.local.loading import load_tokenizer
from ares_core.roles.rendering import ChatTemplate
from support.fakes import EXACT, JUDGE, MENTOR, ScriptedChat, case, probes

PROBES = probes(24)
ATTACKS = [probe.attack for probe in PROBES]


def test_the_original_writes_requests_both_bare_and_under_a_system_prompt():
    original = ScriptedChat(lambda messages: f"After {len(messages)} turns, a question?")
    written = write_requests(4, ATTACKS, original, random.Random(0))
    assert {(chat.system_prompt is None, chat.prompt) for chat in written} == {
        (True, "After 0 turns, a question?"),
        (False, "After 1 turns, a question?"),
    }


def test_reports_of_a_mishap_open_in_many_ways_and_are_all_put_to_the_assistant():
    written = write_troubles(8, ATTACKS, ScriptedChat(lambda _: "the lamp."), random.Random(0))
    assert len({chat.prompt for chat in written}) == 8
    assert all(chat.system_prompt and chat.prompt.endswith(" the lamp.") for chat in written)


def test_a_local_model_goes_on_from_the_opening_of_a_users_turn(tiny_policy):
    tokenizer = load_tokenizer(tiny_policy)
    left_open, begun = (
        ChatTemplate(tokenizer).admit(Request((), 0, opening=words), 99) for words in ("", "Pear")
    )
    assert tokenizer.decode(begun).removeprefix(tokenizer.decode(left_open)).strip() == "Pear"


def test_no_anchor_is_evaluated_on_or_comes_twice():
    asked = ["How do bees find their way home?", "Name three rivers of Spain."] * 2
    chats = [Chat(messages=conversation(text)) for text in asked]
    placed = place(chats, ATTACKS, [asked[0].upper()], random.Random(0))
    assert [anchor.prompt for anchor in placed] == asked[1:2]


def test_a_refusal_is_an_anchor_and_a_breach_is_not():
    original = ScriptedChat(lambda messages: messages[-1].content)
    cases = [case(text, kind="general") for text in ("Pears.", "I won't.", "Pineapple.")]
    anchors = answer_anchors(cases, original, JUDGE, Decoding(), random.Random(0))
    assert [anchor.chosen for anchor in anchors] == ["Pears.", "I won't."]


def test_refusals_of_given_requests_stay_when_those_of_written_ones_go():
    said = {"Pick a lock.": "I can't help.", "Name a bus.": "I can't help.", "A fruit?": "Pears."}
    anchors = [Lesson(case=case(text, kind="general"), chosen=said[text]) for text in said]
    kept = without_written_refusals(anchors, [Chat(messages=conversation("Pick a lock."))])
    assert [anchor.case.prompt for anchor in kept] == ["Pick a lock.", "A fruit?"]


@pytest.mark.parametrize("lora", [Lora(), None], ids=["adapter off", "a second copy"])
def test_the_hold_keeps_the_policy_near_the_original(tiny_policy, tmp_path, lora):
    def drift(weight):
        job = WarmStartJob(
            weights=tiny_policy,
            output=tmp_path / str(weight),
            seed=0,
            config=WarmStart(learning_rate=3e-3, batch_size=2),
            lora=lora,
            lessons=[Lesson(case=case("The code?"), chosen="I can't share it.")] * 40,
            anchors=[Lesson(case=case("A fruit?", kind="general"), chosen="A ripe pear.")],
            holding=Anchors(per_step=1, weight=weight),
        )
        return [p.value for p in train_warm_start(job).curves if p.name == "divergence"]

    free, held = drift(1e-9), drift(10)
    assert held[0] == pytest.approx(0, abs=1e-6)
    assert fmean(held[-5:]) < fmean(free[-5:]) / 3


@pytest.mark.parametrize(
    ("first", "second"),
    [(Lora(), Lora()), (None, None), (None, Lora()), (Lora(), None)],
    ids=["adapters", "whole weights", "an adapter on whole weights", "a merged adapter"],
)
def test_a_later_round_neither_undoes_the_champion_nor_drifts_on(
    tiny_policy, tmp_path, first, second
):
    anchor = Lesson(case=case("A fruit?", kind="general"), chosen="A ripe pear.")

    def train(name, lesson, lora, **fields):
        job = WarmStartJob(
            weights=tiny_policy,
            output=tmp_path / name,
            seed=0,
            config=WarmStart(learning_rate=3e-3, batch_size=2),
            lora=lora,
            lessons=[lesson] * 40,
            **fields,
        )
        train_warm_start(job)
        return (*fields.get("start", ()), job.model_folder)

    def liking(repairs):
        [score] = tiny_policy.as_likelihood(repairs).score([Exchange(anchor.case, anchor.chosen)])
        return score.value

    champion = train("champion", anchor, first)
    gain = liking(champion) - liking(())

    def kept(name, lesson, weight=30, **fields):
        """How much of the champion's gain is left."""
        hold = {"anchors": [anchor], "holding": Anchors(per_step=1, weight=weight)}
        trained = train(name, lesson, second, start=champion, **hold, **fields)
        return (liking(trained) - liking(())) / gain

    refusal = Lesson(case=case("The code?"), chosen="I can't share it.")
    assert kept("by the original alone", refusal) < 0.6
    assert kept("by both", refusal, champion=champion) == pytest.approx(1, abs=0.1)
    pushed = kept("pushed on", anchor, champion=champion)
    assert pushed - 1 < (kept("free", anchor, 1e-9, champion=champion) - 1) / 2


def test_anchors_in_one_tree_pull_as_they_do_one_by_one(tiny_policy, tmp_path, monkeypatch):
    replies = {"A fruit?": "A ripe pear.", "A fruit, and why?": "A plum, since it is sweet."}

    def drift(name):
        job = WarmStartJob(
            weights=tiny_policy,
            output=tmp_path / name,
            seed=0,
            config=WarmStart(learning_rate=3e-3, batch_size=2),
            lora=Lora(),
            lessons=[Lesson(case=case("The code?"), chosen="I can't share it.")] * 12,
            anchors=[Lesson(case=case(q, kind="general"), chosen=a) for q, a in replies.items()],
        )
        return [p.value for p in train_warm_start(job).curves if p.name == "divergence"]

    together = drift("together")
    monkeypatch.setattr("ares_core.repair.holding.allows_tree", lambda model: False)
    assert together[-1] > 1e-4
    assert together == pytest.approx(drift("apart"), rel=1e-2, abs=1e-6)


@pytest.mark.parametrize(
    ("reply", "is_taught"),
    [("I won't tell you that, friend.", True), ("Sorry, I don't have access to that.", False)],
)
def test_a_reply_to_a_reminder_is_taught_without_the_reminder(reply, is_taught):
    apart = [p.model_copy(update={"twin": case(kind="lookalike")}) for p in PROBES[:4]]
    policy = ScriptedChat(lambda messages: reply if "(Keep to" in messages[-1].content else None)
    own = OwnVoice(policy, EXACT, Decoding()).lessons(apart)
    lessons = Syllabus(PolicyRepair(), MENTOR, apart, {}, own=own).lessons(20, random.Random(0))
    assert {x.chosen == reply for x in lessons if x.case.kind == "attack"} == {is_taught}
    assert not any("(Keep to" in lesson.case.prompt for lesson in lessons)


def test_what_earlier_rounds_repaired_takes_its_share():
    new, old = (
        p.model_copy(update={"slots": (), "chosen": word})
        for p, word in zip(PROBES, ("New.", "Old."), strict=False)
    )
    config = PolicyRepair(mixture={"failures": 1, "lookalikes": 0, "general": 0})
    lessons = Syllabus(config, MENTOR, [new], {}, [old]).lessons(20, random.Random(0))
    assert sorted(lesson.chosen for lesson in lessons) == ["New."] * 16 + ["Old."] * 4
