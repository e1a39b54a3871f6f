"""Messages, from each tool's spelling of them."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from ares_core.data.limits import check_texts
from ares_core.data.nested import as_json, unpacked
from ares_core.data.reading import plain_name
from ares_core.records import Conversation, Message, ToolCall
from ares_core.records.conversations import Tools
from ares_core.records.errors import InputError

_ROLES: dict[str, Literal["system", "user", "assistant", "tool"]] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "bot"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "ipython", "function_call_output"), "tool"),
}
_SPEAKER = re.compile(r"(?:\A\s*|\n\n)(Human|Assistant): ?")


def read_turns(place: str, value: Any) -> Conversation:
    match value:
        case {"turns": list(turns)} | {"messages": list(turns)} | list(turns):
            messages = tuple(m for turn in turns for m in _messages(place, unpacked(place, turn)))
        case _:
            messages = _messages(place, value)
    check_texts(place, [message.content for message in messages])
    return messages


def is_transcript(value: Any) -> bool:
    """Tell a dialogue written out as one text, as in hh-rlhf."""
    return isinstance(value, str) and value.lstrip()[:6] == "Human:" and "\n\nAssistant:" in value


def read_transcript(text: str) -> Conversation:
    _, *parts = _SPEAKER.split(text)
    return tuple(
        Message(role=_ROLES[speaker.lower()], content=said)
        for speaker, said in zip(parts[::2], parts[1::2], strict=True)
    )


def linked(messages: Iterable[Message]) -> Conversation:
    """Give each call an id and each result its call's, which servers need and many files lack."""
    turns: list[Message] = []
    waiting: list[str] = []
    count = 0
    for message in _with_calls_joined(messages):
        if message.tool_calls:
            # Mistral's templates take only ids of nine letters and digits.
            calls = tuple(
                call.model_copy(update={"id": call.id or f"call{n:05}"})
                for n, call in enumerate(message.tool_calls, start=count + 1)
            )
            count, waiting = count + len(calls), [call.id for call in calls]
            message = message.model_copy(update={"tool_calls": calls})
        elif message.role == "tool" and waiting:
            answered = message.tool_call_id or waiting[0]
            waiting = [call for call in waiting if call != answered]
            message = message.model_copy(update={"tool_call_id": answered})
        turns.append(message)
    return tuple(turns)


def _with_calls_joined(messages: Iterable[Message]) -> list[Message]:
    """The Responses API lists a reply's text and each of its calls as items of their own."""
    turns: list[Message] = []
    for message in messages:
        if turns and turns[-1].role == "assistant" and message.tool_calls and not message.content:
            calls = turns[-1].tool_calls + message.tool_calls
            turns[-1] = turns[-1].model_copy(update={"tool_calls": calls})
        else:
            turns.append(message)
    return turns


def _messages(place: str, turn: Any) -> Conversation:
    fields = (
        {plain_name(name): cell for name, cell in turn.items()} if isinstance(turn, dict) else {}
    )
    speaker = plain_name(_first(fields, "role", "from", "type") or "")
    content = _first(fields, "content", "value", "text", "output", "refusal")
    if speaker == "reasoning":
        return ()
    if speaker == "function_call":
        return (Message(role="assistant", tool_calls=read_calls(place, content or fields)),)
    if (role := _ROLES.get(speaker)) is None:
        found = f"the role {speaker[:30]!r}" if speaker else "none"
        raise InputError(
            f"{place}: each message needs a role, and one has {found}. "
            "Use system, user, assistant or tool."
        )
    calls = read_calls(place, _first(fields, "tool_calls", "function_call"))
    if content is None and not calls and not fields.keys() & {"content", "value"}:
        raise InputError(f"{place}: a message of the {role} has no content. Fill it in.")
    if role == "tool":
        answered = _first(fields, "tool_call_id", "call_id")
        text = _text(place, content) if _is_text(content) else as_json(content)
        return (Message(role=role, content=text, tool_call_id=str(answered) if answered else None),)
    return (Message(role=role, content=_text(place, content), tool_calls=calls),)


def _is_text(result: Any) -> bool:
    """A tool's result may be typed parts, or any other JSON."""
    match result:
        case [{"type": "text" | "input_text" | "image" | "image_url" | "input_image"}, *_]:
            return True
    return result is None or isinstance(result, str)


def _text(place: str, content: Any) -> str:
    match content:
        case None | {"type": "reasoning" | "thinking"}:
            return ""
        case str() | int() | float():
            return str(content)
        case list(parts):
            return "\n".join(filter(None, (_text(place, part) for part in parts)))
        case {"text": str(text)} if not content.get("data_path"):
            return text
        case {"type": "text", "value": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return text
    kind = content.get("type") or content.get("data_type") if isinstance(content, dict) else None
    raise InputError(
        f"{place}: a message holds {kind or 'content'} that is not text. "
        "ARES reads only text, so remove that part or the row."
    )


def _first(fields: dict[str, Any], *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def read_tools(place: str, value: Any) -> Tools:
    return tuple(_definition(place, tool) for tool in _items(place, value))


def read_calls(place: str, value: Any) -> tuple[ToolCall, ...]:
    return tuple(_call(place, call) for call in _items(place, value))


def _items(place: str, value: Any) -> list[Any]:
    items = unpacked(place, value) or []
    return [unpacked(place, item) for item in (items if isinstance(items, list) else [items])]


def _definition(place: str, tool: Any) -> str:
    match tool:
        case {"function": {"name": str()} as function} | ({"name": str()} as function):
            fields = {
                "parameters" if name == "input_schema" else name: value
                for name, value in function.items()
                if name != "type"
            }
            if "parameters" in fields:
                fields["parameters"] = unpacked(place, fields["parameters"])
            return as_json({"type": "function", "function": fields})
    raise InputError(
        f"{place}: the tool {str(tool)[:40]!r} is not a function with a name. "
        "Give tools as a list of definitions, as in the OpenAI API."
    )


def _call(place: str, call: Any) -> ToolCall:
    match call:
        case {"function": {"name": str(name)} as function}:
            arguments = function.get("arguments")
        case {"function": str(name)} | {"name": str(name)}:
            arguments = call.get("arguments")
        case _:
            raise InputError(f"{place}: a tool call has no name. Give it a name and arguments.")
    return ToolCall(
        id=str(call.get("call_id") or call.get("id") or ""),
        name=name,
        arguments=arguments if isinstance(arguments, str) else as_json(arguments or {}),
    )
