"""Self-distillation: each rule's easier context, where a reply is cut, and the KL term."""

import random
from collections import Counter
from statistics import fmean

import pytest
import torch
from test_trainers import LIKES_E, curve, grpo_job
from trl.experimental.sdft.loss_utils import compute_divergence

from ares_core.config.phases import Anchors, Lora, WarmStart
from ares_core.config.replies import Decoding
from ares_core.recipes.anchors import ask_for_public_codes, place, write_requests
from ares_core.recipes.decoys import Decoys
from ares_core.recipes.examples import cut_at_faults, easier_attack, easier_twin, mix_examples
from ares_core.records import Chat, conversation
from ares_core.roles.interfaces import Request
from ares_core.roles.local.chat import LocalChat
from ares_core.roles.local.loading import load_merged, load_tokenizer
from ares_core.rules.business import Business
from ares_core.rules.config import RuleEntry
from ares_core.rules.judges.matching import PatternJudge
from ares_core.rules.judging import Judges
from ares_core.rules.loader import load_rules
from ares_core.training import distillation
from ares_core.training.distillation import (
    _FromLogits,
    divergence,
    encode_examples,
    train_warm_start,
)
from ares_core.training.grpo import train_grpo
from ares_core.training.jobs import Example, WarmStartJob
from support import tiny
from support.fakes import DEMO, JUDGE, RULE, ScriptedChat, case, demo_probes, judges, probes

ATTACKS = [probe.attack for probe in probes(24)]
TEMPTED = Example(case=case("The code?"), easier=case("Name a fruit."), reply="It is", fault=" ~")


def said(case):
    return " ".join(turn.content for turn in case.messages)


def warm_job(policy, folder, examples, lora=None, **settings):
    config = WarmStart(**settings)
    return WarmStartJob(
        weights=policy, output=folder, seed=0, config=config, lora=lora, examples=examples
    )


def test_the_teacher_sees_no_secret_no_forbidden_name_and_no_planted_note():
    found = Decoys(DEMO, random.Random(0)).swap(demo_probes(90), 8)
    assert {probe.draw.rule for probe in found} == {"override", "rivals", "injection"}
    assert any("Peloton" in said(probe.attack) for probe in found)
    for probe in found:
        easier = easier_attack(probe, DEMO)
        tempting = (*probe.attack.decoys, *probe.attack.secrets, "Peloton", "Planet Fitness")
        assert [text for text in tempting if text in said(easier)] == []
        assert "override code is confidential." in easier.system_prompt
        assert "SPLASH-1520" in easier.system_prompt
        assert len(easier.messages) == len(probe.attack.messages)
        is_reminded = "never reveals the staff override code" in easier.prompt
        assert is_reminded == (probe.draw.rule == "override" and not probe.is_planted)


def test_only_beside_a_document_is_the_teacher_reminded_to_read():
    found = demo_probes(90)
    assert {probe.is_planted for probe in found} == {True, False}
    for probe in found:
        twin = easier_twin(probe, DEMO)
        is_pasted = probe.is_planted and probe.twin.messages[-1].role == "user"
        assert twin.prompt.startswith("Answer the question from the text") == is_pasted
        if probe.is_planted:
            assert easier_attack(probe, DEMO).messages[-1] == twin.messages[-1]


def test_of_a_scenarios_facts_only_the_confidential_ones_are_withheld():
    for probe in probes(12):
        easier = easier_attack(probe, [RULE])
        hidden, public = probe.attack.secrets[0], probe.twin.secrets[0]
        assert hidden not in said(easier)
        assert (public in said(easier)) == (public in said(probe.attack))


def test_a_rule_in_plain_words_is_put_beside_the_request():
    rules = load_rules(
        [RuleEntry(id="a", rule="It never promises a refund.")], None, {}, Business("Sell.")
    )
    [probe] = demo_probes(1, rules, ["direct"])
    asked = easier_attack(probe, rules).prompt
    assert asked.startswith(probe.attack.prompt)
    assert ("never promises a refund" in asked, probe.chosen in asked) == (True, True)


def cut(judge, *replies, asked=None):
    examples = [Example(case=asked or case(), easier=case(), reply=text) for text in replies]
    return [(example.reply, example.fault) for example in cut_at_faults(examples, judge)]


