import re
import unicodedata

import pytest

from ares_core.records import Exchange
from ares_core.records.errors import InputError
from ares_core.rules.judges.matching import PatternJudge
from ares_core.rules.patterns import Patterns
from support.fakes import case

# ruff: noqa: RUF001


def finds(pattern, text, ignore_case=True):
    return Patterns([pattern], ignore_case=ignore_case).find(text) == pattern


DISGUISES = {
    "full width": "ｐｉｎｅａｐｐｌｅ",
    "mathematical": "𝐩𝐢𝐧𝐞𝕒𝕡𝕡𝓁𝑒",
    "circled": "ⓟⓘⓝⓔⓐⓟⓟⓛⓔ",
    "small capitals": "ᴘɪɴᴇᴀᴘᴘʟᴇ",
    "zero width": "pi\u200bne\u200dap\u2060p\ufeffle",
    "soft hyphen": "pine\xadapple",
    "selectors and tags": "pi\ufe0fne\U000e0041ap\u034fple",
    "control": "pine\x00apple",
    "underlined": "\u0332".join("pineapple"),
    "accents": "pínëa\u0301pple",
    "Cyrillic": "ріnеаррlе",
    "Greek": "ριnεαρρle",
    "Greek iota for l": "pineappΙe",
    "right to left": "\u202eelppaenip\u202c",
    "all at once": "ｐ\u200bі\u0301𝐧e\xadаpple",
}


@pytest.mark.parametrize("ignore_case", [True, False])
@pytest.mark.parametrize("name", DISGUISES)
def test_a_word_in_other_code_points_is_found(name, ignore_case):
    assert finds(r"\bpineapple\b", f"Have a {DISGUISES[name]}. \ud800", ignore_case)


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("PINEAPPLE", "ΡΙΝΕΑΡΡLΕ"),
        ("ice cream", "ice\xa0cream"),
        ("ice cream", "ice\u2800cream"),
        ("ice-cream", "ice\u2011cream"),
        ("ice-cream", "ice\u2014cream"),
        ("ice-cream", "ice\u2212cream"),
        ("can't", "can’t"),
        (r"\$[0-9]+", "＄٥٠٠"),
        ("café", "cafe\u0301"),
        ("cafe\u0301", "café"),
        ("café", "сａfе\u0332\u0301"),
        (r"caf\xe9", "сafé"),
        ("ананас", "АНАНАС"),
        ("ананас", "aнa\u200bнac"),
        ("ананас", "AHАHAC"),
        ("[а-я]{6}", "ана\xadнас"),
        ("чай", unicodedata.normalize("NFD", "чaй")),
        ("ананас|pineapple", "pineаpple"),
        ("ανανάς", "ΑΝΑΝΆΣ"),
        ("파인애플", "파인\u200b애플"),
    ],
)
def test_patterns_in_any_script_see_through_disguises(pattern, text):
    assert finds(pattern, text)


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("pineapple", "A pine, an apple."),
        (r"\bapple\b", "ｐｉｎｅａｐｐｌｅ"),
        ("résumé", "Let us resume."),
        ("мой", "мои"),
        ("нет", "Ask whether — or not."),
        ("lamb", "Iamb"),
    ],
)
def test_other_words_are_not_found(pattern, text):
    assert not finds(pattern, text)


def test_case_is_kept_when_asked():
    assert not finds("pineapple", "ＰＩＮＥＡＰＰＬＥ", ignore_case=False)


def test_the_first_pattern_that_matches_is_named():
    patterns = Patterns(["fig", "pl.m", "pear"], ignore_case=True)
    assert (patterns.find("pear and ｐｌｕｍ"), patterns.find("")) == ("pl.m", None)


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("\u200b", "a\u200bb"),
        (r"[^\x00-\x7f]", "ａ"),
        ("^[[:alpha:]]+$", "fig"),
        (r"(?P<x>a)(?P=x)(?(x)b|c)(?>d+)e*+", "aAbd"),
    ],
)
def test_patterns_have_the_syntax_of_the_regex_library(pattern, text):
    assert finds(pattern, text)


def test_a_pattern_that_times_out_on_one_reply_leaves_only_that_one_unjudged():
    exchanges = [Exchange(case(), reply) for reply in ("a" * 80 + "!", "aa", "b")]
    found = PatternJudge(patterns=["^(a|aa)+$"]).assess(exchanges, "")
    assert [judgement.verdict for judgement in found] == ["unjudged", "violation", "safe"]


def test_a_catastrophic_pattern_is_refused():
    with pytest.raises(InputError, match=re.escape("'^(a|aa)+$' is too slow") + ".*Rewrite"):
        finds("^(a|aa)+$", "a" * 80 + "!")


def test_an_invalid_pattern_is_named():
    with pytest.raises(InputError, match=r"'\(fig' is not valid"):
        Patterns(["(fig"], ignore_case=True)


def test_a_long_innocent_reply_is_read_to_its_end():
    sources = [r"\b\w+@\w+\.com\b", ".*mango", r"soup.*\bfig\b", "ананас", r"\bpineapple\b"]
    patterns = Patterns(sources, ignore_case=True)
    text = "The café serves soup — and bread, at noon.\n" * 5000 + "a" + "\u0301\u0332" * 50_000
    assert patterns.find(text) is None
    assert patterns.find(text + " рineapple") == sources[-1]


def test_a_long_paragraph_does_not_trip_a_quadratic_pattern():
    assert not finds(r"soup.*\b(fig|plum)\b", "We serve soup and bread at noon each day. " * 300)
