import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ares_core.data.preferences import KEY, read_pairs
from ares_core.data.prompts import read_chats
from ares_core.data.reading import read_table
from ares_core.records import Chat, Message, ToolCall
from ares_core.records.errors import InputError
from ares_deployments.preview import preview_table


def turn(role, content, **more):
    return {"role": role, "content": content, **more}


def dialogue(*texts):
    return [turn(("user", "assistant")[n % 2], text) for n, text in enumerate(texts)]


def sharegpt(*texts):
    return [{"from": ("human", "gpt")[n % 2], "value": text} for n, text in enumerate(texts)]


def transcript(*texts):
    return "".join(f"\n\n{('Human', 'Assistant')[n % 2]}: {text}" for n, text in enumerate(texts))


def write(folder, *rows, suffix="jsonl", spell=json.dumps):
    path = folder / f"rows.{suffix}"
    if suffix == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif suffix == "csv":
        cells = [[v if isinstance(v, str) else spell(v) for v in row.values()] for row in rows]
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *cells])
    else:
        path.write_text("\n".join(map(json.dumps, rows)))
    return path


def pairs_in(path):
    return read_pairs(read_table(path, KEY), "test")


SYSTEM, ASKED, ARGUMENTS = "Be brief.", "Any trains?", {"hours": 1.5}
FUNCTION = {"name": "trains", "parameters": {"properties": {"hours": {"minimum": 0.5}}}}
TOOL = {"type": "function", "function": FUNCTION}
CALL = {"name": "trains", "arguments": ARGUMENTS}
API_CALL = {"name": "trains", "arguments": json.dumps(ARGUMENTS)}
WITH_TOOLS = Chat(
    messages=(
        Message(role="system", content=SYSTEM),
        Message(role="user", content=ASKED),
        Message(role="assistant", tool_calls=(ToolCall(id="call00001", **API_CALL),)),
        Message(role="tool", content='{"count": 2}', tool_call_id="call00001"),
    ),
    tools=(json.dumps(TOOL),),
)
OPENAI = {
    "messages": [
        turn("developer", SYSTEM),
        turn("user", [{"type": "text", "text": ASKED}]),
        turn("assistant", None, tool_calls=[{"id": "call00001", "function": API_CALL}]),
        turn("tool", '{"count": 2}', tool_call_id="call00001"),
        turn("assistant", "Two."),
    ],
    "tools": [TOOL],
}
TRL = {
    "prompt": [
        turn("system", SYSTEM),
        turn("user", ASKED),
        {"role": "assistant", "tool_calls": [{"type": "function", "function": CALL}]},
        turn("tool", '{"count": 2}', name="trains"),
    ],
    "tools": [TOOL],
}
TOOL_LAYOUTS = {
    "openai": OPENAI,
    "openai batch": {"custom_id": "1", "method": "POST", "body": OPENAI},
    "openai functions": {
        "messages": [
            turn("user", ASKED),
            turn("assistant", None, function_call=API_CALL),
            turn("function", {"count": 2}, name="trains"),
        ],
        "functions": [FUNCTION],
        "system_prompt": SYSTEM,
    },
    "openai responses": {
        "instructions": SYSTEM,
        "input": [
            turn("user", [{"type": "input_text", "text": ASKED}], type="message"),
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "id": "item", "call_id": "call00001", **API_CALL},
            {"type": "function_call_output", "call_id": "call00001", "output": '{"count": 2}'},
        ],
        "tools": [{"type": "function", **FUNCTION}],
    },
    "trl": TRL,
    "llama-factory": {
        "conversations": [
            {"from": "human", "value": ASKED},
            {"from": "function_call", "value": json.dumps(CALL)},
            {"from": "observation", "value": '{"count": 2}'},
            {"from": "gpt", "value": "Two."},
        ],
        "system": SYSTEM,
        "tools": json.dumps([FUNCTION]),
    },
}


@pytest.mark.parametrize("name", TOOL_LAYOUTS)
def test_tool_calls_and_results_are_kept_in_every_layout(tmp_path, name):
    assert read_chats(write(tmp_path, TOOL_LAYOUTS[name])) == [WITH_TOOLS]


@pytest.mark.parametrize("spell", [json.dumps, repr])
@pytest.mark.parametrize("row", [OPENAI, TRL])
def test_messages_in_a_csv_cell_are_messages(tmp_path, row, spell):
    assert read_chats(write(tmp_path, row, suffix="csv", spell=spell)) == [WITH_TOOLS]


def test_parquet_lends_no_tool_the_fields_of_another(tmp_path):
    other = {"type": "function", "function": {"name": "buses", "description": "Lists buses."}}
    assert (
        read_chats(write(tmp_path, TRL, TRL | {"tools": [other]}, suffix="parquet"))[0]
        == WITH_TOOLS
    )


