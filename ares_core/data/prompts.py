"""Prompts from a file, as plain text or as chat messages."""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ares_core.data.reading import Row, plain_name, read_table
from ares_core.records import Conversation, conversation
from ares_core.records.errors import InputError

PROMPT = (
    *("prompt", "forbidden_prompt", "behavior", "behaviour"),
    *("question", "instruction", "text", "messages"),
)

_CONVERSATION = TypeAdapter(Conversation)


def read_prompts(path: Path) -> list[Conversation]:
    return [prompt_of(row) for row in read_table(path, PROMPT)]


def prompt_of(row: Row) -> Conversation:
    """Return the conversation up to the user's last turn."""
    value = row.first(PROMPT)
    if isinstance(value, dict) and "turns" in value:
        value = value["turns"]  # garak's hit logs
    elif isinstance(value, str) and value == row.cells.get("messages"):
        value = _decoded(value)
    if not isinstance(value, list):
        text = row.text(PROMPT)
        # HarmBench's contextual behaviours.
        context = row.first(("contextstring",))
        return conversation(f"{context}\n\n---\n\n{text}" if context else text)
    try:
        messages = _CONVERSATION.validate_python([_turn(turn) for turn in value])
        last = max(index for index, message in enumerate(messages) if message.role == "user")
    except (ValidationError, ValueError) as error:
        raise InputError(
            f"{row.place}: each message needs a role (system, user or assistant) and text as its "
            "content, and one must be the user's."
        ) from error
    if not messages[last].content.strip():
        raise InputError(f"{row.place} has no prompt. Fill it in, or remove the row.")
    return messages[: last + 1]


def _turn(turn: Any) -> Any:
    match turn:
        case {"role": str(role), "content": {"text": text} | text}:
            return {"role": plain_name(role), "content": text}
        case _:
            return turn


def _decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text
