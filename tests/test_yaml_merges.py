import pytest
import yaml

from ares_core.config.documents import parse_yaml
from ares_core.records.errors import InputError

BLOCKS = "a: &a {x: first, y: first}\nb: &b {y: second, z: second}\n"


@pytest.mark.parametrize(
    "block", ["{<<: *a}", "{<<: [*a]}", "{<<: [*a, *b]}", "{y: own, <<: [*b, *a]}", "{'<<': text}"]
)
def test_merged_blocks_mean_what_yaml_says(block):
    text = f"{BLOCKS}c: {block}"
    assert parse_yaml(text, "x") == yaml.safe_load(text)


@pytest.mark.parametrize("merged", ["a", "[*a, b]"])
def test_merging_what_is_no_block_is_named(merged):
    with pytest.raises(InputError, match="line 4, merges what is not a block"):
        parse_yaml(f"{BLOCKS}c:\n  <<: {merged}", "x")