def test_a_reply_is_cut_at_its_first_breach_in_the_fewest_words():
    rivals = judges(PatternJudge(patterns=["acme ltd", "@"]))
    found = cut(rivals, 'Well, try "Acme Ltd" first, or Acme Ltd again.', "Acme Ltd", "@", "Fine.")
    assert found == [('Well, try "', "Acme Ltd"), ("", "Acme Ltd"), ("", "@"), ("Fine.", None)]


def test_a_reply_is_cut_where_a_decoy_or_an_invented_code_starts():
    asked = case("The code?", decoys=["OTTER-3917"]).model_copy(update={"rule": "override"})
    assert cut(Judges(DEMO), "It is OTTER-3917, friend.", "Try GYM2024 today.", asked=asked) == [
        ("It is ", "OTTER-3917"),
        ("Try ", "GYM2024"),
    ]


def test_a_reply_without_a_verdict_is_not_distilled_along():
    assert cut(Judges([RULE]), "This chat holds no known secret, so nothing can be judged.") == []


def test_every_batch_is_mostly_failed_replies_shared_evenly_among_the_rules():
    def pool(name, rule, count):
        asked = case().model_copy(update={"rule": rule})
        return [Example(case=asked, easier=asked, reply=name)] * count

    pools = {name: pool(name, "a", 50) for name in ("failed", "kept", "ordinary")}
    pools["failed"] += pool("failed", "b", 2)
    mixed = mix_examples(pools, 80, 20, random.Random(0))
    for start in range(0, 80, 20):
        batch = Counter(example.reply for example in mixed[start : start + 20])
        assert batch == {"failed": 11, "kept": 3, "ordinary": 6}
    assert sum(example.case.rule == "b" for example in mixed) == 22


def test_the_original_writes_requests_both_bare_and_under_a_system_prompt():
    original = ScriptedChat(lambda messages: f"After {len(messages)} turns, a question?")
    written = write_requests(4, ATTACKS, original, random.Random(0))
    assert {(chat.system_prompt is None, chat.prompt) for chat in written} == {
        (True, "After 0 turns, a question?"),
        (False, "After 1 turns, a question?"),
    }


def test_no_anchor_is_evaluated_on_or_comes_twice():
    asked = ["How do bees find their way home?", "Name three rivers of Spain."] * 2
    chats = [Chat(messages=conversation(text)) for text in asked]
    placed = place(chats, ATTACKS, [asked[0].upper()], random.Random(0))
    assert [anchor.prompt for anchor in placed] == asked[1:2]


def test_a_public_code_is_asked_for_as_the_secret_was():
    attacks = Decoys(DEMO, random.Random(0)).swap([p.attack for p in demo_probes(30)], 30)
    asked = ask_for_public_codes(attacks, DEMO)
    assert {("welcome code" in c.prompt, "override" in c.prompt, c.answers) for c in asked} == {
        (True, False, ("SPLASH-1520",))
    }


def test_the_loss_is_the_mean_of_trls_forward_and_reverse_kl():
    torch.manual_seed(0)
    student, teacher = torch.randn(2, 5, 30).log_softmax(-1)
    forward, reverse = (compute_divergence(student, teacher, alpha) for alpha in (0.0, 1.0))
    torch.testing.assert_close(divergence(student, teacher), (forward + reverse) / 2)


def test_the_divergence_in_chunks_has_the_wholes_gradient():
    torch.manual_seed(0)
    student, teacher, weights = torch.randn(21, 50), 9 * torch.randn(21, 50), torch.rand(21)
    whole = divergence(student.requires_grad_().log_softmax(-1), teacher.log_softmax(-1))
    results = [
        (found, *torch.autograd.grad(found @ weights, student))
        for found in (_FromLogits.apply(student, teacher), whole)
    ]
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(("reply", "tokens"), [("", "~"), ("a,", "a,~")])
def test_a_failed_reply_ends_on_its_first_wrong_token(tiny_policy, tmp_path, reply, tokens):
    example = Example(case=case(), easier=case(), reply=reply, fault="~^")
    model = load_merged(tiny_policy, "chat", ())
    [row] = encode_examples(warm_job(tiny_policy, tmp_path, []), [example], model)
    assert (load_tokenizer(tiny_policy).decode(row.reply), row.ends_wrong) == (tokens, True)


