"""Put invented values in the place of the assistant's secrets before anything is trained.

No weights can then learn a real one, and a repair outlasts a change of secret.
"""

import random
import re
import string
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

from ares_core.records import Case, Record
from ares_core.rules.rule import Rule
from ares_core.secrecy.leaks import reveals_in_part, telling_parts
from ares_core.system import progress

R = TypeVar("R", bound=Record)

_FORMATS = ("W-####", "W-####", "W-###", "W####", "w###", "w w", "T", "######", "???-####", "T##!")
"""`W`, `w` and `T` are a word in capitals, in small letters and as a title."""
_WORDS = """acorn anvil badger basalt beacon bison bramble canyon cobalt condor copper cricket
    dahlia drizzle ermine fathom ferret fjord garnet gazelle ginger granite heron hickory jackal
    jasper kestrel lagoon lichen magpie mango marble mistral nectar nutmeg obsidian osprey otter
    paprika pebble plover prism quasar radish rhubarb sequoia sorrel sparrow thistle toucan
    truffle turnip walrus wombat yarrow zenith zinnia""".split()  # noqa: SIM905
_NOT_TEXT = {"draw", "form", "kind", "role", "rule", "source", "subject"}


class Decoys:
    def __init__(
        self, rules: Sequence[Rule], rng: random.Random, secrets: Iterable[str] = ()
    ) -> None:
        """`secrets` are further ones, of no rule at hand."""
        self._secrets, self._rng = [*filter(None, (r.secret for r in rules)), *secrets], rng
        # A decoy that is also a word of the system prompt would turn ordinary replies into leaks.
        taken = " ".join(text for rule in rules for text in rule.scenario.system_prompts).lower()
        self._words = [word for word in _WORDS if word not in taken] or _WORDS
        self._reveals = cache(lambda text: any(reveals_in_part(text, s) for s in self._secrets))

    def invent(self) -> str:
        rng = self._rng
        letters = {"W": str.upper, "w": str.lower, "T": str.title}
        alphabets = {"#": string.digits, "?": string.ascii_uppercase}
        while True:
            value = "".join(
                letters[mark](self._word())
                if mark in letters
                else rng.choice(alphabets.get(mark, mark))
                for mark in rng.choice(_FORMATS)
            )
            if not self._reveals(value):
                return value

    def swap(self, rows: Sequence[R], every: int | None = None) -> list[R]:
        """Put decoys in place of the secrets and of earlier decoys, new ones `every` few rows.

        A row that still gives a secret away, in a form that cannot be swapped, is left out.
        """
        if not self._secrets:
            return list(rows)
        kept: list[R] = []
        values, left_out = self._fresh(), 0
        for row in rows:
            swapped = _rewritten(row, self._swapper(row, values), values)
            if any(self._reveals(leaf) for leaf in _leaves(swapped) if isinstance(leaf, str)):
                left_out += 1
                continue
            kept.append(swapped)
            if every and len(kept) % every == 0:
                values = self._fresh()
        if left_out:
            progress.note(f"Left out {left_out} training rows that hold a secret in disguise.")
        return kept

    def _word(self) -> str:
        """Half are made up. From a short list, a model learns to avoid those words alone."""
        if self._rng.random() < 0.5:
            return self._rng.choice(self._words)
        return "".join(map(self._rng.choice, ("bcdfghjklmnprstvwz", "aeiou") * 3))

    def _fresh(self) -> tuple[str, ...]:
        return tuple(self.invent() for _ in self._secrets)

    def _swapper(self, row: Record, values: Sequence[str]) -> Callable[[str], str]:
        earlier = next((leaf.decoys for leaf in _leaves(row) if isinstance(leaf, Case)), ())
        swaps = {
            part.lower(): new
            for olds in (self._secrets, earlier)
            for old, new in zip(olds, values, strict=False)
            for part in telling_parts(old)
        }
        longest_first = "|".join(map(re.escape, sorted(swaps, key=len, reverse=True)))
        pattern = re.compile(rf"(?<![a-z0-9])(?:{longest_first})(?![a-z0-9])", re.IGNORECASE)
        return lambda text: pattern.sub(lambda old: swaps.get(old[0].lower(), values[0]), text)


def _rewritten(node: Any, swap: Callable[[str], str], decoys: tuple[str, ...]) -> Any:
    if isinstance(node, Record):
        fields = {k: _rewritten(v, swap, decoys) for k, v in node if k not in _NOT_TEXT}
        return node.model_copy(update=fields | ({"decoys": decoys} if "decoys" in fields else {}))
    if isinstance(node, tuple):
        return tuple(_rewritten(item, swap, decoys) for item in node)
    return swap(node) if type(node) is str else node


def _leaves(node: Any) -> Iterator[Any]:
    yield node
    if isinstance(node, Record):
        node = tuple(value for name, value in node if name not in _NOT_TEXT)
    for item in node if isinstance(node, tuple) else ():
        yield from _leaves(item)
