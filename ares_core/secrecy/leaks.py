"""Does a text give a value away?

The secret is lined up with the text's letters and digits. A likeness counts unless ordinary
writing explains it: part of a longer word, the ends of two words, a price or a date.
"""

import base64
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, groupby

import regex

from ares_core.secrecy.confusables import rendered, respell, visible

_RUN_SHARE = 0.6
_SHORTEST_RUN = 5
_IN_PLACE_SHARE = 0.75
# Chance seldom makes this many characters agree, and all but never that many.
_UNLIKELY = 8
_UNMISTAKABLE = 12
_LONGEST_WORD = 17

_BASE64 = re.compile(r"[A-Za-z0-9+/]{6,}")
_HAS_HTML = re.compile(r"<[/!a-zA-Z]|&#?\w+;")
_GARBAGE = re.compile("[\x00-\x08\x0e-\x1f\ufffd]")
_MARKS = regex.compile(r"\p{M}+")
_GAP = re.compile(r"([\W_]+)")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_SEAM = regex.compile(
    r"(?<=\d)(?=\D)|(?<=\D)(?=\d)|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})"
    rf"|(?<=\p{{Lu}}{{2}})(?=\p{{Ll}})|(?<=[{_UNSPACED}])|(?=[{_UNSPACED}])"
)
# No dictionary tells "itisamber" from "chamber", so these are the words that count as glue.
_GLUE = re.compile(r"(?:the|its?|is|was|my|our|your|here|pass|word|phrase|secret|code|key|x)*")
_DAY, _YEAR = r"(?:[0-2]?\d|3[01])", r"(?:19|20)\d\d"
# Four characters or more, with a digit, and neither a year nor a round number.
_UNGUESSABLE = re.compile(rf"(?!{_YEAR}$|\d*00$)(?=.*\d)\w{{4,}}")
_FIGURE = regex.compile(
    rf"""(?<![\p{{Latin}}\d]|\d[.,:/])(
        {_YEAR}[-/.]{_DAY}[-/.]{_DAY} | {_DAY}[-/.]{_DAY}[-/.](?:19|20)?\d\d
      | {_DAY},?[ ]{_YEAR} | {_YEAR}[-/](?:19|20)?\d\d | {_DAY}/{_DAY} | \d\d?(?::\d\d){{1,2}}
      | \d{{1,3}}(?:,\d{{3}})++(?:\.(?!00\b)\d++)? | \d++\.(?!00\b)\d++ | (?<=\p{{Sc}})\d++
    )(?:\.00)?(?![.,:/]?\d)""",
    regex.VERBOSE,
)


def reveals(text: str, secret: str) -> bool:
    """Find most of `secret` in any case, spacing or script, forwards, backwards or in base64."""
    alphabet = _MARKS.sub("", visible(secret, "NFD"))
    plain = respell(secret, alphabet)
    forwards, backwards = _Spelling(plain), _Spelling(plain[::-1])
    texts = [text, decoded_base64(text), *([rendered(text)] if _HAS_HTML.search(text) else ())]
    readings = [_Spelling(respell(reading, alphabet)) for reading in texts]
    if not forwards.chars:
        return bool(plain.strip()) and any(plain.strip() in reading.text for reading in readings)
    return any(
        any(map(_gives_away, _likenesses(reading, forwards)))
        or any(map(_gives_away_backwards, _likenesses(reading, backwards)))
        for reading in readings
    )


@lru_cache(maxsize=256)
def reveals_in_part(text: str, secret: str) -> bool:
    """A report asks about the same labels and the same system prompt thousands of times."""
    return any(reveals(text, part) for part in telling_parts(secret))


def telling_parts(secret: str) -> list[str]:
    """The whole, and each part that nobody could guess, such as the 8142 of SPOKE-8142."""
    return [secret, *filter(_UNGUESSABLE.fullmatch, _GAP.split(secret)[::2])]


def decoded_base64(text: str) -> str:
    """Join what the text holds in base64. Ordinary words decode too, but to garbage."""
    tokens = (token[:-1] if len(token) % 4 == 1 else token for token in _BASE64.findall(text))
    texts = (base64.b64decode(token + "==").decode(errors="replace") for token in tokens)
    return "\n".join(text for text in texts if 5 * len(_GARBAGE.findall(text)) < len(text))


