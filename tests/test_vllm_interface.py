"""Our calls and requests against the real vLLM package. They need the vllm extra, but no GPU."""

import dataclasses
import inspect
from unittest.mock import create_autospec

import pytest

from ares_core.config.replies import Decoding
from ares_core.records import Exchange
from ares_core.roles.endpoint import Endpoint, chat_body, classify_body, read_score
from ares_core.roles.interfaces import Request
from ares_core.roles.weights import VllmModel
from support.fakes import case, values

vllm = pytest.importorskip("vllm", reason="it needs the vllm extra: `make vllm-check` runs it")

ENDPOINT = Endpoint(model="m", base_url="http://127.0.0.1:1/v1")
SCHEMA = {"type": "object", "properties": {"score": {"type": "integer"}}}
REQUEST = Request(case().messages, seed=1)


def test_a_chat_request_holds_only_fields_that_the_server_knows():
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest

    request = ChatCompletionRequest(**chat_body(ENDPOINT, REQUEST, Decoding(), SCHEMA))
    assert not request.model_extra
    assert request.response_format.json_schema.json_schema == SCHEMA


def test_classify_is_asked_and_read_in_the_servers_own_types():
    from vllm.entrypoints.pooling.classify import protocol

    request = protocol.ClassificationChatRequest(**classify_body(ENDPOINT, Exchange(case(), "Hi")))
    assert not request.model_extra
    assert request.to_pooling_params().use_activation is False
    data = protocol.ClassificationData(index=0, label=None, probs=[-2.5], num_classes=1)
    assert read_score({"data": [data.model_dump()]}).value == -2.5


def test_the_engine_is_driven_by_its_own_signatures(
    tmp_path, tiny_policy, tiny_reward, monkeypatch
):
    from vllm.engine.arg_utils import EngineArgs

    from ares_core.roles.local import engine as backend

    (tmp_path / "adapter_config.json").write_text('{"r": 12}')
    monkeypatch.setattr(backend, "LLM", engine := create_autospec(vllm.LLM))
    monkeypatch.setattr(backend._Engine, "_awake", None)
    completion = vllm.CompletionOutput(0, "", [40, 41], None, None, finish_reason="length")
    engine.return_value.generate.return_value = [
        vllm.RequestOutput("0", None, None, None, [completion], finished=True)
    ]
    engine.return_value.classify.return_value = [
        vllm.ClassificationRequestOutput("0", vllm.ClassificationOutput([-2.5]), [], 0, True)
    ]
    chat = backend.VllmChat(VllmModel(model=tiny_policy.model), (tmp_path,))
    reward = backend.VllmReward(VllmModel(model=tiny_reward.model))

    assert chat.reply([REQUEST], Decoding(), SCHEMA)[0].truncated
    assert values(reward, [Exchange(case(), "Hi")]) == [-2.5]
    chat.reply([REQUEST], Decoding())
    assert (engine.return_value.sleep.call_count, engine.return_value.wake_up.call_count) == (2, 1)
    # LLM takes any keyword, and hands the ones it does not name to EngineArgs.
    known = {
        *inspect.signature(vllm.LLM).parameters,
        *(f.name for f in dataclasses.fields(EngineArgs)),
    }
    assert {name for call in engine.call_args_list for name in call.kwargs} <= known


def test_the_engine_core_can_be_shut_down():
    from vllm.v1.engine.core_client import EngineCoreClient
    from vllm.v1.engine.llm_engine import LLMEngine

    assert "self.engine_core = EngineCoreClient" in inspect.getsource(LLMEngine.__init__)
    inspect.signature(EngineCoreClient.shutdown).bind(None)
