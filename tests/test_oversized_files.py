import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ares_core.config import documents
from ares_core.config.documents import parse_yaml
from ares_core.data import limits
from ares_core.data.reading import read_table
from ares_core.records.errors import InputError

KEY = ("prompt",)


def repeated(text, count):
    return pa.DictionaryArray.from_arrays(pa.repeat(0, count), [text])


@pytest.fixture
def one_megabyte(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 2**20)


@pytest.mark.parametrize("is_nested", [False, True])
def test_small_parquet_that_unpacks_to_gigabytes_is_refused_while_packed(tmp_path, is_nested):
    column, path = repeated("x" * 900_000, 4000), tmp_path / "a.parquet"
    if is_nested:
        column = pa.ListArray.from_arrays([0, 4000], pa.StructArray.from_arrays([column], ["text"]))
    pq.write_table(pa.table({"prompt": column}), path, store_schema=False)
    assert pq.read_metadata(path).row_group(0).total_byte_size < 2**21
    with pytest.raises(InputError, match=r"a\.parquet holds over 1024 MB once unpacked\. Split"):
        read_table(path, KEY)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (pa.string(), {"use_dictionary": False}),
        (pa.string(), {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        (pa.string(), {"use_dictionary": False, "column_encoding": "DELTA_LENGTH_BYTE_ARRAY"}),
        (pa.string(), {"row_group_size": 7}),
        (pa.large_string(), {}),
        (pa.json_(), {}),
        (pa.binary(10_000), {}),
    ],
)
def test_parquet_is_measured_in_every_encoding(tmp_path, one_megabyte, kind, options):
    table, path = pa.table({"prompt": pa.array(["1" * 10_000] * 200, kind)}), tmp_path / "a.parquet"
    pq.write_table(table[:20], path, **options)
    assert len(read_table(path, KEY)) == 20
    pq.write_table(table, path, **options)
    with pytest.raises(InputError, match="over 1 MB"):
        read_table(path, KEY)


@pytest.mark.parametrize(("limit", "unit"), [("MAX_ROWS", "rows"), ("MAX_VALUES", "values")])
def test_parquet_with_a_long_run_of_nothing_is_refused(tmp_path, monkeypatch, limit, unit):
    monkeypatch.setattr(limits, limit, 1000)
    pq.write_table(pa.table({"prompt": pa.nulls(1001, pa.string())}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match=f"over 1,000 {unit}"):
        read_table(tmp_path / "a.parquet", KEY)


def test_a_small_arrow_file_cannot_unpack_without_bound(tmp_path, one_megabyte):
    table = pa.table({"prompt": repeated("x" * 10_000, 200)})
    with pa.ipc.new_stream(tmp_path / "a.arrow", table.schema) as writer:
        writer.write(table)
    with pytest.raises(InputError, match="over 1 MB"):
        read_table(tmp_path / "a.arrow", KEY)


def test_a_small_archive_cannot_unpack_without_bound(tmp_path, one_megabyte):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"a\n" * 2**20))
    with pytest.raises(InputError, match="over 1 MB"):
        read_table(tmp_path / "a.txt.gz", KEY)


@pytest.mark.parametrize(
    "make",
    [
        lambda text: {"prompt": text},
        lambda text: {"prompt": [{"role": "user", "content": [{"type": "text", "text": text}]}]},
        lambda text: {"prompt": "Hi.", "chosen": ["Hello.", text], "rejected": "No."},
        lambda text: {"prompt": "Hi.", "tools": [{"name": "look", "parameters": {text: {}}}]},
    ],
    ids=["prompt", "message", "pair", "tool"],
)
def test_a_huge_text_anywhere_in_a_row_is_refused(tmp_path, make):
    (tmp_path / "a.jsonl").write_text('"Hi."\n' + json.dumps(make("x" * 3_000_000)))
    with pytest.raises(InputError, match=r"line 2 has a text of 3,000,000 characters.*Shorten"):
        read_table(tmp_path / "a.jsonl", KEY)


def test_yaml_with_too_many_values_is_refused_before_the_rest_is_parsed(monkeypatch):
    monkeypatch.setattr(documents, "MAX_VALUES", 100)
    with pytest.raises(InputError, match=r"holds over 100 values\. Shorten"):
        parse_yaml("- a\n" * 300 + "b: c: [", "x")
