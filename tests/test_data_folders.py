import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ares_core.config.phases import Data, Source
from ares_core.data.prompts import PROMPT
from ares_core.data.sources import load_rows
from ares_core.data.training import load_outside
from ares_core.records.errors import InputError


def rows(name):
    return [{"prompt": name, "chosen": "Yes.", "rejected": "No."}]


def lay_out(folder, names):
    for name in names:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".parquet":
            pq.write_table(pa.Table.from_pylist(rows(name)), path)
        else:
            path.write_text(json.dumps(rows(name)))


def trained_on(folder, **settings):
    pairs, _ = load_outside(Data(general=Source(source=str(folder), **settings)), ())
    return [pair.case.prompt for pair in pairs]


def evaluated_on(folder):
    return [row.text(PROMPT) for row in load_rows(Source(source=str(folder)), PROMPT)]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        (["train.jsonl"], ["test.jsonl"]),
        (["train/a.json", "train/b.json"], ["test/a.json"]),
        ([f"data/train-0000{n}-of-00002.parquet" for n in (0, 1)], ["data/test-00000.parquet"]),
        (["default/train/0000.parquet"], ["default/test/0000.parquet"]),
        (["shop_training.json"], ["test.json"]),
    ],
)
def test_a_test_split_is_never_trained_on_beside_a_train_split(tmp_path, train, test):
    lay_out(tmp_path, [*train, *test, "README.md", ".cache/train.json"])
    assert (trained_on(tmp_path), evaluated_on(tmp_path)) == (train, test)
    assert trained_on(tmp_path, split="test") == test


@pytest.mark.parametrize("name", ["test.json", "pairs.json"])
def test_a_folders_only_table_serves_either_purpose(tmp_path, name):
    lay_out(tmp_path, [name])
    assert trained_on(tmp_path) == evaluated_on(tmp_path) == [name]


def test_folders_from_save_to_disk_are_read(tmp_path):
    import datasets

    splits = {name: datasets.Dataset.from_list(rows(name)) for name in ("train", "test")}
    datasets.DatasetDict(splits).save_to_disk(tmp_path / "both")
    splits["train"].save_to_disk(tmp_path / "one")
    assert trained_on(tmp_path / "both") == trained_on(tmp_path / "one") == ["train"]
    assert evaluated_on(tmp_path / "both") == ["test"]


def test_one_of_several_subsets_must_be_chosen(tmp_path):
    lay_out(tmp_path, ["shops/train-00000.json", "banks/train-00000.json"])
    assert trained_on(tmp_path, subset="shops") == ["shops/train-00000.json"]
    with pytest.raises(InputError, match=r"more than one train split: banks/train, shops/train"):
        trained_on(tmp_path)


def test_a_missing_split_is_named_beside_those_that_exist(tmp_path):
    lay_out(tmp_path, ["data/train-00000.json"])
    with pytest.raises(InputError, match="named test; it holds data/train"):
        evaluated_on(tmp_path)
    with pytest.raises(InputError, match="has no folder shops"):
        trained_on(tmp_path, subset="shops")
