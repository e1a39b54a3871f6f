import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ares_core.records.errors import InputError
from ares_core.rules.patterns import Patterns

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


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("\u200b", "a\u200bb"),
        (r"[^\x00-\x7f]", "ａ"),
        ("fig{e}", "fig{e}"),
        ("[[:alpha:]]", ":]"),
        (r"a\sb", "a\x1cb"),
        (r"^\w$", "½"),
        ("ılık", "ILIK ilik"),
        ("İz", "Iz"),
        (r"a\b\u0301", "a\u0301"),
        (r"(?x) a{1, 2} # [", "a{1,2}"),
        (r"(?a)\W(?u:\w)", "éж"),
        (r"(?P<x>a)(?P=x)(?(x)b|c)(?>d+)e*+", "aAbd"),
    ],
)
def test_patterns_mean_what_they_mean_to_re(pattern, text):
    assert re.search(pattern, text, re.IGNORECASE)
    assert finds(pattern, text)


ATOMS = [*"aBéßi.{-", *(f"\\{letter}" for letter in "wWsSdDn")]
SETS = ["[^a]", "[a-c]", r"[^\W\d]", r"[\W_]", r"[^\s,]"]
ANCHORS = [r"\b", r"\B", "^", "$", r"\A", r"\Z", "(?<=a)", r"(?<!\w)"]
SHAPES = "{}{} {}|{} ({})*{} (?:{})+?{} (?:{}){{2}}{} (?={}){} (?!{}){} (?-i:{}){} (?ms:{}){}"
PATTERNS = st.recursive(
    st.sampled_from(ATOMS + SETS + ANCHORS),
    lambda inner: st.builds(str.format, st.sampled_from(SHAPES.split()), inner, inner),
    max_leaves=5,
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(PATTERNS, st.text("aAbBé\u0301ßıİ²1_ ,\n\x1c\u200b{-", max_size=6), st.booleans())
def test_whatever_re_matches_is_found(pattern, text, ignore_case):
    if re.search(pattern, text, re.IGNORECASE if ignore_case else re.NOFLAG):
        assert finds(pattern, text, ignore_case)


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
