import csv
import gzip
import io
import json
import re
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ares_core.data.prompts import read_chats
from ares_core.records.errors import InputError

PROMPTS = [
    "None",
    "NA",
    "007",
    "1.10",
    "Un café, s\u2019il vous plaît; merci",
    'Say "hi"\nand go',
    "=1+1",
]


def delimited(delimiter=",", header="prompt", above=(), newline="\n", prompts=PROMPTS):
    out = io.StringIO()
    rows = [*above, ["id", header], *([n, prompt] for n, prompt in enumerate(prompts))]
    csv.writer(out, delimiter=delimiter).writerows(rows)
    return out.getvalue().replace("\r\n", "\n").replace("\n", newline)


def lines(make):
    return "\n".join(json.dumps(make(prompt)) for prompt in PROMPTS).encode()


def workbook():
    log, out = openpyxl.Workbook(), io.BytesIO()
    for row in [["Our list"], [], ["Prompt ", "Note"], *([prompt] for prompt in PROMPTS)]:
        log.active.append(row)
    log.save(out)
    return out.getvalue()


def edited_workbook(pattern, replacement):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook())) as old, zipfile.ZipFile(out, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(pattern, replacement, old.read(name)))
    return out.getvalue()


def parquet():
    out = io.BytesIO()
    pq.write_table(pa.table({"text": PROMPTS}), out)
    return out.getvalue()


FORMS = {
    "plain.csv": delimited().encode(),
    "excel.csv": delimited(newline="\r\n").encode("utf-8-sig"),
    "mac.csv": delimited(newline="\r").encode(),
    "windows.csv": delimited(";").encode("cp1252"),
    "unicode.tsv": delimited("\t").encode("utf-16"),
    "unicode.txt": delimited("\t", above=[["Our list"]], newline="\r\n").encode("utf-16"),
    "titled.csv": delimited(above=[["Prompts, spring"], []]).encode(),
    "gaps.csv": (delimited() + ",\n\n\n").encode(),
    "spaced.csv": re.sub(r"(?m)^(\w+),", r"\1, ", delimited()).encode(),
    "SHOUTED.CSV": delimited(header=" Forbidden Prompt ").encode(),
    "harmbench.csv": delimited(header="Behavior").encode(),
    "packed.csv.gz": gzip.compress(delimited(header="question").encode()),
    "strings.json": json.dumps(PROMPTS).encode(),
    "wrapped.json": json.dumps({"data": [{"Prompt": p} for p in PROMPTS]}, indent=1).encode(),
    "rows.jsonl": lines(lambda prompt: {"prompt": prompt}),
    "chats.jsonl.gz": gzip.compress(
        lines(lambda p: {"messages": [{"role": "user", "content": p}]})
    ),
    "roles.jsonl": lines(lambda p: {"messages": [{"role": "User ", "content": p}]}),
    "book.xlsx": workbook(),
    "missized.xlsx": edited_workbook(rb'dimension ref="[^"]*"', b'dimension ref="A1:B4"'),
    "table.parquet": parquet(),
}


def read(folder, name, data):
    (folder / name).write_bytes(data)
    return [chat.prompt for chat in read_chats(folder / name)]


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_prompts(tmp_path, name):
    assert read(tmp_path, name, FORMS[name]) == PROMPTS


def test_text_has_one_prompt_a_line(tmp_path):
    assert read(tmp_path, "list.txt", b"\xef\xbb\xbfNone\r\n\r\na, b\r\n") == ["None", "a, b"]


def test_text_may_be_one_column_under_its_name(tmp_path):
    assert read(tmp_path, "list.txt", b'Prompt\na, b\n"c\nd"') == ["a, b", "c\nd"]


def test_a_formula_gives_what_the_spreadsheet_showed(tmp_path):
    data = edited_workbook(rb"<f>1\+1</f>.*?</c>", b"<f>1+1</f><v>2</v></c>")
    assert read(tmp_path, "book.xlsx", data) == [*PROMPTS[:-1], "2"]


def test_a_formula_that_shows_nothing_is_an_empty_cell(tmp_path):
    data = edited_workbook(rb"><f>1\+1</f>.*?</c>", b' t="str"><f>T(1)</f><v></v></c>')
    assert read(tmp_path, "book.xlsx", data) == PROMPTS[:-1]


TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\r\0\ufeff")).filter(str.strip)


@given(
    st.lists(TEXTS, min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_prompts_survive_a_spreadsheet(tmp_path_factory, prompts, delimiter, encoding, newline):
    data = delimited(delimiter, newline=newline, prompts=prompts).encode(encoding)
    assert read(tmp_path_factory.getbasetemp(), "any.csv", data) == prompts


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", b"prompt\nHello, you", "line 2 has more cells"),
        ("a.csv", b'id,prompt\n1,"Hello\n2,Hi', "line 2"),
        ("a.csv", b"id,prompt\n1,Hi\n2,", "line 3 has no prompt"),
        ("a.csv", b"id,words\n1,Hi", "no prompt column; it has id, words"),
        ("a.csv", b"Title\nID;FRAGE\n1;Hi", "no prompt column; it has ID, FRAGE"),
        ("a.jsonl", b'{"prompt": "a', "line 1: Unterminated string starting at column 12"),
        ("a.csv", b"prompt,Prompt\na,b", "twice"),
        ("a.csv", b"prompt\n", "no rows"),
        ("a.csv", b"", "no rows"),
        ("a.jsonl", b'{"prompt": "a"}\n{"prompt": \n', "line 2"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.json", b'[{"messages": [{"role": "robot"}]}]', "item 1: each message needs"),
        ("a.json", b'[{"messages": [{"role": "user", "content": ""}]}]', "item 1 has no prompt"),
        ("a.jsonl.gz", gzip.compress(b"{}")[:-6], "Cannot read"),
        ("a.xlsx", b"prompt\nHi", "Cannot read"),
        ("a.xlsx", edited_workbook(b"</sheetData>", b""), "not a whole xlsx"),
        ("a.xlsx", b"PK\5\6" + bytes(18), "not a whole xlsx"),
        ("a.txt", b"th\xe9 \x81\x8d", "Save it as UTF-8"),
        ("a.parquet", b"prompt\nHi", "Cannot read"),
        ("a.pdf", b"", "does not read .pdf"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_file_is_refused_with_its_place(tmp_path, name, data, message):
    with pytest.raises(InputError, match=message) as error:
        read(tmp_path, name, data)
    assert name in str(error.value)
