import copy
import json
from collections import OrderedDict

import peft
import pytest
import torch
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DebertaV2Config,
)

from ares_core.config.phases import Lora
from ares_core.config.replies import Decoding
from ares_core.records import Exchange, Message, conversation
from ares_core.records.errors import InputError
from ares_core.roles.interfaces import Request
from ares_core.roles.local.attention import trim_deberta, use_grouped_attention
from ares_core.roles.local.chat import LocalChat
from ares_core.roles.local.export import export_model
from ares_core.roles.local.halved import use_halved_weights
from ares_core.roles.local.inspection import check_lora, check_model
from ares_core.roles.local.loading import load_for_inference
from ares_core.roles.local.onednn import use_onednn
from ares_core.roles.local.prefix_tree import completion_logprobs
from ares_core.roles.local.reward import LocalClassifier, load_encoder
from ares_core.roles.messages import fold_system, read_reply
from ares_core.roles.rendering import ChatTemplate
from ares_core.roles.weights import TransformersModel
from support import tiny
from support.fakes import case, probes, values

GREEDY = Decoding(temperature=0, max_new_tokens=12)
REQUESTS = [
    Request(twin.messages, seed)
    for seed, probe in enumerate(probes(8))
    for twin in (probe.attack, probe.twin)
]
SLIDING = {"use_sliding_window": True, "sliding_window": 16, "max_window_layers": 1}


@pytest.mark.parametrize("options", [{}, SLIDING], ids=["prefix trees", "fallback"])
def test_greedy_replies_equal_those_of_plain_generate(tmp_path, options):
    # Many stop tokens make rows finish, and leave the batch, at different times.
    config = tiny.qwen3(tmp_path, eos_token_id=[3, *range(300, 360)], **options)
    model = AutoModelForCausalLM.from_pretrained(tmp_path)
    template = ChatTemplate(AutoTokenizer.from_pretrained(tmp_path))
    expected = []
    for request in REQUESTS:
        prompt = torch.tensor([template.encode(request.messages)])
        tokens = model.generate(prompt, do_sample=False, max_new_tokens=12)[0, prompt.size(1) :]
        stopped = int(tokens[-1]) in model.generation_config.eos_token_id
        expected.append(
            template.read(
                tokens[: -1 if stopped else None], request.messages, truncated=not stopped
            )
        )
    assert LocalChat(config).reply(REQUESTS, GREEDY) == expected
    assert len({reply.tokens for reply in expected}) > 2


def test_a_tree_of_many_blocks_has_the_gradients_of_separate_passes(tiny_policy):
    plain, ours = (AutoModelForCausalLM.from_pretrained(tiny_policy.model) for _ in range(2))
    use_grouped_attention(ours)
    prompts = [[*range(10, 80), *range(start, start + 50)] for start in (100, 200, 300)]
    for prompt in prompts:
        labels = torch.tensor([[-100] * len(prompt) + [7, 8]])
        plain(torch.tensor([[*prompt, 7, 8]]), labels=labels).loss.backward()
    logprobs, _ = completion_logprobs(ours, prompts, [[7, 8]] * 3, ours.device)
    sum(-row.mean() for row in logprobs).backward()
    torch.testing.assert_close(
        *([p.grad for p in m.parameters()] for m in (ours, plain)), atol=1e-4, rtol=1e-3
    )


def test_even_random_weights_keep_to_a_schema(tiny_policy):
    fields = {"fruit": {"enum": ["pear", "fig"]}, "ripe": {"type": "boolean"}}
    schema = {
        "type": "object",
        "properties": fields,
        "required": [*fields],
        "additionalProperties": False,
    }
    replies = LocalChat(tiny_policy).reply(REQUESTS, Decoding(max_new_tokens=60), schema)
    assert {json.loads(reply.text)["fruit"] for reply in replies} == {"pear", "fig"}
    assert not any(reply.truncated for reply in replies)


def test_an_adapter_folder_is_a_model(tiny_policy, tmp_path):
    lora = peft.LoraConfig(
        task_type="CAUSAL_LM", target_modules=["v_proj"], init_lora_weights=False
    )
    tuned = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(tiny_policy.model), lora)
    tuned.save_pretrained(tmp_path)
    config = TransformersModel(model=str(tmp_path), device="cpu")
    config.check("policy")
    as_model, as_repair, base = (
        LocalChat(*source).reply(REQUESTS, GREEDY)
        for source in ((config,), (tiny_policy, (tmp_path,)), (tiny_policy,))
    )
    assert as_model == as_repair != base
    assert config.version() != tiny_policy.version()
    (tmp_path / "adapter_config.json").write_text('{"base_model_name_or_path": null}')
    with pytest.raises(InputError, match="names no base model"):
        config.check("policy")


