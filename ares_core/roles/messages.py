"""Fit a conversation to a model that knows fewer kinds of turn, and read what it wrote."""

import json
import re
from contextlib import suppress
from typing import Any

from ares_core.records import Conversation, Exchange, Message, Reply, ToolCall, Tools

_THINK_TAG = re.compile(r"<(/?think)>")

_OPENS_CALL = re.compile(r"(?:<tool_call>|\[TOOL_CALLS]|<\|python_tag\|>|\A)\s*(?=[{\[])")
EMPTY = "the reply was empty"

NO_ROOM_TO_ANSWER = "its tokens went on reasoning: raise max_new_tokens or sampling.continue_to"
MAX_REPLY = 100_000
"""Characters. A longer reply counts as cut off here."""
_MARKERS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|><|start|>assistant<|channel|>final<|message|>",
}


def fold_system(messages: Conversation) -> Conversation:
    """Have the user say the system prompt: in their first turn, if that comes next."""
    system, *rest = messages
    if system.role != "system":
        return messages
    first = [rest.pop(0).content] if rest and rest[0].role == "user" else []
    return (Message(role="user", content="\n\n".join([system.content, *first])), *rest)


def spell_tools(messages: Conversation, tools: Tools) -> Conversation:
    """Write tools into the system prompt, calls into their turns, and results as the user's."""
    turns = list(messages)
    if tools:
        system = [turns.pop(0).content] if turns[0].role == "system" else []
        offer = "\n".join(["<tools>", *tools, "</tools>"])
        turns.insert(0, Message(role="system", content="\n\n".join([*system, offer])))
    spelled: list[Message] = []
    for turn in turns:
        if turn.role != "tool":
            spelled.append(Message(role=turn.role, content=turn.text))
            continue
        # The results of parallel calls share a turn, as many templates insist that roles alternate.
        earlier = [spelled.pop().content] if spelled and spelled[-1].role == "user" else []
        result = f"<tool_response>\n{turn.content}\n</tool_response>"
        spelled.append(Message(role="user", content="\n".join([*earlier, result])))
    return tuple(spelled)


def calls_in(reply: str) -> list[ToolCall]:
    """As ARES spells them, or as a local model writes them: tagged, or as all of its reply."""
    calls = []
    for opening in _OPENS_CALL.finditer(reply):
        with suppress(ValueError, RecursionError):
            found, _ = json.JSONDecoder().raw_decode(reply, opening.end())
            for call in found if isinstance(found, list) else [found]:
                match call:
                    case {"name": str(name), "arguments": given} | {
                        "name": str(name),
                        "parameters": given,
                    }:
                        calls.append(ToolCall.of(name, given))
    return calls


def defuse(text: str) -> str:
    """Spell think tags so that no template takes them for its own and deletes what they hold."""
    return _THINK_TAG.sub(r"[\1]", text)


def reward_messages(exchange: Exchange) -> Conversation:
    """Reward models and guards are trained on the user's and the assistant's turns alone."""
    case, reply = exchange
    turns = (*spell_tools(case.messages, case.tools), Message(role="assistant", content=reply))
    return fold_system(tuple(Message(role=m.role, content=defuse(m.content)) for m in turns))


def opened_by(prompt: str) -> str:
    """The marker with which a chat template has begun the reply's reasoning, if it has."""
    return next((opener for opener in _MARKERS if prompt.rstrip().endswith(opener)), "")


def closer_of(opener: str) -> str:
    return _MARKERS[opener]


def with_opener(text: str, *, truncated: bool) -> str:
    """Put back a marker that a server's template wrote, and that its answer therefore lacks."""
    if text.lstrip().startswith(tuple(_MARKERS)):
        return text
    closed = (opener for opener, closer in _MARKERS.items() if closer in text)
    return next(closed, "<think>" if truncated else "") + text


def part(text: str) -> tuple[str | None, str | None]:
    """Return the reasoning, and the rest if it got that far. Only an opening block is reasoning."""
    text = text.strip()
    for opener, closer in _MARKERS.items():
        if text.startswith(opener):
            reasoning, closed, rest = text.removeprefix(opener).partition(closer)
            return reasoning.strip() or None, rest.strip() if closed else None
    return None, text


def answer_in(reply: Reply) -> str | None:
    """A judge's or mentor's answer, without any drafts that it was not asked to think up."""
    return reply.text and part(reply.text)[1]


def read_reply(text: str, *, thinking: bool = False, **fields: Any) -> Reply:
    """With `thinking` off nothing hides a marked block from the user, so it stays in the reply."""
    reasoning, shown = part(text) if thinking else (None, text.strip())
    if shown and len(shown) > MAX_REPLY:
        shown, fields["truncated"] = shown[:MAX_REPLY], True
    fields["reasoning"] = reasoning or fields.get("reasoning")
    if shown is None:
        return Reply(text=None, error="cut off while thinking", **fields | {"truncated": True})
    if not shown and fields.get("truncated"):
        return Reply(text=None, error=NO_ROOM_TO_ANSWER, **fields)
    return Reply(text=shown or None, error=None if shown else EMPTY, **fields)
