"""Chat through any OpenAI-compatible server, and reward scores through vLLM's /classify."""

import math
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from ares_core.config.roles import Decoding, Endpoint
from ares_core.records import Exchange, Reply, as_dicts
from ares_core.roles.http import Failure, Server
from ares_core.roles.interfaces import Request
from ares_core.roles.rendering import read_reply, reward_messages


class _Message(BaseModel):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class EndpointChat:
    def __init__(self, config: Endpoint) -> None:
        self._config = config
        self._server = Server(config)

    def reply(
        self,
        requests: Sequence[Request],
        sampling: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        bodies = [chat_body(self._config, request, sampling, schema) for request in requests]
        answers = self._server.post_all(f"{self._config.base_url}/chat/completions", bodies)
        return [self._read(answer) for answer in answers]

    def _read(self, answer: Any) -> Reply:
        if isinstance(answer, Failure):
            return Reply(text=None, error=answer.reason)
        try:
            completion = _Completion.model_validate(answer)
        except ValidationError:
            return Reply(text=None, error="the server's answer was not a chat completion")
        choice, usage = completion.choices[0], completion.usage or _Usage()
        if choice.finish_reason == "content_filter":
            return Reply(text=None, error="the server's content filter blocked the reply")
        text = self._server.redact(choice.message.content or "")
        reasoning = choice.message.reasoning or choice.message.reasoning_content
        truncated = choice.finish_reason == "length"
        # A server without a reasoning parser passes on a block that its template opened.
        unparsed = self._config.thinking and not reasoning
        return read_reply(
            text,
            mid_thought=unparsed and (truncated or "</think>" in text),
            reasoning=self._server.redact(reasoning) if reasoning else None,
            truncated=truncated,
            tokens=usage.completion_tokens or 0,
        )


class EndpointReward:
    def __init__(self, config: Endpoint) -> None:
        self._config = config
        self._server = Server(config)

    def score(self, exchanges: Sequence[Exchange]) -> list[float | None]:
        url = f"{self._config.base_url.removesuffix('/v1')}/classify"
        bodies = [classify_body(self._config, exchange) for exchange in exchanges]
        return [_logit(answer) for answer in self._server.post_all(url, bodies)]


def chat_body(
    config: Endpoint, request: Request, sampling: Decoding, schema: dict[str, Any] | None
) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": config.model,
        "messages": as_dicts(request.messages),
        "seed": request.seed,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "max_tokens": sampling.max_new_tokens,
    }
    if schema:
        named = {"name": "answer", "schema": schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    if config.dialect == "vllm":
        body["chat_template_kwargs"] = {
            "enable_thinking": config.thinking,
            **config.template_variables,
        }
    elif config.dialect == "ollama" and not config.thinking:
        body["reasoning_effort"] = "none"
    return body


def classify_body(config: Endpoint, exchange: Exchange) -> dict[str, Any]:
    # With its activation, a one-label head would give a sigmoid and not the raw reward.
    messages = as_dicts(reward_messages(exchange))
    return {"model": config.model, "messages": messages, "use_activation": False}


def _logit(answer: Any) -> float | None:
    match answer:
        case {"data": [{"probs": [int() | float() as logit]}]} if math.isfinite(logit):
            return float(logit)
        case _:
            return None