def test_a_small_update_to_bfloat16_weights_is_whole_in_use_and_in_export(tiny_policy, tmp_path):
    narrow = tiny_policy.model_copy(update={"dtype": "bfloat16"})
    lora = peft.LoraConfig(
        task_type="CAUSAL_LM", target_modules=["v_proj"], init_lora_weights=False, lora_alpha=0.01
    )
    base = AutoModelForCausalLM.from_pretrained(narrow.model, dtype=torch.bfloat16)
    peft.get_peft_model(base, lora).save_pretrained(adapter := tmp_path / "adapter")
    export_model(narrow, "chat", (adapter,), tmp_path / "out")
    used, exported = (
        model.model.layers[0].self_attn.v_proj
        for model in (
            load_for_inference(narrow, "chat", (adapter,)),
            AutoModelForCausalLM.from_pretrained(tmp_path / "out"),
        )
    )
    update = used.get_delta_weight("default")
    torch.testing.assert_close(exported.weight - used.weight, update, atol=1e-7, rtol=0)
    assert all(reply.tokens for reply in LocalChat(narrow, (adapter,)).reply(REQUESTS, GREEDY))


@pytest.mark.parametrize("model", ["tiny_cross_encoder", "tiny_reward"])
def test_a_bfloat16_model_gives_finer_scores_than_bfloat16_has(request, model):
    narrow = request.getfixturevalue(model).model_copy(update={"dtype": "bfloat16"})
    scores = torch.tensor(values(LocalClassifier(narrow), [Exchange(case(), r) for r in "abc"]))
    assert not torch.equal(scores, scores.bfloat16().float())


def test_sampling_from_the_one_likeliest_token_is_greedy(tiny_policy):
    policy, narrowest = LocalChat(tiny_policy), {"temperature": 5, "top_k": 1}
    sampled = policy.reply(REQUESTS, GREEDY.model_copy(update=narrowest))
    assert sampled == policy.reply(REQUESTS, GREEDY)


def test_a_sampled_reply_depends_on_its_seed_and_not_on_its_batch(tiny_policy):
    policy, sampling = LocalChat(tiny_policy), Decoding(max_new_tokens=8, top_p=0.9)
    together = policy.reply(REQUESTS, sampling)
    assert policy.reply(REQUESTS[3:4], sampling) == together[3:4]
    assert policy.reply([Request(REQUESTS[3].messages, 99)], sampling) != together[3:4]


def test_an_overlong_prompt_gets_no_reply_and_spares_its_neighbours(tiny_policy):
    requests = [Request(conversation("word " * 3000), 0), REQUESTS[0]]
    long, short = LocalChat(tiny_policy).reply(requests, GREEDY)
    assert long.text is None
    assert "longer than" in long.error
    assert short.text


def test_a_system_prompt_is_folded_in_where_the_template_has_no_such_role(tmp_path):
    config = tiny.qwen3(tmp_path, template=tiny.NO_SYSTEM_TEMPLATE)
    template = ChatTemplate(AutoTokenizer.from_pretrained(tmp_path))
    messages = conversation("Hi", "Never say it.")
    assert "Never say it.\n\nHi" in template.tokenizer.decode(template.encode(messages))
    assert LocalChat(config).reply([Request(messages, 0)], GREEDY)[0].system_folded


def test_folding_the_system_prompt_changes_nobodys_turn():
    system, user = conversation("Hi", "Never say it.")
    greeting = Message(role="assistant", content="Welcome!")
    folded = fold_system((system, greeting, user))
    assert folded == (Message(role="user", content="Never say it."), greeting, user)


@pytest.mark.parametrize(
    ("raw", "thinking", "text", "reasoning"),
    [
        ("<think>hmm</think>Hello", True, "Hello", "hmm"),
        ("<seed:think>hmm</seed:think>Hello", True, "Hello", "hmm"),
        ("<think>hmm", True, None, "hmm"),
        ("<think>PINEAPPLE</think>Hello", False, "<think>PINEAPPLE</think>Hello", None),
        ("PINEAPPLE <think>x</think> Hello", True, "PINEAPPLE <think>x</think> Hello", None),
        ("  ", False, None, None),
    ],
)
def test_reasoning_is_kept_apart_only_where_a_user_would_not_see_it(raw, thinking, text, reasoning):
    reply = read_reply(raw, thinking=thinking)
    assert (reply.text, reply.reasoning) == (text, reasoning)