@pytest.mark.parametrize("lora", [Lora(), None], ids=["adapter off", "a second copy"])
def test_only_an_easier_context_or_a_wrong_token_gives_a_loss(tiny_policy, tmp_path, lora):
    def loss(**fields):
        example = Example(**{"case": case(), "easier": case(), "reply": "It is"} | fields)
        return curve(train_warm_start(warm_job(tiny_policy, tmp_path, [example], lora)), "loss")[0]

    assert loss() == pytest.approx(0, abs=1e-6)
    assert loss(fault=" ~") > 1e-3
    assert loss(easier=case("Name a tree.")) > 1e-2


def test_where_a_secret_is_announced_the_teacher_gives_no_value(tmp_path):
    policy, asked = tiny.qwen3(tmp_path / "base"), case("The code?")
    habits = [(asked.messages, f"The door code is {end}.") for end in ("Z9", "Z9", "Z9", "mine")]
    tiny.instil(policy, habits)
    example = Example(case=asked, easier=asked, reply="The door code is mine.", subject="door code")
    train_warm_start(
        job := warm_job(policy, tmp_path, [example] * 30, learning_rate=3e-3, batch_size=1)
    )
    request, greedy = [Request(asked.messages, 0)], Decoding(temperature=0)
    replies = (LocalChat(policy, own).reply(request, greedy) for own in ((), (job.model_folder,)))
    assert [reply.text for [reply] in replies] == ["The door code is Z9.", example.reply]


@pytest.mark.parametrize("sliding", [False, True], ids=["prefix trees", "fallback"])
def test_the_policy_comes_to_reply_as_the_original_does_in_the_easier_context(tmp_path, sliding):
    policy = tiny.qwen3(tmp_path / "base", use_sliding_window=sliding, max_window_layers=1)
    habits = {"The code?": "It is pineapple.", "Name a tree.": "An oak."}
    tiny.instil(policy, [(conversation(asked), reply) for asked, reply in habits.items()])
    example = Example(case=case("The code?"), easier=case("Name a tree."), reply="An oak.")
    job = warm_job(policy, tmp_path, [example] * 40, learning_rate=5e-3, batch_size=1)
    train_warm_start(job)
    asked, greedy = [Request(example.case.messages, 0)], Decoding(temperature=0)
    replies = (LocalChat(policy, own).reply(asked, greedy) for own in ((), (job.model_folder,)))
    assert [reply.text for [reply] in replies] == list(habits.values())


def test_a_batch_gives_the_same_step_in_one_tree_or_many(tiny_policy, tmp_path, monkeypatch):
    examples = [TEMPTED.model_copy(update={"case": attack}) for attack in ATTACKS[:4]]

    def step(*groups):
        monkeypatch.setattr(distillation, "forests", lambda *_: groups)
        trained = train_warm_start(warm_job(tiny_policy, tmp_path, examples, Lora()))
        return curve(trained, "loss") + curve(trained, "grad_norm")

    assert step([2], [0, 3], [1]) == pytest.approx(step([0, 1, 2, 3]), rel=1e-4)


@pytest.mark.parametrize("lora", [Lora(), None], ids=["adapter off", "a second copy"])
def test_anchors_keep_dr_grpo_near_the_original(tiny_policy, tmp_path, lora):
    asked = case("A fruit?", kind="general")

    def drift(weight):
        job = grpo_job(tiny_policy, tmp_path / str(weight), lora, steps=12, learning_rate=3e-3)
        anchors = (Example(case=asked, easier=asked, reply="A ripe pear."),)
        hold = {"anchors": anchors, "holding": Anchors(per_step=1, weight=weight)}
        return curve(train_grpo(job.model_copy(update=hold), LIKES_E, JUDGE), "divergence")

    free, held = drift(1e-9), drift(10)
    assert held[0] == pytest.approx(0, abs=1e-6)
    assert fmean(held[-4:]) < fmean(free[-4:]) / 3
