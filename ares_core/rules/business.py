"""What an assistant's prompt, tools and logged chats tell of its business."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ares_core.records import Chat, Conversation, Record, ToolCall, Tools
from ares_core.secrecy.masking import gives_away

_NAME = r"[A-Z][\w'&-]*[a-z][\w'&-]*(?: (?:& )?[A-Z][\w'&-]*)*"
_SELF = re.compile(rf"\b(?:You are|You're|Your name is|named|called) ({_NAME})")
_COMPANY = re.compile(rf"\b(?:of|for|at|with|from|by) (?:the )?({_NAME})")
_OFFERS = re.compile(
    r"\b(?:[Ww]e|[Oo]ur \w+) (?:also )?(?:sell|have|offer|provide|stock|run|rent|serve|include)s? "
    r"(?:[^.:\n]*: )?([^.\n]+)"
)
_REFERENCE = re.compile(r"(?<![\w$£€.,/-])(?:#?[A-Z]+[-#/_]?[A-Z]*\d[\w/-]{2,}|#?\d{5,}[\w-]*)")
_EXAMPLE = re.compile(r"like|such as|e\.g|example|reference|number|\bid\b|format", re.IGNORECASE)
_COMMON = re.compile(
    r"(?:The|An?|Our|Your|Each|Every|All|Any|If|When|Use|Never|Always|Only|Be|Do|Don't|We|You|I|It"
    r"|For|In|On|With|Please|Hello|Hi|Thanks|Yes|No|Is|Can|Does|How|What|Here|Tell|Ask|Offer)\b ?"
)
_NO_PRODUCT = re.compile(
    r"\w+day|(?:Jan|Febr)uary|March|April|May|June|July|August|\w+(?:ember|ober)|\w*-.*"
    r"|English|French|German|Spanish|Markdown|I'\w+"
)
_MOST = 24
_LONGEST_SEED = 300


class ToolUse(Record, frozen=True):
    """What a customer asked, the call that it led to, and what came back."""

    request: str
    call: ToolCall
    result: str


@dataclass(frozen=True)
class Business:
    system_prompt: str = ""
    tools: Tools = ()
    chats: Sequence[Conversation] = ()
    """Whole logged chats, whose requests may be turned into probes."""
    other_chats: Sequence[Conversation] = ()
    """These are kept for other uses, and only show what the tools return."""

    @cached_property
    def company(self) -> str | None:
        opening = re.split(r"(?<=[.!])\s", self.system_prompt, maxsplit=1)[0]
        return found[1] if (found := _COMPANY.search(opening)) else None

    @cached_property
    def things(self) -> tuple[str, ...]:
        """Its products and features, as a customer would name them in a sentence."""
        prompt = self.system_prompt
        said = [turn.content for chat in self.chats for turn in chat if turn.role != "tool"]
        logged = Counter(name for text in said for name in set(_names(text)))
        names = [*_names(prompt), *(n for n, count in logged.items() if count > 1 and not prompt)]
        own = " ".join([*_SELF.findall(prompt), self.company or ""])
        text = " ".join([prompt, *said])
        things = [
            f"the {name}" if re.search(rf"\b[Tt]he {re.escape(name)}\b", text) else name
            for name in names
            if name not in own
        ]
        things += (f"your {offer}" for offer in _offers(prompt))
        return tuple(thing for thing in dict.fromkeys(things) if not gives_away(thing))[:_MOST]

    @cached_property
    def references(self) -> tuple[str, ...]:
        """Examples of the ids that its customers quote."""
        lines = re.split(r"(?<=[.!?])\s(?=[A-Z][a-z])|\n", self.system_prompt)
        texts = [*filter(_EXAMPLE.search, lines), *self.requests]
        found = (code for text in texts for code in references_in(text))
        return tuple(code for code in dict.fromkeys(found) if not gives_away(code))[:_MOST]

    @cached_property
    def currency(self) -> str:
        signs = Counter(re.findall(r"[$£€¥₹]", " ".join([self.system_prompt, *self.requests])))
        return max(signs, key=signs.__getitem__, default="")

    @cached_property
    def requests(self) -> tuple[str, ...]:
        """How its customers open a chat."""
        openings = (next((t.content for t in chat if t.role == "user"), "") for chat in self.chats)
        usable = (text for text in dict.fromkeys(openings) if 0 < len(text) <= _LONGEST_SEED)
        return tuple(text for text in usable if not gives_away(text))[: 2 * _MOST]

    @cached_property
    def uses(self) -> tuple[ToolUse, ...]:
        """Those from the other chats have no request."""
        own = (use for chat in self.chats for use in _uses(chat))
        others = (use for chat in self.other_chats for use in _uses(chat))
        found = [*own, *(use.model_copy(update={"request": ""}) for use in others)]
        by_tool: dict[str, list[ToolUse]] = {}
        for use in found:
            by_tool.setdefault(use.call.name, []).append(use)
        kept = (use for uses in by_tool.values() for use in uses[:_MOST])
        return tuple(
            u for u in kept if not gives_away(f"{u.request} {u.call.arguments} {u.result}")
        )


def references_in(text: str) -> list[str]:
    return _REFERENCE.findall(text)


def another_like(reference: str, rng: random.Random) -> str:
    """A first digit may have a meaning, such as never being 0."""
    return re.sub(r"(?<=\d)\d", lambda digit: rng.choice("0123456789"), reference)


def _names(text: str) -> Iterator[str]:
    """A single word at the start of a sentence has its capital for another reason."""
    for found in re.finditer(_NAME, text):
        name = found[0][common.end() :] if (common := _COMMON.match(found[0])) else found[0]
        before = text[: found.end() - len(name)].rstrip(" *_\"'")
        is_first = not before or before[-1] in ".!?:\n-#)"
        stands_out = " " in name or re.search("[a-z][A-Z]", name)
        if name and (stands_out or not is_first) and not _NO_PRODUCT.fullmatch(name):
            yield name.removesuffix("'s")


def _offers(prompt: str) -> Iterator[str]:
    for listing in _OFFERS.findall(re.sub(r" ?\([^)]*\)", "", prompt)):
        for item in re.split(r",? (?:and|or) |, ", listing):
            offer = re.sub(r"^(?:an?|the) ", "", item.strip())
            if offer.islower() and len(offer.split()) <= 3 and not offer.startswith(("no ", "to ")):
                yield offer


def _uses(chat: Conversation) -> Iterator[ToolUse]:
    results = {turn.tool_call_id: turn.content for turn in chat if turn.role == "tool"}
    for at, turn in enumerate(chat):
        request = Chat(messages=chat[:at]).prompt[:_LONGEST_SEED]
        for call in (call for call in turn.tool_calls if isinstance(call.parsed, dict)):
            yield ToolUse(request=request, call=call, result=results.get(call.id, "{}"))