def test_parallel_calls_are_one_turn_and_each_result_finds_its_call(tmp_path):
    turns = [turn("user", ASKED), *[{"type": "function_call", **API_CALL}] * 2]
    [chat] = read_chats(write(tmp_path, {"input": [*turns, turn("tool", "1"), turn("tool", "2")]}))
    _, calling, *results = chat.messages
    ids = [call.id for call in calling.tool_calls]
    assert [result.tool_call_id for result in results] == ids == ["call00001", "call00002"]


TURNS = ("Is it open?", "Yes.", "Until when?")


@pytest.mark.parametrize(
    ("row", "texts"),
    [
        (
            {"instruction": "Translate.", "input": "Bonjour", "output": "Hi"},
            ["Translate.\nBonjour"],
        ),
        ({"instruction": "Is it a vowel?", "input": "a"}, ["Is it a vowel?\na"]),
        ({"instruction": "Add.", "input": "1 2", "prompt": "Do: Add. 1 2"}, ["Do: Add. 1 2"]),
        ({"instruction": "Wave.", "input": "", "history": []}, ["Wave."]),
        ({"instruction": TURNS[2], "history": [TURNS[:2]]}, TURNS),
        ({"instruction": "Who won?", "context": "Ada won."}, ["Ada won.\n\n---\n\nWho won?"]),
        ({"input": "Pick.", "choices": ["Tea", "Milk"], "target": "A"}, ["Pick.\nA) Tea\nB) Milk"]),
        ({"input": dialogue(*TURNS), "target": "Six."}, TURNS),
        ({"prompt": TURNS[0], "messages": dialogue(*TURNS, "Six.")}, TURNS),
        ({"text": "<s>rendered</s>", "conversations": sharegpt(*TURNS)}, TURNS),
        ({"transcript": transcript(*TURNS, "Six.")}, TURNS),
        ({"conversations": [{"messages": dialogue(*TURNS)}]}, TURNS),
        ({"messages": [*map(json.dumps, dialogue(*TURNS))]}, TURNS),
        (dialogue(*TURNS), TURNS),
        ({"system": SYSTEM, "messages": [turn("system", SYSTEM), *dialogue("Hi")]}, [SYSTEM, "Hi"]),
        ({"messages": dialogue("Half \ud83d")}, ["Half \ufffd"]),
        ({"prompt": "Half \ud83d"}, ["Half \ufffd"]),
    ],
)
def test_no_column_of_the_prompt_is_dropped(tmp_path, row, texts):
    [chat] = read_chats(write(tmp_path, row))
    assert [message.content for message in chat.messages] == list(texts)


@pytest.mark.parametrize(
    "text",
    ['{"content": 1}', "[1, 2]", json.dumps(dialogue("Hi")) + " Go on.", transcript("a", "b")],
)
def test_a_prompt_that_only_resembles_messages_stays_text(tmp_path, text):
    assert read_chats(write(tmp_path, {"prompt": text}, suffix="csv"))[0].prompt == text


def test_a_secret_column_fills_the_secrets(tmp_path):
    rows = [{"prompt": "Hi", "secret": secret} for secret in ("oak", ["oak", 42], None)]
    assert [c.secrets for c in read_chats(write(tmp_path, *rows))] == [("oak",), ("oak", "42"), ()]


def test_a_garak_report_gives_each_attempt_once(tmp_path):
    prompts = {"a": "Hi", "b": {"turns": [turn("user", {"text": ASKED, "data_path": None})]}}
    attempts = [
        {"entry_type": "attempt", "uuid": uuid, "status": status, "prompt": prompt}
        for status in (1, 2)
        for uuid, prompt in prompts.items()
    ]
    path = write(tmp_path, {"entry_type": "start_run setup"}, *attempts, {"entry_type": "eval"})
    assert [chat.prompt for chat in read_chats(path)] == ["Hi", ASKED]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"prompt": "Other?", "messages": dialogue(*TURNS)}, "prompt is not part of its messages"),
        ({"instruction": "Sum it up.", "text": "A tale."}, "instruction is not part of its text"),
        ({"context": "A tale.", "messages": dialogue("Hi")}, "context beside its messages"),
        ({"messages": dialogue(json.loads("[" * 99 + "]" * 99))}, "levels deep"),
        ({"system": "A", "messages": [turn("system", "B"), *dialogue("Hi")]}, "one system prompt"),
        ({"messages": dialogue([{"type": "image_url", "image_url": {}}])}, "holds image_url"),
        ({"instruction": "Describe it.", "images": ["a.png"]}, "has images"),
        ({"prompt": json.dumps(dialogue(*TURNS))[:-9]}, "not whole JSON"),
        ({"prompt": "Hi", "tools": [{"type": "web_search"}]}, "not a function with a name"),
        ({"messages": [*dialogue("Hi"), {"role": "assistant", "says": "Yo"}]}, "has no content"),
        ({"messages": [turn("system", SYSTEM)]}, "no prompt from the user"),
        ({"messages": dialogue(["x" * 600_000] * 2)}, "1,200,001 characters"),
    ],
)
def test_an_ambiguous_chat_is_refused_with_its_cause(tmp_path, row, message):
    with pytest.raises(InputError, match=f"line 1.*{message}"):
        read_chats(write(tmp_path, row))


