from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ares_core.config.documents import as_text
from ares_core.records.errors import InputError

PATH = Path("a.txt")
HELLO = "привет"
ODD = ["}{", "!!", "\\(", "+AGE-", "~{", "\x1b[0m", '<meta charset="koi8-r">', "é", "§¶", "€5", " "]
PIECES = st.sampled_from([*ODD, "\u202e", "\u200b", "z\u0337\u0322", "你好", "😀", "\ufffd"])
TEXTS = st.lists(PIECES | st.characters(codec="utf-8", exclude_characters="\r\0\ufeff")).map(
    "".join
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@given(text=TEXTS, start=st.sampled_from(["\ufeffa", "\ufeff你", "a", "é"]))
def test_unicode_is_read_as_written_however_short_or_odd(encoding, text, start):
    assert as_text((start + text).encode(encoding), PATH) == start.removeprefix("\ufeff") + text


@given(st.lists(st.sampled_from(ODD)).map("".join))
def test_windows_text_is_read_as_written(text):
    assert as_text(f"{text} thé".encode("cp1252"), PATH) == f"{text} thé"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_file_is_empty_text(encoding):
    assert as_text("".encode(encoding), PATH) == ""


@pytest.mark.parametrize(
    "data",
    [
        "one\nété ".encode() + b"th\xe9",
        "one\n\u201cno\u201d".encode() + b"\x92",
        f"one\n{HELLO}".encode("cp1251"),
        f"one\n{HELLO}".encode() + b"\xff",
        "one\nこんにちは".encode("shift-jis"),
    ],
)
def test_damaged_or_foreign_text_is_refused_with_its_line(data):
    with pytest.raises(InputError, match=r"a\.txt, line 2"):
        as_text(data, PATH)