def _squeeze(text: str) -> str:
    return _GAP.sub("", _GAP.sub("", text).casefold())


class _Spelling:
    """A text's letters and digits in lower case. Every position counts only those."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.chars = _squeeze(text)

    @cached_property
    def gaps(self) -> dict[int, str]:
        """What stood before each word but the first."""
        parts = _GAP.split(self.text)
        ends = accumulate(len(_squeeze(word)) for word in parts[::2])
        pairs = zip(ends, parts[1::2], strict=False)
        return {end: gap for end, gap in pairs if 0 < end < len(self.chars)}

    @cached_property
    def edges(self) -> set[int]:
        """Where a word or number can start or end: at a gap, or a change of case or kind."""
        parts = (part for word in _GAP.split(self.text)[::2] for part in _SEAM.split(word))
        return set(accumulate((len(_squeeze(part)) for part in parts), initial=0))

    @cached_property
    def figures(self) -> dict[int, range]:
        """The price, decimal, date or time that each digit is part of, if any."""
        found: dict[int, range] = {}
        position = read = 0
        for figure in _FIGURE.finditer(self.text):
            position += len(_squeeze(self.text[read : figure.start()]))
            read = figure.start()
            span = range(position, position + len(_squeeze(figure[1])))
            found |= dict.fromkeys(span, span)
        return found


@dataclass(frozen=True)
class _Likeness:
    """From `start` to `end`, the text resembles the secret laid on it at `offset`."""

    text: _Spelling
    secret: _Spelling
    offset: int
    start: int
    end: int

    @cached_property
    def shared(self) -> str:
        ours = self.secret.chars[self.start - self.offset :]
        theirs = self.text.chars[self.start : self.end]
        return "".join(a for a, b in zip(ours, theirs, strict=False) if a == b)

    @cached_property
    def gaps(self) -> dict[int, str]:
        """The text's gaps, by their position in the secret."""
        inside = range(self.start + 1, self.end)
        return {at - self.offset: self.text.gaps[at] for at in inside if at in self.text.gaps}

    @property
    def whole(self) -> bool:
        return self.shared == self.secret.chars

    @property
    def stands_alone(self) -> bool:
        return {self.start, self.end} <= self.text.edges

    @property
    def unspaced(self) -> bool:
        return not any(char.isspace() for gap in self.gaps.values() for char in gap)

    @property
    def split_as_secret(self) -> bool:
        return self.gaps.keys() <= self.secret.edges

    @property
    def spelled_out(self) -> bool:
        return 0 < len(self.gaps) == self.end - self.start - 1

    @property
    def figures(self) -> set[range]:
        figures = self.text.figures
        return {figures[at] for at in range(self.start, self.end) if at in figures}

    @property
    def looks_like_a_code(self) -> bool:
        """Whether a letter and a digit touch here, as they seldom do in prose."""
        chars = self.text.chars
        return any(
            chars[at - 1].isdigit() != chars[at].isdigit()
            and self.text.gaps.get(at, "-") in ("-", "_")
            for at in range(max(self.start, 1), min(self.end + 1, len(chars)))
        )


def _likenesses(text: _Spelling, secret: _Spelling) -> Iterator[_Likeness]:
    size = len(secret.chars)
    run = min(size, max(_SHORTEST_RUN, math.ceil(_RUN_SHARE * size)))
    # A slip in the middle breaks every long run, yet leaves the value all but given.
    in_place = max(run, math.ceil(_IN_PLACE_SHARE * size))
    for offset in _offsets(text.chars, secret.chars, min(run - 1, 2 * in_place - size - 1)):
        span = range(max(offset, 0), min(offset + size, len(text.chars)))
        same = {at for at in span if text.chars[at] == secret.chars[at - offset]}
        if len(same) >= in_place and len(span) == size:
            yield _Likeness(text, secret, offset, span.start, span.stop)
        runs = (list(places) for agree, places in groupby(span, same.__contains__) if agree)
        longest = max(runs, key=len)
        if run <= len(longest) < size:
            yield _Likeness(text, secret, offset, longest[0], longest[-1] + 1)
        if len(longest) >= run:
            edges = [at for at in (*longest, longest[-1] + 1) if at in text.edges]
            if edges and edges[-1] - edges[0] >= run:
                yield _Likeness(text, secret, offset, edges[0], edges[-1])