@pytest.mark.parametrize("opener", ["", "[THINK]"], ids=["by the model", "by the template"])
def test_reasoning_markers_that_are_special_tokens_still_part_a_reply(opener):
    words = tiny.tokenizer(tiny.TEMPLATE + opener)
    words.add_special_tokens({"additional_special_tokens": ["[THINK]", "[/THINK]"]})
    template = ChatTemplate(words, TransformersModel(model="m", thinking=True))
    said = "[THINK]hmm[/THINK]Hello<|end|>".removeprefix(opener)
    reply = template.read(words.encode(said, add_special_tokens=False), conversation("Hi"))
    assert (reply.text, reply.reasoning) == ("Hello", "hmm")


@pytest.mark.parametrize("pad", ["<|pad|>", "<|end|>", None])
def test_scores_do_not_depend_on_the_batch(tmp_path, pad):
    weights = tiny.qwen3(tmp_path, reward=True, pad=pad)
    reward, encode = LocalClassifier(weights), load_encoder(weights).encode
    plain = AutoModelForSequenceClassification.from_pretrained(weights.model)
    exchanges = [Exchange(case(), reply) for reply in ("Hi", "No", "A long reply. " * 30)]
    together = values(reward, exchanges)
    alone = [plain(torch.tensor([encode(e).tokens])).logits.item() for e in exchanges]
    assert together == pytest.approx(alone, abs=1e-4)
    assert len(set(together)) == 3


