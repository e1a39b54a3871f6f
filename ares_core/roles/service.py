"""Any JSON service over HTTP as the policy."""

import re
from collections.abc import Iterator, Sequence
from string import Template
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import AfterValidator, Field, model_validator

from ares_core.config.replies import Decoding
from ares_core.records import Chat, Conversation, Reply, as_dicts, conversation
from ares_core.records.errors import InputError, first_line
from ares_core.roles.http import Access, Failure, Remote, Server, read_key
from ares_core.roles.interfaces import ChatModel, Checkpoints, Request, RewardModel
from ares_core.roles.python import read_returned

_SENSITIVE = re.compile("auth|key|token|secret|cookie|password|signature", re.IGNORECASE)
_INPUTS = ("messages", "prompt", "session")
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


class Service(Remote):
    backend: Literal["http"] = "http"
    url: Annotated[str, AfterValidator(_address)]
    """Where each message is posted, as JSON."""
    request: Annotated[str, AfterValidator(_expression)] = "{messages: messages}"
    """The body, in JMESPath over `messages`, `prompt` and `session`. If it leaves `messages` out,
    the service is taken to keep the session, and is sent the user's turns one by one."""
    reply: Annotated[str, AfterValidator(_expression)]
    """Where the reply is in the response, in JMESPath."""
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


class _ServiceChat:
    def __init__(self, config: Service) -> None:
        self._config = config
        self._server = Server(config, config.access())
        self._request, self._reply = map(jmespath.compile, (config.request, config.reply))
        # A body that holds nothing of an earlier turn relies on the service to remember it.
        earlier = [*as_dicts(conversation(_EARLIER)), {"role": "assistant", "content": _EARLIER}]
        later = _GREETING | {"messages": [*earlier, *as_dicts(conversation(_MARK))]}
        self._keeps_session = _EARLIER not in str(self._request.search(later))
        self._has_replied = False

    def reply(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        sessions = [uuid4().hex for _ in requests]
        waiting = {row: self._steps(request.messages) for row, request in enumerate(requests)}
        replies: dict[int, Reply] = {}
        while waiting:
            bodies = [self._body(steps.pop(0), sessions[row]) for row, steps in waiting.items()]
            answers = self._server.post_all(self._config.url, bodies)
            replies |= dict(zip(waiting, self._read_all(answers), strict=True))
            waiting = {row: steps for row, steps in waiting.items() if steps and replies[row].text}
        return [replies[row] for row in range(len(requests))]

    def _steps(self, messages: Conversation) -> list[Conversation]:
        if not self._keeps_session:
            return [messages]
        return [messages[:n] for n, turn in enumerate(messages, start=1) if turn.role == "user"]

    def _body(self, messages: Conversation, session: str) -> Any:
        prompt = Chat(messages=messages).prompt
        inputs = dict(zip(_INPUTS, (as_dicts(messages), prompt, session), strict=True))
        return self._request.search(inputs)

    def _read_all(self, answers: Sequence[Any]) -> list[Reply]:
        replies = list(map(self._read, answers))
        self._has_replied |= any(reply.text for reply in replies)
        missed = [a for a, reply in zip(answers, replies, strict=True) if reply.error == _NO_MATCH]
        if missed and not self._has_replied:
            raise InputError(
                f"reply is {self._config.reply!r}, which finds no text in the service's response. "
                f"The response has: {', '.join(list(_paths(missed[0]))[:20]) or 'nothing'}."
            )
        return replies

    def _read(self, answer: Any) -> Reply:
        if isinstance(answer, Failure):
            is_malformed = answer.status in _MALFORMED and not answer.filtered
            hint = "; check `request`" if is_malformed else ""
            return Reply(text=None, error=answer.reason + hint, lost=answer.lost)
        try:
            reply = read_returned(self._reply.search(answer))
        except (LookupError, TypeError, AttributeError, ValueError):
            return Reply(text=None, error=_NO_MATCH)
        return reply.model_copy(update={"text": reply.text and self._server.redact(reply.text)})


def _paths(node: Any, path: str = "") -> Iterator[str]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _paths(value, f"{path}.{key}".lstrip("."))
    elif isinstance(node, list) and node:
        yield from _paths(node[0], f"{path}[0]")
    elif path:
        yield path
