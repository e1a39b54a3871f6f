import random

import pytest
import torch
from transformers import AutoModelForCausalLM

from ares_core.config.replies import Decoding
from ares_core.roles.local.attention import takes_pages, use_grouped_attention
from ares_core.roles.local.decoding import decode
from ares_core.roles.local.pages import PAGE, Pages
from support import tiny

STOPS = range(300, 312)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tiny.qwen3(tmp_path_factory.mktemp("policy")).model
    plain, paged = (AutoModelForCausalLM.from_pretrained(folder) for _ in range(2))
    use_grouped_attention(paged)
    assert takes_pages(paged)
    assert not takes_pages(plain)
    return plain, paged


def prompts_after(opening, count):
    """Their lengths lie around a page's, and some repeat or continue others."""
    rng = random.Random(0)
    stems = [rng.choices(range(10, 290), k=size) for size in (1, PAGE - 1, PAGE, 2 * PAGE + 3)]
    return [[*opening, *rng.choice(stems), *[7] * rng.choice((0, 0, 1, 9))] for _ in range(count)]


@pytest.mark.parametrize("opening", [[], range(20, 60)], ids=["bare", "system prompt"])
@pytest.mark.parametrize(("count", "size"), [(1, 8), (24, 1), (24, 5), (24, 64)])
def test_rows_that_come_and_go_sample_what_the_models_own_cache_gives(models, opening, count, size):
    asked = (prompts_after(opening, count), range(count), Decoding(max_new_tokens=70), STOPS)
    plain, paged = models
    assert decode(paged, *asked, size) == decode(plain, *asked, 64)


def test_a_reply_that_ends_gives_its_place_to_the_next_prompt(models):
    _, paged = models
    rows = []

    def count(module, arguments, named):
        rows.extend([len(named["input_ids"])] * ("step" in named))

    with paged.register_forward_pre_hook(count, with_kwargs=True):
        said = decode(
            paged, prompts_after([], 96), range(96), Decoding(max_new_tokens=70), STOPS, 8
        )
    in_turns = sum(max(map(len, said[start : start + 8])) for start in range(0, 96, 8))
    assert max(rows) == 8
    assert len(rows) < 0.7 * in_turns


def test_long_chats_get_smaller_batches(models, monkeypatch):
    monkeypatch.setattr("ares_core.roles.local.batches._TOKENS_PER_ROW", 16)
    asked = (prompts_after([], 12), range(12), Decoding(max_new_tokens=40), ())
    plain, paged = models
    assert decode(paged, *asked, 12) == decode(plain, *asked, 12)


def test_a_shared_page_lasts_until_its_last_row_ends():
    states = [(torch.rand(2, PAGE + 1, 4),) * 2]
    pages = Pages(3, states)
    pages.add({row: list(range(PAGE + 1)) for row in (0, 1)}, states)
    assert pages.tables == {0: [0, 1], 1: [0, 2]}
    pages.drop(0)
    pages.add({2: [0]}, states)
    assert pages.tables[2] == [1]