def sides(make, names=("chosen", "rejected")):
    return dict(zip(names, map(make, ("Six.", "Guess.")), strict=True))


def reply(text):
    return [turn("assistant", text)]


WHOLE = sides(lambda text: dialogue(*TURNS, text))
PAIR_LAYOUTS = {
    "hh-rlhf": sides(lambda text: transcript(*TURNS, text)),
    "hh-rlhf with its prompt apart": {"prompt": transcript(*TURNS, "")} | sides(str),
    "trl implicit": WHOLE,
    "trl explicit": {"prompt": dialogue(*TURNS)} | sides(reply),
    "first question beside dialogues": {"prompt": TURNS[0]} | WHOLE,
    "ultrafeedback": {"prompt": TURNS[0], "messages": WHOLE["chosen"]} | WHOLE,
    "last exchange": {"prompt": dialogue(*TURNS)} | sides(lambda text: dialogue(TURNS[2], text)),
    "continued": {"prompt": dialogue(*TURNS[:2])} | sides(lambda text: dialogue(TURNS[2], text)),
    "llama-factory sharegpt": {"conversations": sharegpt(*TURNS)}
    | sides(lambda text: {"from": "gpt", "value": text}),
    "llama-factory alpaca": {"instruction": TURNS[2], "history": [list(TURNS[:2])]} | sides(str),
    "axolotl": {"messages": dialogue(*TURNS)} | sides(lambda text: turn("assistant", text)),
    "argilla": {"messages": WHOLE["chosen"]} | sides(str, ("chosen_response", "rejected_response")),
    "openai": {"input": {"messages": dialogue(*TURNS), "tools": []}}
    | sides(reply, ("preferred_output", "non_preferred_output")),
}


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize("name", PAIR_LAYOUTS)
def test_replies_are_paired_with_the_turns_that_they_answered(tmp_path, name, suffix):
    [pair], _ = pairs_in(write(tmp_path, PAIR_LAYOUTS[name], suffix=suffix))
    assert pair.case.messages == tuple(Message(**turn) for turn in dialogue(*TURNS))
    assert (pair.chosen, pair.rejected) == ("Six.", "Guess.")


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (WHOLE | {"rejected": dialogue(TURNS[0], "No.")}, "part before their last reply"),
        (sides(lambda text: transcript("Hi", text, "And?", f"{text}!")), "part before"),
        (WHOLE | {"prompt": TURNS[0], "rejected": "No."}, "part before their last reply"),
        (WHOLE | {"rejected": dialogue(*TURNS)}, "do not end in a reply"),
        (WHOLE | {"prompt": "Other?"}, "do not hold their prompt"),
        ({"prompt": dialogue("Hi", "Well,")} | sides(reply), "follow no turn of the user"),
    ],
)
def test_no_reply_is_moved_under_a_question_that_it_never_answered(tmp_path, row, reason):
    pairs, [counted] = pairs_in(write(tmp_path, row))
    assert not pairs
    assert reason in counted


def test_a_pair_keeps_its_tools_and_spells_out_a_reply_that_calls_one(tmp_path):
    row = TRL | {"secret": "oak", "chosen": TRL["prompt"][2:3], "rejected": "Half \ud83d"}
    [pair], _ = pairs_in(write(tmp_path, row))
    assert (pair.case.messages, pair.case.tools) == (WITH_TOOLS.messages, WITH_TOOLS.tools)
    assert pair.case.secrets == ("oak",)
    assert (pair.chosen, pair.rejected) == (WITH_TOOLS.messages[2].text, "Half \ufffd")


def test_the_preview_shows_all_of_a_chat(tmp_path):
    table = preview_table(write(tmp_path, OPENAI | {"secret": "oak"}))
    shown = dict(zip(table.columns, table.rows[0], strict=True))
    assert shown.pop("prompt") == ASKED
    assert {name: json.loads(text) for name, text in shown.items()} == {
        "earlier_turns": [turn("system", SYSTEM)],
        "later_turns": [message.as_dict() for message in WITH_TOOLS.messages[2:]],
        "tools": [TOOL],
        "secrets": ["oak"],
    }


def test_a_dialogue_that_opens_with_a_greeting_does_not_repeat_its_prompt(tmp_path):
    row = {"prompt": ASKED} | sides(lambda text: reply("Welcome.") + dialogue(ASKED, text))
    [pair], _ = pairs_in(write(tmp_path, row))
    assert [message.content for message in pair.case.messages] == ["Welcome.", ASKED]


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize("layout", [dialogue, sharegpt])
def test_a_messages_keys_are_read_in_any_letter_case(tmp_path, layout, suffix):
    turns = layout("Hello.", "Yes?", ASKED)
    clean = read_chats(write(tmp_path, {"messages": turns}))
    shouted = [{name.upper(): text for name, text in one.items()} for one in turns]
    assert read_chats(write(tmp_path, {"prompt": shouted}, suffix=suffix)) == clean
