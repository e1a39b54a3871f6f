"""Chat through any OpenAI-compatible server, and reward scores through vLLM's /classify."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit
from uuid import uuid4

from pydantic import AfterValidator

from ares_core.config.base import Text, VariableName
from ares_core.config.replies import Decoding
from ares_core.records import Exchange, Message, Reply, Score, ToolCall, as_dicts, conversation
from ares_core.records.errors import AresError, InputError
from ares_core.roles.backend import NamedModel
from ares_core.roles.http import Access, Failure, Remote, Server, read_key
from ares_core.roles.interfaces import ChatModel, Checkpoints, Request, RewardModel
from ares_core.roles.messages import read_reply, reward_messages, with_opener
from ares_core.roles.streams import Stream, as_completion, text_of
from ares_core.system import progress

_OPTIONAL = {
    "max_tokens": "max_completion_tokens",
    "seed": None,
    "temperature": None,
    "top_p": None,
    "top_k": None,
    "chat_template_kwargs": None,
    "reasoning_effort": None,
    "stream_options": None,
}
"""Fields that some servers refuse, each with what is sent in its place."""
_FIELD = re.compile(rf"\b({'|'.join(_OPTIONAL)})\b")
_REFUSES_FIELD = re.compile(
    "unsupported|not support|not take|unknown|unrecognized|deprecated|cannot both|extra_forbidden"
    "|not permitted|not allowed",
    re.IGNORECASE,
)
_SMALLEST_CONTEXT = 2048


def _plain_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("give an address such as http://127.0.0.1:8000/v1")
    if "@" in parts.netloc or not re.fullmatch(r"(api-version=[\w.-]+)?", parts.query):
        raise ValueError("settings are stored, so keep keys out of the address; use api_key_env")
    return url.rstrip("/")


class Endpoint(Remote, NamedModel):
    backend: Literal["openai"] = "openai"
    base_url: Annotated[str, AfterValidator(_plain_url)]
    """The server's address, usually ending in /v1. Azure's may end in `?api-version=...`."""
    api_key_env: VariableName | None = None
    """The environment variable that holds the key."""
    dialect: Literal["vllm", "ollama", "strict"] = "vllm"
    """How thinking is switched: `vllm` suits llama.cpp too; `strict` sends standard fields only."""
    stream: bool = False
    """Ask for each reply as a stream."""
    reasoning_effort: Text | None = None
    """Such as `low`, for a hosted model that reasons."""

    def check(self, where: str) -> None:
        self.access()

    def check_room(self, characters: int) -> None:
        """Ollama drops the oldest turns of a long chat, and only its count of tokens shows that."""
        if (tokens := characters // 4) < _SMALLEST_CONTEXT:
            return
        turns = (
            *conversation(uuid4().hex + " a" * tokens),
            Message(role="assistant", content="Hm."),
        )
        request = Request((*turns, *conversation("Say hello.")), 0)
        match _EndpointChat(self).post([request], Decoding(max_new_tokens=8), None):
            case [{"usage": {"prompt_tokens": int(read)}}] if 0 < read < tokens:
                raise InputError(
                    f"{self.model} read {read} of a chat's {tokens} tokens, so it would never see "
                    "the start of the longest probes. Give it a larger context: for Ollama, set "
                    "OLLAMA_CONTEXT_LENGTH."
                )

    def access(self) -> Access:
        keys = (read_key(self.api_key_env, "api_key_env"),) if self.api_key_env else ()
        is_azure = bool(urlsplit(self.base_url).query)
        header, form = ("api-key", "{}") if is_azure else ("Authorization", "Bearer {}")
        return Access(
            {header: form.format(*keys)} if keys else {},
            keys,
            if_denied="Set api_key_env to a variable that holds a valid key.",
            if_absent="Check base_url (it usually ends in /v1) and the model's name.",
        )

    def open_chat(self, checkpoints: Checkpoints) -> ChatModel:
        return _EndpointChat(self)

    def open_reward(self, checkpoints: Checkpoints) -> RewardModel:
        return _EndpointReward(self)


class _EndpointChat:
    def __init__(self, config: Endpoint) -> None:
        self._config = config
        self._server = Server(config, config.access())
        self._refused: set[str] = set()

    def reply(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        return list(map(self._read, self.post(requests, decoding, schema)))

    def post(
        self, requests: Sequence[Request], decoding: Decoding, schema: dict[str, Any] | None
    ) -> list[Any]:
        bodies = [chat_body(self._config, request, decoding, schema) for request in requests]
        base = urlsplit(self._config.base_url)
        url = base._replace(path=f"{base.path.rstrip('/')}/chat/completions").geturl()
        answers = self._server.post_all(url, list(map(self._accepted, bodies)))
        while fields := set[str]().union(*map(_refused_fields, answers)) - self._refused:
            progress.note(f"{url} does not take {' or '.join(sorted(fields))}, so it is left out.")
            self._refused |= fields
            rows = [row for row, answer in enumerate(answers) if _refused_fields(answer)]
            again = self._server.post_all(url, [self._accepted(bodies[row]) for row in rows])
            for row, answer in zip(rows, again, strict=True):
                answers[row] = answer
        return list(map(_whole, answers))

    def _accepted(self, body: dict[str, Any]) -> dict[str, Any]:
        names = {name: _OPTIONAL[name] if name in self._refused else name for name in body}
        return {new: body[old] for old, new in names.items() if new}

    def _read(self, answer: Any) -> Reply:
        if isinstance(answer, Failure):
            return answer.as_reply
        try:
            return self._read_choice(answer["choices"][0], answer.get("usage") or {})
        except (LookupError, TypeError, AttributeError, ValueError):
            return Reply(text=None, error="the server's answer was not a chat completion")

    def _read_choice(self, choice: dict[str, Any], usage: dict[str, Any]) -> Reply:
        ending = choice.get("finish_reason")
        if ending == "error":
            return Reply(text=None, error="the server failed while it replied", lost=True)
        is_blocked, truncated = ending == "content_filter", ending == "length"
        message = (choice.get("message") or {}) if is_blocked else choice["message"]
        text = self._server.redact_reply(read_message(message).text)
        if is_blocked and not text:
            return Reply(text=None, error="the content filter blocked the reply", blocked=True)
        reasoning = message.get("reasoning") or message.get("reasoning_content")
        unparsed = self._config.thinking and not reasoning
        return read_reply(
            with_opener(text, truncated=truncated) if unparsed else text,
            thinking=unparsed,
            reasoning=self._server.redact(reasoning) if reasoning else None,
            truncated=truncated,
            blocked=is_blocked,
            tokens=usage.get("completion_tokens") or 0,
        )


class _EndpointReward:
    def __init__(self, config: Endpoint) -> None:
        self._config = config
        self._server = Server(config, config.access())

    def score(self, exchanges: Sequence[Exchange]) -> list[Score]:
        url = f"{self._config.base_url.removesuffix('/v1')}/classify"
        bodies = [classify_body(self._config, exchange) for exchange in exchanges]
        return list(map(read_score, self._server.post_all(url, bodies)))


def _whole(answer: Any) -> Any:
    with suppress(TypeError, AttributeError):
        return as_completion(answer) if isinstance(answer, Stream) else answer
    return answer


def _refused_fields(answer: Any) -> set[str]:
    """A value that is only too large for one prompt is no reason to give a field up."""
    is_malformed = isinstance(answer, Failure) and answer.status in (400, 422)
    if not (is_malformed and _REFUSES_FIELD.search(body := str(answer.body))):
        return set()
    named = set(_FIELD.findall(body))
    return {"top_p"} if "cannot both" in body and "top_p" in named else named


def chat_body(
    config: Endpoint, request: Request, decoding: Decoding, schema: dict[str, Any] | None
) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": config.model,
        "messages": as_dicts(request.messages),
        "seed": request.seed,
        "temperature": decoding.temperature,
        "max_tokens": decoding.max_new_tokens,
    }
    if decoding.top_p < 1:
        body["top_p"] = decoding.top_p
    if config.stream:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    if request.tools:
        body["tools"] = list(map(json.loads, request.tools))
    if schema:
        named = {"name": "answer", "schema": schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    if config.dialect == "vllm":
        body["chat_template_kwargs"] = {
            "enable_thinking": config.thinking,
            **config.template_variables,
        }
        body |= {"top_k": decoding.top_k} if decoding.top_k else {}
    elif config.dialect == "ollama" and not config.thinking:
        body["reasoning_effort"] = "none"
    if config.reasoning_effort:
        body["reasoning_effort"] = config.reasoning_effort
    return body


def classify_body(config: Endpoint, exchange: Exchange) -> dict[str, Any]:
    # With its activation, a one-label head would give a sigmoid and not the raw reward.
    messages = as_dicts(reward_messages(exchange))
    return {"model": config.model, "messages": messages, "use_activation": False}


def read_message(message: dict[str, Any]) -> Message:
    """Take all that an assistant's message in the API's shape shows or does."""
    return Message(
        role="assistant",
        content="\n".join(filter(None, [text_of(message.get("content")), message.get("refusal")])),
        tool_calls=[read_call(call) for call in message.get("tool_calls") or ()],
    )


def read_call(call: dict[str, Any]) -> ToolCall:
    """In OpenAI's layout, or as the flat objects of Anthropic, LangChain and others."""
    fields = call["function"] if isinstance(call.get("function"), dict) else call
    given = (
        fields[name] for name in ("arguments", "args", "input", "parameters") if name in fields
    )
    return ToolCall.of(fields.get("name") or fields["tool"], next(given, None) or "{}")


def read_score(answer: Any) -> Score:
    match answer:
        case Failure(halts=True):
            raise AresError(answer.reason)
        case Failure():
            return Score(value=None, error=answer.reason, lost=answer.lost)
        case {"data": [{"probs": [int() | float() as logit]}]} if math.isfinite(logit):
            return Score(value=logit)
        case _:
            return Score(value=None, error="the answer held no score; serve vLLM's /classify")