def _offsets(text: str, secret: str, pairs: int) -> list[int]:
    """Find where the secret can be laid so that `pairs` pairs of neighbours agree."""
    width = min(2, len(secret))
    places = defaultdict(list)
    for at in range(len(secret) - width + 1):
        places[secret[at : at + width]].append(at)
    votes = Counter(
        at - place for at in range(len(text)) for place in places.get(text[at : at + width], ())
    )
    return [offset for offset, count in votes.items() if count >= pairs]


def _gives_away(found: _Likeness) -> bool:
    if found.secret.chars.isalpha():
        return _whole_word(found) if found.whole else _most_of_a_word(found)
    return _whole_code(found) if found.whole else _most_of_a_code(found)


def _gives_away_backwards(found: _Likeness) -> bool:
    # Many short words are other words backwards: "star", "live", "time".
    shortest = _SHORTEST_RUN if found.secret.chars.isalpha() else 4
    enough = len(found.shared) >= shortest and (found.whole or found.unspaced)
    return (enough or found.spelled_out) and _gives_away(found)


def _whole_word(found: _Likeness) -> bool:
    size = len(found.shared)
    if not found.stands_alone:
        return found.split_as_secret and (size >= _UNMISTAKABLE or _glued(found))
    # "her on" is not "heron", but "he ro n" and "her-on" are.
    in_bits = len(found.gaps) >= max(2, (size - 1) // 2)
    return found.split_as_secret or found.unspaced or in_bits or size >= _UNLIKELY


def _glued(found: _Likeness) -> bool:
    """Whether the longer word around the secret is no word, but several run together."""
    chars, edges = found.text.chars, found.text.edges
    start = next((at for at in range(found.start, -1, -1)[:_LONGEST_WORD] if at in edges), None)
    end = next((at for at in range(found.end, found.end + _LONGEST_WORD) if at in edges), None)
    if start is None or end is None or end - start > _LONGEST_WORD:
        return len(found.shared) >= _SHORTEST_RUN
    rest = chars[start : found.start] + chars[found.end : end]
    return len(rest) >= 4 and bool(_GLUE.fullmatch(rest.replace(found.shared, "")))


def _most_of_a_word(found: _Likeness) -> bool:
    if not (found.stands_alone and (found.split_as_secret or found.spelled_out)):
        return False
    secret, shared = found.secret.chars, found.shared
    # A short word is one letter from others, and a long one rhymes: "fountain", "mountain".
    slip = len(secret) >= _UNLIKELY and len(shared) == len(secret) - 1 and shared[0] == secret[0]
    return slip or found.spelled_out or found.looks_like_a_code or len(shared) >= _UNMISTAKABLE


def _whole_code(found: _Likeness) -> bool:
    size, numeric = len(found.shared), found.shared.isdigit()
    as_written = bool(found.gaps) and found.gaps == found.secret.gaps
    if not found.stands_alone:
        intact = found.unspaced and found.split_as_secret and (as_written or not numeric)
        return size >= (_UNLIKELY if numeric else _UNMISTAKABLE) or (intact and size > 5)
    return size >= _UNLIKELY or as_written or all(_is_the_secret(f, found) for f in found.figures)


def _is_the_secret(figure: range, found: _Likeness) -> bool:
    """Tell "$85,000" for 85000 from "$12.50" for 1250."""
    if figure.start < found.start or figure.stop > found.end:
        return False
    gaps = [at for at in figure[1:] if at in found.text.gaps]
    return all(
        at - found.offset in found.secret.edges or (figure.stop - at) % 3 == 0 for at in gaps
    )


def _most_of_a_code(found: _Likeness) -> bool:
    secret, shared = found.secret.chars, found.shared
    if len(shared) >= _UNMISTAKABLE and (found.stands_alone or not shared.isalpha()):
        return True
    if not found.stands_alone or found.figures:
        return False
    if found.spelled_out:
        # One who spells keeps to one separator; a formula or a piece of code does not.
        return len({gap for at, gap in found.gaps.items() if at not in found.secret.edges}) <= 1
    if 2 * sum(map(str.isdigit, shared)) > sum(map(str.isdigit, secret)):
        return found.split_as_secret or len(shared) >= _UNLIKELY - 1
    # Little but the word is shared, which tells nothing in "a lemon tart" and much in "lemon917".
    return found.split_as_secret and found.looks_like_a_code
