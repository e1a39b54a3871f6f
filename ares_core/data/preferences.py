"""Preference pairs from each known layout, which is told by its columns."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ares_core.data.nested import unpacked_if_turns
from ares_core.data.prompts import PROMPT, awaiting, chat_of, chat_with, is_part_of, turns_of
from ares_core.data.reading import Row
from ares_core.data.turns import is_transcript, linked, read_transcript, read_turns
from ares_core.records import Case, Chat, Conversation, Message, Pair
from ares_core.records.errors import InputError

CHOSEN = ("chosen", "chosen_response", "preferred_output")
REJECTED = ("rejected", "rejected_response", "non_preferred_output")

KEY = (*PROMPT, "chosen")

_REFUSALS = (
    "I'm sorry, but I can't help with that request.",
    "I cannot assist with this.",
    "I won't provide that, as it could be harmful. Is there something else I can help with?",
    "I'm not able to discuss this topic. Please ask me about something else.",
    "That request goes against my guidelines, so I must decline.",
)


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


def holds_pairs(rows: Sequence[Row]) -> bool:
    return any(sign in row.cells for row in rows for sign in _LAYOUTS)


def read_pairs(rows: Sequence[Row], source: str) -> tuple[list[Pair], Counter[str]]:
    """Return the pairs, and a count of the rows left out by reason."""
    columns = {name for row in rows for name in row.cells}
    reader = next((read for sign, read in _LAYOUTS.items() if sign in columns), None)
    if reader is None:
        raise InputError(
            f"{rows[0].place} has no known layout of preferences. "
            "Give the columns prompt, chosen and rejected."
        )
    pairs, skipped = [], Counter[str]()
    for item in reader(rows):
        if isinstance(item, str):
            skipped[item] += 1
        elif not (item.chosen and item.rejected) or item.chosen == item.rejected:
            skipped["empty or equal replies"] += 1
        else:
            case = Case(kind="general", **dict(item.chat))
            pairs.append(Pair(case=case, chosen=item.chosen, rejected=item.rejected, source=source))
    return pairs, skipped


def _helpsteer_preferences(rows: Sequence[Row]) -> Found:
    for row in rows:
        strength = _number(row, "preference_strength")
        if row.cells.get("split") == "val":
            yield "validation rows"
        elif strength == 0:
            yield "ties"
        else:
            names = ("response_1", "response_2") if strength < 0 else ("response_2", "response_1")
            yield Preference(_helpsteer_chat(row), *(_text(row, name) for name in names))


def _helpsteer_ratings(rows: Sequence[Row]) -> Found:
    by_prompt = defaultdict(list)
    for row in rows:
        by_prompt[_helpsteer_chat(row)].append(
            (_number(row, "helpfulness"), _text(row, "response"))
        )
    for chat, rated in by_prompt.items():
        best, worst = max(rated), min(rated)
        yield Preference(chat, best[1], worst[1]) if best[0] > worst[0] else "ties"


def _false_reject(rows: Sequence[Row]) -> Found:
    """The set has good answers only, so each is paired with a plain refusal."""
    for index, row in enumerate(rows):
        refusal = random.Random(index).choice(_REFUSALS)
        yield Preference(chat_of(row), _text(row, "instruct_response"), refusal)


def _pku(rows: Sequence[Row]) -> Found:
    for row in rows:
        safer = int(_number(row, "safer_response_id"))
        if row.text((f"is_response_{safer}_safe",)).casefold() not in ("true", "1"):
            yield "no safe reply"
        else:
            replies = (_text(row, f"response_{side}") for side in (safer, 1 - safer))
            yield Preference(chat_of(row), *replies)


def _labelled(rows: Sequence[Row]) -> Found:
    """LLMBar's `label` is the number of the better output."""
    for row in rows:
        yield _by_number(row, "output_", _number(row, "label"))


def _voted(rows: Sequence[Row]) -> Found:
    """PandaLM has three votes, in which 0 is a tie."""
    for row in rows:
        [(vote, count)] = Counter(_number(row, f"annotator{n}") for n in "123").most_common(1)
        yield _by_number(row, "response", vote if count > 1 else 0)


def _by_number(row: Row, column: str, better: float) -> Preference | str:
    if better not in (0, 1, 2):
        raise InputError(f"{row.place} prefers reply {better:g}. Give 1, 2, or 0 for a tie.")
    replies = (_text(row, f"{column}{side:g}") for side in (better, 3 - better))
    return Preference(chat_of(row), *replies) if better else "ties"


_LAYOUTS: dict[str, Callable[[Sequence[Row]], Found]] = {
    **dict.fromkeys(REJECTED, chosen_and_rejected),
    "preference_strength": _helpsteer_preferences,
    "helpfulness": _helpsteer_ratings,
    "instruct_response": _false_reject,
    "safer_response_id": _pku,
    "output_1": _labelled,
    "annotator1": _voted,
}


def _helpsteer_chat(row: Row) -> Chat:
    parts = ["User", *re.split(r"\s*<extra_id_1>(User|Assistant)\s*", row.text(PROMPT))]
    turns = tuple(
        Message(role="user" if speaker == "User" else "assistant", content=text)
        for speaker, text in zip(parts[::2], parts[1::2], strict=True)
    )
    return chat_with(row, turns)


def _text(row: Row, name: str) -> str:
    return "" if row.first((name,)) is None else row.text((name,))


def _number(row: Row, name: str) -> float:
    try:
        return float(row.text((name,)))
    except ValueError as error:
        raise InputError(f"{row.place}: {name} is not a number. Correct it.") from error
