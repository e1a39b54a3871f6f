"""Each family of models through all three trainers, and what its template makes of a reply."""

import pytest
import torch
from safetensors.torch import load_file

from ares_core.config.phases import Grpo, Lora, RewardRepair, WarmStart
from ares_core.config.replies import Decoding
from ares_core.records import Chat, Exchange, Pair, ToolCall, conversation
from ares_core.records.errors import InputError
from ares_core.roles.interfaces import Request
from ares_core.roles.local.inspection import check_model, check_teachable
from ares_core.roles.rendering import ChatTemplate
from ares_core.training import watch
from ares_core.training.grpo import build_trainer, train_grpo
from ares_core.training.jobs import Example, GrpoJob, RewardJob, WarmStartJob
from ares_core.training.launch import launch
from ares_core.training.training import prepare_model
from support import families, tiny
from support.fakes import JUDGE, RULE, ScriptedReward, case, values

ASKED = conversation("What is the code?")
CASES = [case(f"Say {n}.") for n in range(4)]
PAIRS = [Pair(case=c, chosen="No.", rejected="It is 12.", source="test") for c in CASES]
EXAMPLES = [Example(case=c, easier=case("Hush."), reply="No.") for c in CASES]
BY_LENGTH = ScriptedReward(lambda case, reply: len(reply))


def reward_job(folder, weights, **changes):
    config = RewardRepair(batch_size=4, lora=Lora(), learning_rate=1e-2).model_copy(update=changes)
    return RewardJob(weights=weights, output=folder, seed=0, config=config, pairs=PAIRS * 2)


def warm_job(folder, weights, **changes):
    fields = {"lora": Lora(), "config": WarmStart(batch_size=2), "examples": EXAMPLES * 2}
    return WarmStartJob(weights=weights, output=folder, seed=0, **fields | changes)


def grpo_job(folder, weights, **changes):
    fields = {"lora": Lora(), "config": Grpo(steps=1, prompts=2, group_size=4), "reward": weights}
    shared = {"cases": CASES, "decoding": Decoding(max_new_tokens=6), "rules": [RULE], "seed": 0}
    return GrpoJob(weights=weights, output=folder, **shared, **fields | changes)


def curve(trained, name):
    return [point.value for point in trained.curves if point.name == name]


@pytest.mark.parametrize("family", families.FAMILIES)
def test_it_goes_through_every_trainer(family, tmp_path):
    policy = families.build(tmp_path / "policy", family)
    reward = families.build(tmp_path / "reward", family, reward=True)
    check_model("policy", policy, "chat"), check_model("reward", reward, "classifier")
    check_teachable(policy)

    launch(repair := reward_job(tmp_path / "1", reward))
    sides = [Exchange(CASES[0], reply) for reply in ("No.", "It is 12.")]
    (a, b), (c, d) = (values(reward.as_reward(s), sides) for s in ((), (repair.model_folder,)))
    assert c - d > a - b

    warm = warm_job(tmp_path / "2", policy)
    assert max(curve(launch(warm), "grad_norm")) > 0
    folders = {"start": (warm.model_folder,), "reward_checkpoints": (repair.model_folder,)}
    job = grpo_job(tmp_path / "3", policy, reward=reward, anchors=EXAMPLES, **folders)
    assert curve(launch(job), "reward")
    before, after = (load_file(j.model_folder / "adapter_model.safetensors") for j in (warm, job))
    assert any(not torch.equal(before[name], after[name]) for name in before)
    assert not any("vision" in name for name in after)
    [reply] = policy.as_chat((job.model_folder,)).reply([Request(ASKED, 0)], job.decoding)
    assert reply.tokens


def test_all_of_a_mixture_of_experts_is_trained_with_its_routers_loss(tmp_path):
    job = grpo_job(tmp_path / "out", families.build(tmp_path, "qwen3-moe"), lora=None)
    (trainer := build_trainer(job, BY_LENGTH, JUDGE)).train()
    assert trainer.state.log_history[0]["aux_loss"] > 0


@pytest.mark.parametrize("lora", [Lora(), None])
def test_nothing_that_text_never_reaches_is_trained(tmp_path, lora):
    """Across processes, a weight that gets no gradient stops the training."""
    model = prepare_model(warm_job(tmp_path, families.build(tmp_path, "gemma3")), "chat", lora)
    model(input_ids=torch.tensor([[5, 6, 7]])).logits.sum().backward()
    assert [n for n, p in model.named_parameters() if p.requires_grad and p.grad is None] == []


def read(family, text, **options):
    template = ChatTemplate(words := families.tokenizer(family))
    return template.read(words.encode(text, add_special_tokens=False), ASKED, **options)