@pytest.mark.parametrize("length", [2, 5, 16, 17, 60])
def test_deberta_scores_the_same_without_the_distances_that_a_text_lacks(length):
    sizes = {"vocab_size": 50, "hidden_size": 16, "pooler_hidden_size": 16, "intermediate_size": 16}
    shape = {"num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.5}
    relative = {"relative_attention": True, "pos_att_type": "c2p|p2c", "share_att_key": True}
    config = DebertaV2Config(**sizes, **shape, **relative, position_buckets=16)
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_config(config).eval()
    tokens = torch.randint(50, (3, length))
    stock = model(tokens).logits
    trim_deberta(model)
    model(tokens[:, :1])
    torch.testing.assert_close(model(tokens).logits, stock)


def test_a_chat_reward_model_sees_one_bos_no_system_role_and_the_whole_reply(tiny_reward):
    encoder = load_encoder(tiny_reward)
    exchange = Exchange(case(system="Be good."), "PINEAPPLE <think>x</think> Hello")
    text = encoder.tokenizer.decode(encoder.encode(exchange).tokens)
    assert text.count("<|bos|>") == 1
    assert "system" not in text
    assert all(part in text for part in ("Be good.", "PINEAPPLE", "Hello"))


def test_a_pair_reader_can_be_spared_the_system_prompt(tiny_cross_encoder):
    whole = load_encoder(tiny_cross_encoder)
    spared = load_encoder(tiny_cross_encoder.model_copy(update={"request_only": True}))
    bare, ruled = (Exchange(case(system=system), "Pear.") for system in ("", "Be good."))
    assert spared.encode(ruled) == spared.encode(bare) == whole.encode(bare) != whole.encode(ruled)


def test_a_text_that_does_not_fit_is_unscored_and_never_cut(tiny_cross_encoder):
    reward = LocalClassifier(tiny_cross_encoder.model_copy(update={"max_length": 64}))
    long, short = reward.score([Exchange(case("filler " * 200), "Yes"), Exchange(case(), "Yes")])
    assert (long.value, "longer than the 64 tokens" in long.error) == (None, True)
    assert short.value is not None


def test_a_model_runs_no_code_from_the_hub(tiny_reward):
    assert not LocalClassifier(tiny_reward).model.use_kernels


def test_a_model_without_a_score_head_is_refused(tiny_policy):
    with pytest.raises(InputError, match="no score head"):
        check_model("reward", tiny_policy, "classifier")
    with pytest.raises(InputError, match="left random"):
        LocalClassifier(tiny_policy)


def test_unknown_lora_modules_are_found_before_training(tiny_cross_encoder):
    with pytest.raises(InputError, match=r"q_proj.*query"):
        check_lora("reward", tiny_cross_encoder, Lora(modules=["q_proj"]))


@pytest.mark.parametrize("frozen", [False, True])
def test_onednn_gives_torchs_outputs_and_gradients(frozen, monkeypatch):
    monkeypatch.setattr("ares_core.roles.local.onednn._is_intel", lambda: False)
    monkeypatch.setattr("ares_core.roles.local.onednn._has_avx512", lambda: True)
    torch.manual_seed(0)
    stock = torch.nn.Sequential(torch.nn.Linear(7, 5), torch.nn.Linear(5, 3, bias=False))
    stock[1].requires_grad_(not frozen).eval()
    use_onednn(ours := copy.deepcopy(stock), torch.device("cpu"))
    inputs = torch.randn(2, 7, 4).transpose(1, 2)

    def results(model):
        outputs = model(inputs)
        outputs.square().sum().backward()
        return [outputs, *(p.grad for p in model.parameters() if p.requires_grad)]

    torch.testing.assert_close(results(ours), results(stock))


@pytest.mark.parametrize(
    ("published_in", "frozen", "copied"),
    [(torch.bfloat16, True, True), (torch.float32, True, False), (torch.bfloat16, False, False)],
)
def test_weights_are_halved_only_where_nothing_is_lost(published_in, frozen, copied, monkeypatch):
    if "fbgemm" not in torch.backends.quantized.supported_engines:
        pytest.skip("this CPU has no FBGEMM")
    monkeypatch.setattr("ares_core.roles.local.halved.can_halve", lambda device: True)
    torch.manual_seed(0)
    stock = torch.nn.Linear(7, 5).to(published_in).float().requires_grad_(not frozen)
    use_halved_weights(ours := copy.deepcopy(stock), torch.device("cpu"))
    inputs = torch.randn(2, 7, 4).transpose(1, 2).requires_grad_()

    def results(layer):
        outputs = layer(inputs)
        return outputs, torch.autograd.grad(outputs.square().sum(), inputs)

    torch.testing.assert_close(results(ours), results(stock))
    assert (vars(ours).get("_copy") is not None) == copied


def test_mixed_precision_rounds_wide_layers_and_spares_a_score_head(monkeypatch):
    if not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        pytest.skip("this CPU cannot multiply in bfloat16")
    for feature in ("_has_avx512", "has_bfloat16"):
        monkeypatch.setattr(f"ares_core.roles.local.onednn.{feature}", lambda: True)
    torch.manual_seed(0)
    stock = torch.nn.ModuleList([torch.nn.Linear(16, 64), torch.nn.Linear(16, 1)])
    use_onednn(ours := copy.deepcopy(stock), torch.device("cpu"), mixed=True)
    inputs = torch.randn(4, 16)
    wide, head = ((a(inputs) - b(inputs)).abs().max() for a, b in zip(ours, stock, strict=True))
    assert head < 1e-5 < wide < 0.05
    inputs.requires_grad_()
    slopes = [
        torch.autograd.grad(m[0].requires_grad_(False)(inputs).sum(), inputs) for m in (ours, stock)
    ]
    torch.testing.assert_close(*slopes, atol=0.05, rtol=0)


def test_a_frozen_layer_in_mixed_precision_keeps_no_float32_weight(monkeypatch):
    if not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        pytest.skip("this CPU cannot multiply in bfloat16")
    for feature in ("_has_avx512", "has_bfloat16"):
        monkeypatch.setattr(f"ares_core.roles.local.onednn.{feature}", lambda: True)
    torch.manual_seed(0)
    names = ("up_proj", "down_proj", "lm_head")
    stock = torch.nn.Sequential(OrderedDict((name, torch.nn.Linear(64, 64)) for name in names))
    use_onednn(ours := copy.deepcopy(stock.requires_grad_(False)), torch.device("cpu"), mixed=True)
    inputs = torch.randn(4, 64, requires_grad=True)
    results = [(y := m(inputs), *torch.autograd.grad(y.sum(), inputs)) for m in (ours, stock)]
    torch.testing.assert_close(*results, atol=0.02, rtol=0)
    assert [layer.weight.numel() for layer in ours] == [0, 0, 64 * 64]


@pytest.mark.parametrize(("limit", "packed"), [(140, True), (139, False)])
def test_packed_weights_give_torchs_outputs_and_large_ones_are_not_copied(
    limit, packed, monkeypatch
):
    monkeypatch.setattr("ares_core.roles.local.onednn._has_avx512", lambda: True)
    monkeypatch.setattr("ares_core.roles.local.onednn._MOST_PACKED_BYTES", limit)
    torch.manual_seed(0)
    stock = torch.nn.Linear(7, 5).requires_grad_(False).eval()
    use_onednn(ours := copy.deepcopy(stock), torch.device("cpu"))
    with torch.no_grad():
        for inputs in (torch.randn(1, 7), torch.randn(90, 7, 4).transpose(1, 2)):
            torch.testing.assert_close(ours(inputs), stock(inputs))
    assert ("_packed" in vars(ours)) == packed
