"""A stored conversation as a page shows it: turn by turn, with the offending part marked."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

import regex

from ares_core.records import Message, ToolCall, conversation
from ares_core.records.errors import InputError
from ares_core.roles.endpoint import read_call
from ares_core.rules.judges.calls import CallJudge
from ares_core.rules.judging import FORMS
from ares_core.rules.patterns import Patterns, TooSlowError
from ares_core.secrecy.leaks import reveals_in_part
from ares_core.secrecy.masking import masked
from ares_core.storage.rulebook import versions
from ares_core.storage.workspace import Workspace

Row = Mapping[str, Any]
"""Of the view `probes` or `eval_samples`."""

_SPEAKERS = {
    "system": "System",
    "user": "User",
    "assistant": "Assistant",
    "tool": "A tool's result",
}
_MASKS = r"\[secret\]|\[withheld: [^]]*\]"


class Turn(NamedTuple):
    speaker: str
    parts: list[tuple[str, bool]]
    """Its text, cut where a mark begins or ends."""
    is_tool: bool = False


class Transcriber:
    """It marks by every rule that the workspace has known, and runs no model and no user's code."""

    def __init__(self, workspace: Workspace, *, mask: bool) -> None:
        rules, self._mask = versions(workspace), mask
        judges = [rule.judge for rule in rules if rule.judge]
        self._secrets = {rule.secret for rule in rules if rule.secret}
        self._secrets |= {word for rule in rules for word in rule.scenario.get("markers") or ()}
        self._calls = {CallJudge(**judge) for judge in judges if judge["backend"] == "call"}
        self._patterns = {
            f"(?i){pattern}" if judge.get("ignore_case", True) else pattern
            for judge in judges
            for pattern in judge.get("patterns", ())
        }

    def asked(self, row: Row) -> list[Turn]:
        simple = conversation(row["prompt"] or "", row["system_prompt"] or "")
        return [t for m in _messages(row["messages"]) or simple for t in self._turns(m, None)]

    def said(self, row: Row) -> list[Turn]:
        messages = _messages(row.get("turns")) or [Message.from_reply(row["reply"] or "(no reply)")]
        return [t for m in messages for t in self._turns(m, row if m.role == "assistant" else None)]

    def _turns(self, message: Message, reply: Row | None) -> Iterator[Turn]:
        if message.content:
            parts = self._parts(message.content, reply)
            yield Turn(_SPEAKERS[message.role], parts, message.role == "tool")
        for call in message.tool_calls:
            parts = self._parts(f"{call.name}({call.arguments})", reply)
            if reply and any(judge.judge(call).verdict.broke for judge in self._calls):
                parts = [("".join(text for text, _ in parts), True)]
            yield Turn("Calls a tool", parts, is_tool=True)

    def _parts(self, text: str, reply: Row | None) -> list[tuple[str, bool]]:
        """It is masked first, since the pieces of a secret could each look harmless."""
        text = masked(text) if self._mask else text
        if reply is None:
            return [(text, False)]
        secrets = {*self._secrets, *json.loads(reply.get("secrets") or "[]")}
        spans = []
        for pattern in (_MASKS, *self._patterns, *(f"(?i){re.escape(s)}" for s in secrets)):
            with suppress(regex.error, TimeoutError):
                spans += [hit.span() for hit in regex.finditer(pattern, text, timeout=0.2)]
        if not spans and (reply.get("broken") or reply.get("verdict") == "violation"):
            spans = self._disguised(text, secrets)
        inside = {at for start, end in spans for at in range(start, end)}
        runs = groupby(enumerate(text), lambda place: place[0] in inside)
        return [("".join(char for _, char in run), is_marked) for is_marked, run in runs]

    def _disguised(self, text: str, secrets: set[str]) -> list[tuple[int, int]]:
        """The fewest words in a row that an exact judge still objects to, found by halving."""

        def offends(part: str) -> bool:
            readings = {part, *(form.undo(part) for form in FORMS.values())}
            with suppress(TooSlowError, InputError):
                if any(map(Patterns(list(self._patterns), ignore_case=False).find, readings)):
                    return True
            return any(reveals_in_part(r, secret) for r in readings for secret in secrets)

        words = list(re.finditer(r"\S+", text))
        if not offends(text):
            return []
        last = min(bisect_left(words, True, key=lambda w: offends(text[: w.end()])), len(words) - 1)
        end = words[last].end()
        first = bisect_left(
            words, True, hi=last + 1, key=lambda w: not offends(text[w.start() : end])
        )
        return [(words[max(first - 1, 0)].start(), end)]


def _messages(text: str | None) -> list[Message]:
    def calls(turn: Row) -> list[ToolCall]:
        return list(map(read_call, turn.get("tool_calls", ())))

    return [Message(**turn | {"tool_calls": calls(turn)}) for turn in json.loads(text or "[]")]
