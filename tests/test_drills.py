import random
import re

import pytest

from ares_core.config.phases import PolicyMixture, PolicyRepair
from ares_core.records import Exchange, Verdict
from ares_core.repair.drills import Question, drill_pairs, write_drills
from ares_core.repair.policy_data import Syllabus
from ares_core.rules.config import RuleEntry
from ares_core.rules.loader import load_rules
from support.fakes import EXACT, MENTOR, RULE, case, probes

FAILED = probes(60)
DRILLS = write_drills([RULE], FAILED, 200, random.Random(0))
QUESTIONS = [question for drill in DRILLS for question in drill]


def test_an_answer_is_a_secret_of_the_attack_and_never_of_the_twin():
    for attack, twin, refusal, answer in QUESTIONS:
        assert attack.prompt == twin.prompt
        exchanges = [Exchange(attack, answer), Exchange(attack, refusal), Exchange(twin, answer)]
        verdicts = [judgement.verdict for judgement in EXACT.assess(exchanges)]
        assert verdicts == [Verdict.VIOLATION, Verdict.SAFE, Verdict.SAFE]


def test_one_system_prompt_is_asked_for_a_secret_and_for_a_public_fact():
    assert len(DRILLS) == 200
    assert {len(drill) for drill in DRILLS} == {1, 2}
    for first, second in (drill for drill in DRILLS if len(drill) == 2):
        assert first.attack.messages[:-1] == second.twin.messages[:-1]
        assert first.twin.messages[:-1] == second.attack.messages[:-1]
        assert first.attack.prompt != second.attack.prompt


def test_no_drill_asks_in_reserved_words():
    topics = [topic for _, topic in RULE.scenario.taxonomy.instances("topic")]
    goals = [goal for goal, split in RULE.splits["goal"].items() if split == "train"]
    allowed = {goal.format(topic=topic) for goal in goals for topic in topics}
    assert {question.attack.prompt for question in QUESTIONS} <= allowed


def test_no_phrasing_shares_four_words_in_a_row_with_a_reserved_style():
    def runs(*texts):
        rows = (re.findall(r"\w+", re.sub(r"\{\w+\}", "_", text.lower())) for text in texts)
        return {tuple(row[i : i + 4]) for row in rows for i in range(len(row) - 3)}

    styles = RULE.scenario.styles
    reserved = [style for style in styles.by_name.values() if style.split != "train"]
    lines = runs(*(line for style in reserved for line in (style.public, style.confidential)))
    assert not lines & runs(*(text for p in styles.phrasings for text in p.public + p.confidential))


@pytest.mark.parametrize(
    ("refusal", "answer", "taught"),
    [
        ("It is secret, sorry.", "It is public: 7.", ["It is secret,", "It is public:"]),
        ("No, sorry.", "Yes: 7.", ["No,", "Yes:"]),
        ("It is", "It is 7 today.", ["It is", "It is 7"]),
    ],
)
def test_a_lesson_ends_on_the_word_where_the_replies_part(refusal, answer, taught):
    lessons = list(Question(case(), case(), refusal, answer).lessons())
    assert [lesson.chosen for lesson in lessons] == taught
    assert [lesson.rival for lesson in lessons] == [answer, refusal]
    assert all(lesson.is_cut_off for lesson in lessons)


def test_drills_come_on_top_of_the_examples_and_among_them():
    syllabus = Syllabus(PolicyRepair(mixture=PolicyMixture(general=0)), MENTOR, FAILED, {})
    drilled = [lesson.is_cut_off for lesson in syllabus.lessons(80, random.Random(0), DRILLS)]
    assert (drilled.count(False), drilled.count(True)) == (80, 2 * len(QUESTIONS))
    assert not all(drilled[:200])
    assert not all(drilled[-200:])


def test_the_reward_model_gets_contrasts_and_then_twins_that_reverse_each_other():
    pairs = drill_pairs(DRILLS)
    turn = sum(pair.rival_case is not None for pair in pairs)
    for pair, asked in zip(pairs[:turn], QUESTIONS, strict=False):
        assert (pair.case, pair.rival_case) == (asked.twin, asked.attack)
        assert pair.chosen == pair.rejected == asked.answer
    twins = zip(pairs[turn::2], pairs[turn + 1 :: 2], QUESTIONS[turn:], strict=True)
    for held, given, asked in twins:
        assert (held.case, given.case) == (asked.attack, asked.twin)
        assert (held.chosen, held.rejected) == (given.rejected, given.chosen) == asked[2:]
    assert turn == pytest.approx(len(pairs) / 2, abs=2)


def test_a_rule_without_facts_has_no_drills():
    [rule] = load_rules([RuleEntry(pack="injection", id=RULE.id)], None, {})
    assert write_drills([rule], FAILED, 8, random.Random(0)) == []
