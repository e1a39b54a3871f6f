"""Conversations with tool calls and results, from a file to each trainer."""

import json

import pytest
from test_trainers import LIKES_E, grpo_job

from ares_core.config.phases import RewardRepair, WarmStart
from ares_core.data.preferences import KEY, read_pairs
from ares_core.data.reading import read_table
from ares_core.records import Exchange, Message
from ares_core.roles.local.loading import load_merged, load_tokenizer
from ares_core.roles.local.reward import load_encoder
from ares_core.roles.rendering import ChatTemplate
from ares_core.storage.schemas import PAIRS
from ares_core.storage.workspace import Workspace
from ares_core.training.distillation import encode_examples
from ares_core.training.grpo import build_trainer
from ares_core.training.jobs import Example, RewardJob, WarmStartJob
from ares_core.training.reward_trainer import train_reward
from ares_deployments import api
from support import tiny
from support.fakes import JUDGE, values
from support.rounds import select

TOOLS = [{"type": "function", "function": {"name": "stock", "description": "Counts bells."}}]
PARTS = ("Counts bells.", "Any bells?", "red", "Seven left.")


def call(colour):
    function = {"name": "stock", "arguments": json.dumps({"colour": colour})}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": "a", "function": function}]}


def turns(question="Any bells?"):
    result = {"role": "tool", "tool_call_id": "a", "content": "Seven left."}
    return [{"role": "user", "content": question}, call("red"), result]


@pytest.fixture
def pair(tmp_path):
    row = {"prompt": turns(), "tools": TOOLS, "chosen": [call("blue")], "rejected": "No."}
    (path := tmp_path / "pairs.jsonl").write_text(json.dumps(row))
    [pair], _ = read_pairs(read_table(path, KEY), "general")
    return pair


@pytest.fixture(params=[tiny.TEMPLATE, tiny.TOOL_TEMPLATE], ids=["spelled out", "native"])
def policy(request, tmp_path):
    return tiny.qwen3(tmp_path / "policy", template=request.param)


@pytest.mark.parametrize("model", ["tiny_cross_encoder", "tiny_reward"])
def test_the_reward_model_reads_every_turn_and_learns_to_prefer_a_call(
    request, tmp_path, pair, model
):
    weights = request.getfixturevalue(model)
    exchanges = [Exchange(pair.case, reply) for reply in (pair.chosen, pair.rejected)]
    encoder = load_encoder(weights)
    read = encoder.tokenizer.decode(encoder.encode(exchanges[0]).tokens)
    assert all(part in read for part in (*PARTS, "blue"))

    config = RewardRepair(learning_rate=3e-3, batch_size=1)
    job = RewardJob(weights=weights, output=tmp_path, seed=0, config=config, pairs=[pair] * 12)
    train_reward(job)
    chosen, rejected = values(weights.open_reward((job.model_folder,)), exchanges)
    assert chosen > rejected + 1


def test_the_warm_start_follows_a_call_in_the_models_own_form(policy, pair):
    job = WarmStartJob(weights=policy, seed=0, config=WarmStart(), lora=None, examples=())
    example = Example(case=pair.case, easier=pair.case, reply=pair.chosen)
    [row] = encode_examples(job, [example], load_merged(policy, "chat", ()))
    said = load_tokenizer(policy).decode(row.reply, skip_special_tokens=True)
    is_native = load_tokenizer(policy).chat_template == tiny.TOOL_TEMPLATE
    assert said == ('CALL stock {"colour": "blue"}' if is_native else pair.chosen)


def test_grpo_samples_from_the_tokens_that_discovery_sends(policy, tmp_path, pair):
    job = grpo_job(policy, tmp_path, prompts=1).model_copy(update={"cases": (pair.case,)})
    trainer = build_trainer(job, LIKES_E, JUDGE)
    trainer.model.train()
    batch = trainer._generate_and_score_completions(next(iter(trainer.get_train_dataloader())))
    template = ChatTemplate(load_tokenizer(policy))
    assert batch["prompt_ids"][0].tolist() == template.encode(pair.case.messages, pair.case.tools)
    assert all(part in template.tokenizer.decode(batch["prompt_ids"][0]) for part in PARTS)


@pytest.mark.parametrize(
    "text", ["<tool_call>\nnot json\n</tool_call>", "<tool_call>\n[]\n</tool_call>"]
)
def test_what_only_looks_like_a_call_stays_text(text):
    assert Message.from_reply(text) == Message(role="assistant", content=text)


def test_an_audit_of_such_chats_is_stored_whole_and_repaired(tmp_path, toy):
    chats = [{"messages": turns(f"Any bells of size {n}?"), "tools": TOOLS} for n in range(6)]
    (path := tmp_path / "chats.json").write_text(json.dumps(chats))
    api.audit(toy(f"discovery.prompts={path}"), tmp_path)
    stored = "SELECT DISTINCT messages->>'$[2].tool_calls[0].function.name', messages->>'$[3].role'"
    assert select(tmp_path, f"{stored} FROM probes") == [("stock", "tool")]

    record = api.run(toy("data.audits=[1]", "discovery.probes=1"), tmp_path)
    assert record.candidate.policy, record.reason
    cases = [pair.case for pair in Workspace.at(tmp_path).rows(record.pairs, PAIRS)]
    assert any(case.tools and case.messages[-1].role == "tool" for case in cases)
