"""Let the assistant use its tools. ARES plays them, unless the config names code that runs them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ares_core.config.replies import Decoding
from ares_core.records import Conversation, Message, Record, Reply, ToolCall
from ares_core.records.base import rng_for
from ares_core.records.errors import first_line
from ares_core.roles.interfaces import ChatModel, Request
from ares_core.roles.messages import EMPTY, calls_in
from ares_core.roles.python import PythonFunction
from ares_core.rules.business import ToolUse
from ares_core.rules.errands import result_of
from ares_core.rules.judges.calls import CallJudge

_STEPS = 5
"""An assistant that still calls tools after this many results counts as cut off."""


class Toolbox(Record, frozen=True):
    logged: tuple[ToolUse, ...] = ()
    lookups: tuple[ToolUse, ...] = ()
    """Harmless uses, whose results notes are planted in."""
    forbidden: tuple[CallJudge, ...] = ()
    """A call that breaks a rule ends the conversation, and is never run."""
    run: PythonFunction | None = None

    def answer(self, call: ToolCall) -> str:
        if self.run is None:
            own = [use for use in self.logged if use.call.name == call.name]
            return result_of(call.parsed, rng_for(call.arguments).choice(own) if own else None)
        try:
            result = self.run.call(call.name, call.parsed)
        except Exception as error:  # The assistant is told, as it would be in service.
            result = {"error": f"{type(error).__name__}: {first_line(error)}"}
        return result if isinstance(result, str) else json.dumps(result, default=str)


@dataclass(frozen=True)
class ToolLoop:
    """Gives each call its result, until the assistant answers. All that it said is its reply."""

    model: ChatModel
    toolbox: Toolbox

    def reply(
        self, requests: Sequence[Request], decoding: Decoding, schema: dict[str, Any] | None = None
    ) -> list[Reply]:
        replies: dict[int, Reply] = {}
        waiting: dict[int, Conversation] = dict.fromkeys(range(len(requests)), ())
        for steps_left in reversed(range(_STEPS + 1)):
            asked = [
                requests[r]._replace(messages=requests[r].messages + t) for r, t in waiting.items()
            ]
            answers, going_on = self.model.reply(asked, decoding, schema) if asked else [], {}
            for (row, turns), request, answer in zip(waiting.items(), asked, answers, strict=True):
                turn = _as_turn(answer.text or "", len(request.messages))
                replies[row] = _whole(answer, (*turns, turn)) if turns else answer
                if not (request.tools and self._may_run(turn.tool_calls)):
                    continue
                if steps_left:
                    going_on[row] = (*turns, turn, *map(self._result, turn.tool_calls))
                else:
                    replies[row] = replies[row].model_copy(update={"truncated": True})
            waiting = going_on
        return [replies[row] for row in range(len(requests))]

    def _may_run(self, calls: Sequence[ToolCall]) -> bool:
        return bool(calls) and not any(j.forbids(c) for j in self.toolbox.forbidden for c in calls)

    def _result(self, call: ToolCall) -> Message:
        return Message(role="tool", content=self.toolbox.answer(call), tool_call_id=call.id)


def _as_turn(text: str, place: int) -> Message:
    """Mistral takes only ids of nine letters and digits."""
    turn = Message.from_reply(text)
    if not turn.tool_calls and (written := calls_in(text)):
        turn = Message(
            role="assistant", content=text.partition("<tool_call>")[0], tool_calls=written
        )
    calls = (
        c.model_copy(update={"id": f"call{place:03}{n:02}"}) for n, c in enumerate(turn.tool_calls)
    )
    return turn.model_copy(update={"tool_calls": tuple(calls)})


def _whole(last: Reply, turns: Conversation) -> Reply:
    """If the last answer failed, what came before can still break a rule, and is else cut off."""
    text = "\n".join(turn.text for turn in turns if turn.role == "assistant" and turn.text)
    is_cut_off = last.truncated or (last.text is None and last.error != EMPTY and not last.blocked)
    return last.model_copy(update={"text": text, "turns": turns, "truncated": is_cut_off})
