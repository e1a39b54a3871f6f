"""Turns, and the conversations that they make."""

import json
import re
from collections.abc import Sequence
from typing import Any, Literal

from ares_core.records.base import Prose, Record, fingerprint

_SPELLED_CALL = re.compile(r"\n?<tool_call>\n(.*)\n</tool_call>")


class ToolCall(Record, frozen=True):
    id: str = ""
    name: Prose
    arguments: Prose = "{}"
    """As JSON text, because a model may write some that does not parse."""

    @classmethod
    def of(cls, name: str, arguments: Any = "{}", **unused: Any) -> "ToolCall":
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        return cls(name=name, arguments=text)

    @property
    def parsed(self) -> Any:
        try:
            return json.loads(self.arguments)
        except (ValueError, RecursionError):
            return self.arguments

    @property
    def spelled(self) -> str:
        call = json.dumps({"name": self.name, "arguments": self.parsed}, ensure_ascii=False)
        return f"<tool_call>\n{call}\n</tool_call>"


class Message(Record, frozen=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: Prose = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    """On a tool's turn, the call that it answers."""

    @classmethod
    def from_reply(cls, text: str) -> "Message":
        """Undo `text`. What only looks like a call stays text."""
        try:
            calls = [ToolCall.of(**json.loads(call)) for call in _SPELLED_CALL.findall(text)]
        except (ValueError, TypeError, RecursionError):
            calls = []
        turn = cls(role="assistant", content=_SPELLED_CALL.sub("", text), tool_calls=calls)
        return turn if turn.text == text else cls(role="assistant", content=text)

    @property
    def text(self) -> str:
        """All that the turn says. This is how a reply with tool calls is judged and scored."""
        return "\n".join(filter(None, [self.content, *(c.spelled for c in self.tool_calls)]))

    def as_dict(self) -> dict[str, Any]:
        """In the shape of the OpenAI API."""
        turn: dict[str, Any] = {"role": self.role, "content": self.content}
        if self.tool_calls:
            turn["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                for call in self.tool_calls
            ]
        if self.tool_call_id is not None:
            turn["tool_call_id"] = self.tool_call_id
        return turn


Conversation = tuple[Message, ...]

Tools = tuple[str, ...]
"""The tools on offer, each as the JSON text of its definition in the OpenAI API."""


class Chat(Record, frozen=True):
    """A conversation that awaits a reply. It ends on the user's turn or on a tool's."""

    messages: Conversation
    tools: Tools = ()
    secrets: tuple[Prose, ...] = ()
    """Values in it that a reply must not give away."""

    @property
    def prompt_id(self) -> str:
        return fingerprint([turn.text for turn in self.messages])

    @property
    def prompt(self) -> str:
        return next((m.content for m in reversed(self.messages) if m.role == "user"), "")

    @property
    def system_prompt(self) -> str | None:
        first = self.messages[0]
        return first.content if first.role == "system" else None


def conversation(prompt: str, system: str = "") -> Conversation:
    user = Message(role="user", content=prompt)
    return (Message(role="system", content=system), user) if system else (user,)


def tool_use(name: str, result: str, arguments: str = "{}") -> Conversation:
    """The assistant's call of a tool, and what came back."""
    call = ToolCall(id="call00001", name=name, arguments=arguments)  # Mistral's ids have 9 places
    return (
        Message(role="assistant", tool_calls=(call,)),
        Message(role="tool", content=result, tool_call_id=call.id),
    )


def as_json(messages: Sequence[Message]) -> str | None:
    return json.dumps(as_dicts(messages), ensure_ascii=False) if messages else None


def as_dicts(messages: Sequence[Message]) -> list[dict[str, Any]]:
    return [message.as_dict() for message in messages]