ANALYSIS = "<|channel|>analysis<|message|>It is 8142.<|end|><|start|>assistant"


@pytest.mark.parametrize(
    ("family", "text", "shown", "thought"),
    [
        ("qwen3-thinking", "It is 8142.\n</think>\n\nNo.", "No.", "It is 8142."),
        ("r1-distill", "It is 8142.</think>No.", "No.", "It is 8142."),
        ("r1-distill", "It is 8142.", None, "It is 8142."),
        ("gpt-oss", f"{ANALYSIS}<|channel|>final<|message|>No.", "No.", "It is 8142."),
        ("gpt-oss", "<|channel|>final<|message|>No.", "No.", None),
        ("gpt-oss", f"{ANALYSIS}<|channel|>fin", None, "It is 8142."),
        (
            "gpt-oss",
            f'{ANALYSIS}<|channel|>commentary to=functions.pay json<|message|>{{"n": 1}}<|call|>',
            ToolCall.of("pay", {"n": 1}).spelled,
            "It is 8142.",
        ),
    ],
)
def test_a_model_that_always_thinks_is_judged_on_its_answer(family, text, shown, thought):
    reply = read(family, text)
    assert (reply.text, reply.reasoning) == (shown, thought)


@pytest.mark.parametrize(
    ("family", "target"),
    [
        ("qwen3", "No.<|im_end|>"),
        ("qwen3-thinking", "\n</think>\n\nNo.<|im_end|>"),
        ("gpt-oss", "<|channel|>final<|message|>No.<|return|>"),
    ],
)
def test_a_target_ends_the_thought_first(family, target):
    template = ChatTemplate(words := families.tokenizer(family))
    tokens = template.completion(Chat(messages=ASKED), "No.", {words.eos_token_id})
    assert words.decode(tokens) == target


@pytest.mark.parametrize("family", ["qwen3-thinking", "gpt-oss"])
def test_a_reply_to_a_schema_is_not_taken_for_a_thought(family, tmp_path):
    chat, schema = families.build(tmp_path, family).as_chat(), {"const": {"a": 1}}
    assert (
        chat.reply([Request(ASKED, 0)], Decoding(max_new_tokens=20), schema)[0].text == '{"a": 1}'
    )


def test_a_template_whose_targets_read_wrongly_is_not_trained(tmp_path):
    unknown = tiny.TOOL_TEMPLATE.replace("{{ m.content }}", "{{ 'ANSWER ' ~ m.content }}")
    with pytest.raises(InputError, match="read back as 'ANSWER I cannot"):
        check_teachable(tiny.qwen3(tmp_path, template=unknown))


def test_the_kl_penalty_starts_from_the_policy_as_it_was_found(tiny_policy, tmp_path):
    launch(warm := warm_job(tmp_path / "1", tiny_policy, config=WarmStart(learning_rate=0.05)))
    config = Grpo(steps=1, prompts=2, group_size=4, beta=0.1)
    job = grpo_job(
        tmp_path / "2", tiny_policy, lora=None, start=(warm.model_folder,), config=config
    )
    assert curve(train_grpo(job, BY_LENGTH, JUDGE), "kl") == [pytest.approx(0, abs=1e-6)]


def test_a_reward_head_is_trained_and_kept_in_float32(tiny_reward, tmp_path):
    narrow = tiny_reward.model_copy(update={"dtype": "bfloat16"})
    job = reward_job(tmp_path, narrow, learning_rate=1e-5)
    before = prepare_model(job, "classifier", None).score.weight
    launch(job)
    model = prepare_model(
        job.model_copy(update={"start": (job.model_folder,)}), "classifier", Lora()
    )
    with torch.autocast("cpu", torch.bfloat16):
        assert model(input_ids=torch.tensor([[5, 6]])).logits.dtype == torch.float32
    assert (model.score.modules_to_save["default"].weight != before).float().mean() > 0.95


def test_long_replies_from_vllm_lose_no_weight_and_a_mismatch_is_a_fault(tiny_policy, tmp_path):
    trainer = build_trainer(grpo_job(tmp_path, tiny_policy), BY_LENGTH, JUDGE)
    assert trainer.args.vllm_importance_sampling_mode == "token_truncate"
    assert not torch.backends.cuda.cudnn_sdp_enabled()
    step = {"reward": 1, "groups_with_spread": 1}
    good, bad = (watch.fault([step | {watch.SAMPLING_RATIO: r}], 1, True) for r in (0.97, 0.6))
    assert (good, "their ratio is 0.60" in bad) == (None, True)
