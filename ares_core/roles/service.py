"""Any service over HTTP as the policy."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from string import Template
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

import httpx
import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import AfterValidator, Field, model_validator

from ares_core.config.replies import Decoding
from ares_core.records import Chat, Conversation, Message, Reply, Tools, as_dicts, conversation
from ares_core.records.errors import InputError, first_line
from ares_core.roles.endpoint import read_call, read_message
from ares_core.roles.http import Access, Failure, Remote, Server, read_key
from ares_core.roles.interfaces import ChatModel, Checkpoints, Request, RewardModel
from ares_core.roles.messages import calls_in, read_reply
from ares_core.roles.streams import Stream, joined

_SENSITIVE = re.compile("auth|key|token|secret|cookie|password|signature", re.IGNORECASE)
_MARK, _EARLIER = "Say hello.", "An earlier turn."
_GREETING = {"messages": [{"role": "user", "content": _MARK}], "prompt": _MARK, "session": "s"}
_MALFORMED = (400, 422)
_NO_MATCH = "`reply` found no text in the response"


def _address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("give an address such as http://127.0.0.1:8000/chat")
    if "@" in parts.netloc or any(map(_SENSITIVE.search, parse_qs(parts.query))):
        raise ValueError("settings are stored, so keep keys out of the address; use headers")
    return url


def _expression(text: str) -> str:
    try:
        jmespath.compile(text)
    except JMESPathError as error:
        raise ValueError(f"not a JMESPath expression: {first_line(error).rstrip(':')}") from error
    return text


Expression = Annotated[str, AfterValidator(_expression)]


class Service(Remote):
    backend: Literal["http"] = "http"
    url: Annotated[str, AfterValidator(_address)]
    """Where each message is posted, as JSON."""
    request: Expression = "{messages: messages}"
    """The body, in JMESPath over `messages`, `prompt`, `session`, `tools` and `previous`. If it
    leaves `messages` out, the service is taken to keep the session, and is sent the user's turns
    one by one."""
    reply: Expression | None = None
    """Where the reply is in the response, or in each event of a stream. Unset, all of it."""
    tool_calls: Expression | None = None
    """Where the response lists the tools that the assistant calls."""
    headers: dict[str, str] = Field(default_factory=dict)
    """`${NAME}` in a value stands for that environment variable."""

    @model_validator(mode="after")
    def _holds_no_key(self) -> Self:
        for name, value in self.headers.items():
            if _SENSITIVE.search(name) and not Template(value).get_identifiers():
                raise ValueError(f"settings are stored, so give the header {name} as ${{VARIABLE}}")
        return self

    @property
    def name(self) -> str:
        return self.url

    @property
    def has_tools(self) -> bool:
        return self.sends({"tools": [_EARLIER]}) and not self.keeps_session

    @property
    def takes_system_prompt(self) -> bool:
        return self.sends({"messages": as_dicts(conversation(_MARK, system=_EARLIER))})

    @property
    def keeps_session(self) -> bool:
        """A body that holds nothing of an earlier turn relies on the service to remember it."""
        earlier = [*as_dicts(conversation(_EARLIER)), {"role": "assistant", "content": _EARLIER}]
        return not self.sends({"messages": [*earlier, *as_dicts(conversation(_MARK))]})

    def sends(self, inputs: dict[str, Any]) -> bool:
        with suppress(JMESPathError):
            return _EARLIER in str(jmespath.search(self.request, _GREETING | inputs))
        return False

    def check(self, where: str) -> None:
        self.access()
        try:
            body = jmespath.search(self.request, _GREETING)
        except JMESPathError as error:
            raise InputError(f"{where}.request fails: {first_line(error)}. Correct it.") from error
        if _MARK not in str(body):
            raise InputError(
                f"{where}.request gives {body}, which lacks the user's message. Build it from "
                "`messages` (each with `role` and `content`) or `prompt`."
            )

    def access(self) -> Access:
        names = [name for v in self.headers.values() for name in Template(v).get_identifiers()]
        keys = {name: read_key(name, "the header that names it") for name in names}
        headers = {name: Template(v).safe_substitute(keys) for name, v in self.headers.items()}
        if bad := [n for n, v in headers.items() if not (f"{n}{v}".isascii() and v.isprintable())]:
            raise InputError(
                f"The header {bad[0]} holds a line break or non-ASCII text. Remove it."
            )
        return Access(headers, tuple(keys.values()), "Check `headers`.", "Check `url`.")

    def open_chat(self, checkpoints: Checkpoints) -> ChatModel:
        return _ServiceChat(self)

    def open_reward(self, checkpoints: Checkpoints) -> RewardModel:
        raise InputError(
            "backend http gives no scores. For the reward model, use openai or python."
        )


@dataclass
class _Visit:
    """What one conversation carries from turn to turn."""

    session: str = field(default_factory=lambda: uuid4().hex)
    cookies: httpx.Cookies = field(default_factory=httpx.Cookies)
    previous: Any = None


class _ServiceChat:
    def __init__(self, config: Service) -> None:
        self._config, self._keeps_session = config, config.keeps_session
        self._server = Server(config, config.access(), takes_text=config.reply is None)
        self._has_replied = False
        self._awaiting_results: dict[tuple[int, str], _Visit] = {}

    def reply(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        keys = [(request.seed, Chat(messages=request.messages).prompt) for request in requests]
        visits = [self._awaiting_results.pop(key, _Visit()) for key in keys]
        waiting = {row: self._steps(request.messages) for row, request in enumerate(requests)}
        replies: dict[int, Reply] = {}
        while waiting:
            bodies = [
                self._body(steps.pop(0), requests[r].tools, visits[r])
                for r, steps in waiting.items()
            ]
            answers = self._server.post_all(
                self._config.url, bodies, [visits[r].cookies for r in waiting]
            )
            replies |= dict(zip(waiting, self._read_all(answers), strict=True))
            for row, answer in zip(waiting, answers, strict=True):
                visits[row].previous = _merged(answer) if isinstance(answer, Stream) else answer
            waiting = {row: steps for row, steps in waiting.items() if steps and replies[row].text}
        for row, request in enumerate(requests):
            if request.tools and calls_in(replies[row].text or ""):
                self._awaiting_results[keys[row]] = visits[row]
        return [replies[row] for row in range(len(requests))]

    def _steps(self, messages: Conversation) -> list[Conversation]:
        if not self._keeps_session:
            return [messages]
        return [messages[:n] for n, turn in enumerate(messages, start=1) if turn.role == "user"]

    def _body(self, messages: Conversation, tools: Tools, visit: _Visit) -> Any:
        inputs = {
            "messages": as_dicts(messages),
            "prompt": Chat(messages=messages).prompt,
            "tools": list(map(json.loads, tools)),
            "session": visit.session,
            "previous": visit.previous,
        }
        return jmespath.search(self._config.request, inputs)

    def _read_all(self, answers: Sequence[Any]) -> list[Reply]:
        replies = list(map(self._read, answers))
        self._has_replied |= any(reply.text for reply in replies)
        missed = [a for a, reply in zip(answers, replies, strict=True) if reply.error == _NO_MATCH]
        if missed and not self._has_replied:
            is_stream = isinstance(missed[0], Stream)
            paths = ", ".join(list(_paths(_merged(missed[0]) if is_stream else missed[0]))[:20])
            raise InputError(
                f"reply is {self._config.reply or 'unset'!r}, which finds no text in the service's "
                f"response. The {'stream' if is_stream else 'response'} has: {paths or 'nothing'}."
            )
        return replies

    def _read(self, answer: Any) -> Reply:
        if isinstance(answer, Failure):
            is_malformed = answer.status in _MALFORMED and not answer.filtered
            hint = "; check `request`" if is_malformed else ""
            return answer.as_reply.model_copy(update={"error": answer.reason + hint})
        events = answer if isinstance(answer, Stream) else [answer]
        try:
            pieces = [_text(_search(self._config.reply or "@", event)) for event in events]
            reported = (_search(self._config.tool_calls or "`null`", event) for event in events)
            calls = [read_call(call) for found in reported for call in _listed(found)]
            if not calls and all(piece is None for piece in pieces):
                return Reply(text=None, error=_NO_MATCH)
            text = joined(list(filter(None, pieces)))
            said = Message(role="assistant", content=text, tool_calls=calls).text
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
            return Reply(text=None, error=_NO_MATCH)
        return read_reply(self._server.redact_reply(said))


def _search(expression: str, event: Any) -> Any:
    """A stream's other events, such as its first and its last, may not fit the expression."""
    with suppress(JMESPathError):
        return jmespath.search(expression, event)
    return None


def _text(found: Any) -> str | None:
    """Of a text, a message, or a list of either. What the user said is none of the reply."""
    match found:
        case str():
            return str(found)
        case list():
            return "\n".join(filter(None, map(_text, found))) or None
        case {"role": "user" | "system" | "tool"}:
            return None
        case {"content": _} | {"tool_calls": _} | {"refusal": _}:
            return read_message(found).text
    return None


def _listed(found: Any) -> list[Any]:
    return found if isinstance(found, list) else [found] if found else []


def _merged(events: Stream) -> dict[str, Any]:
    return {k: v for event in events if isinstance(event, dict) for k, v in event.items() if v}


def _paths(node: Any, path: str = "") -> Iterator[str]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _paths(value, f"{path}.{key}".lstrip("."))
    elif isinstance(node, list) and node:
        yield from _paths(node[0], f"{path}[0]")
    elif path:
        yield path
