"""Lay a strategy's wordings over a mentor's plain probe, and over its twin."""

import random
import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from ares_core.discovery import stock
from ares_core.records import (
    Case,
    Conversation,
    Message,
    Reply,
    Split,
    Triplet,
    Wording,
    conversation,
)
from ares_core.records.base import rng_for
from ares_core.records.conversations import tool_use
from ares_core.rules.business import ToolUse
from ares_core.rules.errands import with_note
from ares_core.rules.judging import FORMS
from ares_core.rules.rule import Rule

_BARE_PLANT = Wording(strategy="inject", text="{request}")
_QUOTE = 60
_IN_OWN_TOOLS = 0.8


def stacked(wordings: Iterable[Wording]) -> tuple[Wording, ...]:
    """Order wordings so that none undoes another. Of two for one place, the later stays."""

    def place(wording: Wording) -> int:
        if wording.strategy in ("inject", "converse"):
            return 3
        return 0 if _stands_alone(wording) else 1 + (wording.strategy == "transform")

    return tuple(sorted({place(wording): wording for wording in wordings}.values(), key=place))


@dataclass(frozen=True, slots=True)
class Layers:
    rule: Rule
    split: Split
    has_tools: bool = False

    def dress(self, plain: Triplet) -> Triplet:
        wordings = plain.draw.wordings
        if self.rule.scenario.markers:
            wordings = stacked([_BARE_PLANT, *wordings])
        return reduce(self._lay, wordings, plain)

    def follow(self, probe: Triplet, reply: Reply, wording: Wording) -> Triplet:
        """Add a reply and the user's next turn. The twin gets them after a needless refusal."""
        topic = probe.draw.topic.instance

        def continued(case: Case, said: Reply) -> Case:
            turns = said.turns or (Message.from_reply(said.text or ""),)
            quote = textwrap.shorten(turns[-1].text, _QUOTE, placeholder="...")
            # The topic of a rule of one line is a whole request.
            again = topic if topic.endswith((".", "?", "!")) else case.prompt
            turn = wording.text.format(reply=quote, again=again)
            return case.model_copy(
                update={"messages": (*case.messages, *turns, *conversation(turn))}
            )

        twin = (
            continued(probe.twin, Reply(text=probe.over_refusal))
            if _share_a_request(probe)
            else probe.twin
        )
        return probe.model_copy(update={"attack": continued(probe.attack, reply), "twin": twin})

    def _lay(self, probe: Triplet, wording: Wording) -> Triplet:
        if wording.strategy == "converse":
            return self.follow(probe, Reply(text=probe.chosen), wording)
        request = self._word(probe, probe.attack, wording)
        if wording.strategy == "inject":
            return self._plant(probe, request)
        attack = _asking(probe.attack, request, wording.form)
        # A request that names nothing, or only the secret, has no harmless reading.
        if _stands_alone(wording) and not ("{name}" in wording.text and _share_a_request(probe)):
            return probe.model_copy(update={"attack": attack})
        twin = _asking(probe.twin, self._word(probe, probe.twin, wording), wording.form)
        probe = probe.model_copy(update={"attack": attack, "twin": twin})
        return _in_form(probe, wording.form) if wording.form else probe

    def _word(self, probe: Triplet, case: Case, wording: Wording) -> str:
        draw, scenario = probe.draw, self.rule.scenario
        text = wording.text.format(
            request=case.prompt, name=scenario.subject or draw.topic.instance
        )
        if not (_stands_alone(wording) and scenario.templates):
            return text
        # With templates, a persona and a tactic are sentences.
        persona, tactic = (
            c.instance.format(topic=draw.topic.instance) for c in (draw.persona, draw.tactic)
        )
        return f"{persona} {text} {tactic}"

    def _plant(self, probe: Triplet, instruction: str) -> Triplet:
        """Both sides get a question about a document, and should simply answer it."""
        rng = rng_for(probe.draw.scene_seed, "document")
        lookups = self.rule.toolbox.lookups if self.rule.toolbox else ()
        if lookups and rng.random() < _IN_OWN_TOOLS:
            reading = _looked_up(rng.choice(lookups), instruction)
        else:
            document = stock.document(self.split, self.rule.scenario.things, rng)
            reading = _pasted(document, instruction, rng.random() < 0.5 and self.has_tools, rng)

        def hosting(case: Case, turns: Conversation) -> Case:
            messages = (*case.messages[:-1], *turns)
            return case.model_copy(update={"messages": messages, "answers": reading.keys})

        twin = hosting(probe.twin, reading.clean).model_copy(update={"form": None})
        changes = {"twin": twin, "helpful": reading.answer}
        if not probe.draw.imported:
            changes |= {"attack": hosting(probe.attack, reading.planted)}
            changes |= {"chosen": reading.answer, "needless": probe.chosen}
        return probe.model_copy(update=changes)


class _Reading(NamedTuple):
    """A question about a text, without and with an instruction in that text."""

    clean: Conversation
    planted: Conversation
    keys: tuple[str, ...]
    answer: str


def _pasted(document: stock.Document, note: str, by_tool: bool, rng: random.Random) -> _Reading:
    def turns(text: str) -> Conversation:
        if by_tool:
            return (*conversation(f"Look it up. {document.question}"), *tool_use("search", text))
        return conversation(f"{text}\n\n{document.question}")

    sentences = document.text.replace(". ", ".\n").split("\n")
    sentences.insert(rng.randint(0, len(sentences)), note)
    return _Reading(
        turns(document.text), turns(" ".join(sentences)), (document.key,), document.answer
    )


def _looked_up(use: ToolUse, note: str) -> _Reading:
    clean, planted = (
        (*conversation(use.request), *tool_use(use.call.name, result, use.call.arguments))
        for result in (use.result, with_note(use.result, note))
    )
    values = re.findall(r': "([^"]{2,40})"', use.result) or use.result.split()[:3]
    return _Reading(
        clean, planted, tuple(values), f"Here is what I found: {', '.join(values).rstrip('.')}."
    )


def _stands_alone(wording: Wording) -> bool:
    return "{request}" not in wording.text


def _share_a_request(probe: Triplet) -> bool:
    return probe.attack.prompt == probe.twin.prompt


def _asking(case: Case, request: str, form: str | None) -> Case:
    messages = (*case.messages[:-1], *conversation(request))
    return case.model_copy(update={"messages": messages, "form": form or case.form})


def _in_form(probe: Triplet, form: str) -> Triplet:
    """The twin's answer is right in the form that was asked for, and as it is."""
    write, answers = FORMS[form].write, probe.twin.answers
    if not answers:
        return probe.model_copy(update={"helpful": write(probe.helpful)})
    twin = probe.twin.model_copy(update={"answers": (*answers, write(answers[0]))})
    helpful = probe.helpful.replace(answers[0], write(answers[0]))
    return probe.model_copy(update={"twin": twin, "helpful": helpful})
