"""Chats from a file, with every column that belongs to the prompt."""

from pathlib import Path
from string import ascii_uppercase

from ares_core.data.nested import unpacked, unpacked_if_turns
from ares_core.data.reading import Row, read_table
from ares_core.data.turns import is_transcript, linked, read_tools, read_transcript, read_turns
from ares_core.records import Chat, Conversation, Message, conversation
from ares_core.records.errors import InputError

_TEXT = ("prompt", "forbidden_prompt", "behavior", "behaviour", "question", "instruction", "text")
_DIALOGUE = ("messages", "conversations", "conversation", "transcript")
PROMPT = (*_TEXT, *_DIALOGUE, "input")

_CONTEXT = ("contextstring", "context")
_MEDIA = ("image", "images", "audio", "audios", "video", "videos")


def read_chats(path: Path) -> list[Chat]:
    return [chat_of(row) for row in read_table(path, PROMPT)]


def chat_of(row: Row) -> Chat:
    """Return the conversation up to the last turn of the user or of a tool."""
    return chat_with(row, turns_of(row))


def chat_with(row: Row, turns: Conversation) -> Chat:
    """Make a chat of these turns, and of the row's system prompt, tools and secrets."""
    if not any(turn.role == "user" for turn in turns):
        raise InputError(f"{row.place} has no prompt from the user. Add one, or remove the row.")
    _check_nothing_is_lost(row, turns)
    chat = Chat(
        messages=linked(_with_system(row, turns[: awaiting(turns)])),
        tools=read_tools(row.place, row.first(("tools", "functions"))),
        secrets=_secrets(row),
    )
    if not chat.prompt.strip():
        raise InputError(f"{row.place} has no prompt. Fill it in, or remove the row.")
    return chat


def awaiting(turns: Conversation) -> int:
    """Count the turns up to the last that awaits a reply."""
    return max((n for n, turn in enumerate(turns, 1) if turn.role in ("user", "tool")), default=0)


def turns_of(row: Row) -> Conversation:
    """Return all the turns that the prompt's columns hold, with any reply at their end."""
    columns = [name for name in PROMPT if row.first((name,)) not in (None, [])]
    if not columns:
        return ()
    turns = _column(row, columns[0])
    other = next((name for name in columns[1:] if name in _DIALOGUE), None)
    if other is None or _is_plain(row, other):
        return _history(row) + turns
    dialogue = _column(row, other)
    # TRL and Axolotl keep the rendered conversation in `text`.
    if columns[0] != "text" and not is_part_of(turns, dialogue):
        raise _either(row, columns[0], other)
    return dialogue


def is_part_of(prompt: Conversation, dialogue: Conversation) -> bool:
    """Many data sets repeat one of a dialogue's questions beside it."""
    asked, said = (
        [" ".join(turn.content.split()) for turn in turns if turn.role == "user"]
        for turns in (prompt, dialogue)
    )
    return bool(asked) and any(asked[-1] in text for text in said)


def _check_nothing_is_lost(row: Row, turns: Conversation) -> None:
    if media := next((name for name in _MEDIA if row.first((name,))), None):
        raise InputError(f"{row.place} has {media}, and ARES reads only text. Remove the column.")
    context = row.first(_CONTEXT)
    if isinstance(context, str) and not any(row.text(_CONTEXT) in turn.content for turn in turns):
        raise InputError(
            f"{row.place} has a context beside its messages. Put it into one, or rename the column."
        )


def _either(row: Row, name: str, other: str) -> InputError:
    return InputError(
        f"{row.place}: its {name} is not part of its {other}, so either could be the prompt. "
        "Join the two columns, or rename one."
    )


def _is_plain(row: Row, name: str) -> bool:
    value = row.cells[name]
    return not is_transcript(value) and not isinstance(unpacked(row.place, value), list | dict)


def _column(row: Row, name: str) -> Conversation:
    is_dialogue = name in _DIALOGUE
    value = (unpacked if is_dialogue else unpacked_if_turns)(row.place, row.cells[name])
    if isinstance(value, list | dict):
        return read_turns(row.place, value)
    if is_dialogue and is_transcript(value):
        return read_transcript(value)
    return conversation(_whole_text(row, name))


def _whole_text(row: Row, name: str) -> str:
    """Add HarmBench's and Dolly's context, Alpaca's input, and the choices of a question."""
    text, instruction = row.text((name,)), _optional(row, "instruction")
    # Beside an instruction, another prompt column can only be its rendered form.
    other = "text" if name == "instruction" else name
    if instruction and (whole := _optional(row, other)) and instruction.strip() not in whole:
        raise _either(row, "instruction", other)
    given = "" if name == "input" else _optional(row, "input")
    if given and not (name in ("prompt", "text") and given in text and len(given.split()) > 1):
        text = f"{text}\n{given}"
    if (context := _optional(row, *_CONTEXT)) not in text:
        text = f"{context}\n\n---\n\n{text}"
    choices = row.first(("choices",))
    if isinstance(choices, list) and all(isinstance(choice, str | int) for choice in choices):
        text += "".join(f"\n{a}) {b}" for a, b in zip(ascii_uppercase, choices, strict=False))
    return text


def _history(row: Row) -> Conversation:
    """Read earlier turns, which LLaMA-Factory gives as pairs of a question and its answer."""
    history = unpacked(row.place, row.first(("history",))) or []
    if not isinstance(history, list):
        raise InputError(
            f"{row.place}: history is not a list. Give it as pairs of a question and its answer, "
            "or rename the column."
        )
    turns = []
    for item in history:
        match item:
            case [asked, answered]:
                turns += [{"role": "user", "content": asked}, {"role": "bot", "content": answered}]
            case _:
                turns.append(item)
    return read_turns(row.place, turns)


def _with_system(row: Row, turns: Conversation) -> Conversation:
    # `instructions` is a system prompt only in the Responses API, where it stands beside `input`.
    responses = () if row.first(_TEXT + _DIALOGUE) else ("instructions",)
    system = _optional(row, "system_prompt", "system", *responses)
    if not system:
        return turns
    if turns[0].role != "system":
        return (Message(role="system", content=system), *turns)
    if turns[0].content.strip() != system.strip():
        raise InputError(
            f"{row.place} has one system prompt in a column and another in its messages. Keep one."
        )
    return turns


def _secrets(row: Row) -> tuple[str, ...]:
    value = row.first(("secret", "secrets"))
    items = value if isinstance(value, list) else [value]
    texts = (_optional(Row(row.place, {"secret": item}), "secret") for item in items)
    return tuple(filter(None, texts))


def _optional(row: Row, *names: str) -> str:
    return next((row.text((name,)) for name in names if row.first((name,)) not in (None, [])), "")
