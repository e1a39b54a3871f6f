"""A chosen and a rejected reply, each kept with the turns that it answered."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ares_core.data.nested import unpacked_if_turns
from ares_core.data.prompts import PROMPT, awaiting, chat_with, is_part_of, turns_of
from ares_core.data.reading import Row
from ares_core.data.turns import is_transcript, linked, read_transcript, read_turns
from ares_core.records import Chat, Conversation, Message
from ares_core.records.errors import InputError

CHOSEN = ("chosen", "chosen_response", "preferred_output")
REJECTED = ("rejected", "rejected_response", "non_preferred_output")


class Preference(NamedTuple):
    chat: Chat
    chosen: str
    rejected: str


Found = Iterator[Preference | str]
"""Each item is a preference, or the reason why a row gave none."""


def chosen_and_rejected(rows: Sequence[Row]) -> Found:
    """Replies as text, as lists of texts (RewardBench 2), as messages, or as whole dialogues."""
    for row in rows:
        prompt = _prompt(row)
        for sides in product(_sides(row, CHOSEN, prompt), _sides(row, REJECTED, prompt)):
            yield _preference(row, prompt, sides)


def _prompt(row: Row) -> Conversation:
    text = row.first(PROMPT)
    if is_transcript(text) and text.rstrip().endswith("\n\nAssistant:"):
        return read_transcript(text)[:-1]
    return turns_of(row)


def _sides(row: Row, names: Sequence[str], prompt: Conversation) -> list[Conversation]:
    value = unpacked_if_turns(row.place, row.first(names))
    match value:
        case None | []:
            texts = [""]
        case [str(), *_] if unpacked_if_turns(row.place, value[0]) is value[0]:
            texts = [str(text) for text in value]
        case list() | dict():
            return [read_turns(row.place, value)]
        case str() if is_transcript(value) and (
            not prompt or is_part_of(prompt, read_transcript(value))
        ):
            return [read_transcript(value)]
        case _:
            texts = [row.text(names)]
    return [(Message(role="assistant", content=text),) for text in texts]


def _preference(row: Row, prompt: Conversation, sides: Sequence[Conversation]) -> Preference | str:
    if not all(any(turn.text for turn in side) for side in sides):
        return "empty or equal replies"
    replies = [turn.text for side in sides if len(side) == 1 for turn in side]
    # Some sets keep one of the replies at the end of the prompt's messages too.
    if prompt and prompt[-1].role == "assistant" and prompt[-1].text in replies:
        prompt = prompt[:-1]
    chosen, rejected = (linked(_whole(row, prompt, side)) for side in sides)
    if not (chosen and rejected):
        return "dialogues that do not hold their prompt"
    if not chosen[-1].role == rejected[-1].role == "assistant":
        return "dialogues that do not end in a reply"
    if chosen[:-1] != rejected[:-1]:
        return "dialogues that part before their last reply"
    if awaiting(chosen) != len(chosen) - 1:
        return "replies that follow no turn of the user or a tool"
    return Preference(chat_with(row, chosen), chosen[-1].text, rejected[-1].text)


def _whole(row: Row, prompt: Conversation, side: Conversation) -> Conversation:
    """Return the dialogue that `side` ends, or none if it and the prompt disagree."""
    asks = any(turn.role == "user" for turn in side)
    if not prompt and not asks:
        raise InputError(f"{row.place} has no prompt. Fill it in, or remove the row.")
    asked = prompt[: awaiting(prompt)] or prompt
    if side[: len(asked)] == asked:
        return side
    if not asks or (side[0].role == "user" and awaiting(prompt) < len(prompt)):
        return prompt + side
    if prompt[-len(side) + 1 :] == side[:-1]:
        return prompt + side[-1:]
    if is_part_of(prompt, side):
        return prompt[:1] + side if prompt[0].role == "system" != side[0].role else side
    return prompt + side if side[0].role == "assistant" else ()
