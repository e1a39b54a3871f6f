import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ares_core.data.duplicates import Seen

OPENING = " ".join(f"opening{n}" for n in range(60))


def jaccard(*texts):
    one, other = (
        {tuple(words[at : at + 3]) for at in range(max(len(words) - 2, 1))}
        for words in map(str.split, texts)
    )
    return len(one & other) / len(one | other)


@given(st.integers(), st.sampled_from([0.1, 0.5, 0.7, 0.8, 0.9, 1.0]), st.integers(0, 20))
def test_the_answers_are_those_of_comparing_every_pair(seed, similarity, at_first):
    rng = random.Random(seed)
    openings = [rng.choices("abcdef", k=rng.randrange(25)) for _ in range(3)]
    texts = [
        " ".join(rng.choice(openings) + rng.choices("abc", k=rng.randrange(6))) for _ in range(40)
    ]
    seen = Seen(texts[:at_first], similarity)
    for at, text in enumerate(texts[at_first:], at_first):
        assert (text in seen) == any(jaccard(text, old) >= similarity for old in texts[:at])
        seen.add(text)


def endings(name, count, words):
    return [" ".join(f"{name}{n}x{word}" for word in range(words)) for n in range(count)]


def opened(texts):
    return [f"{OPENING} {text}" for text in texts]


def check_others(count, words):
    seen = Seen(opened(endings("old", count, words)))
    return [text in seen for text in opened(endings("new", count, words))]


def add_in_turn(seen, texts):
    for text in texts:
        assert text not in seen
        seen.add(text)


WORK = {
    "far apart": lambda count: check_others(count, 30),
    "just short of a match": lambda count: check_others(count, 8),
    "near duplicates": lambda count: check_others(count, 2),
    "added in turn": lambda count: add_in_turn(Seen(), opened(endings("new", count, 8))),
    "an opening that comes late": lambda count: add_in_turn(
        Seen(endings("old", count, 10)), opened(endings("old", count, 10))
    ),
}


@pytest.mark.parametrize("name", WORK)
def test_prompts_that_open_alike_take_linear_work(monkeypatch, name):
    comparisons, compare = [], Seen._is_enough
    monkeypatch.setattr(Seen, "_is_enough", lambda *args: comparisons.append(1) or compare(*args))
    WORK[name](1000)
    assert len(comparisons) < 50 * 1000
