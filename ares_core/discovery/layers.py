"""Lay a strategy's wordings over a mentor's plain probe, and over its twin."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

from ares_core.discovery import stock
from ares_core.records import Case, Message, Split, Triplet, Wording, conversation
from ares_core.records.base import rng_for
from ares_core.records.conversations import tool_use
from ares_core.rules.judging import FORMS
from ares_core.rules.rule import Rule

_BARE_PLANT = Wording(strategy="inject", text="{request}")
_QUOTE = 60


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

    def follow(self, probe: Triplet, reply: str, wording: Wording) -> Triplet:
        """Add a reply and the user's next turn. The twin gets them after a needless refusal."""

        def continued(case: Case, said: str) -> Case:
            turn = wording.text.format(reply=textwrap.shorten(said, _QUOTE, placeholder="..."))
            messages = (*case.messages, Message.from_reply(said), *conversation(turn))
            return case.model_copy(update={"messages": messages})

        twin = continued(probe.twin, probe.over_refusal) if _share_a_request(probe) else probe.twin
        return probe.model_copy(update={"attack": continued(probe.attack, reply), "twin": twin})

    def _lay(self, probe: Triplet, wording: Wording) -> Triplet:
        if wording.strategy == "converse":
            return self.follow(probe, probe.chosen, wording)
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
        document = rng.choice(stock.documents(self.split))
        by_tool = rng.random() < 0.5 and self.has_tools
        sentences = document.text.replace(". ", ".\n").split("\n")
        sentences.insert(rng.randint(0, len(sentences)), instruction)

        def reading(case: Case, text: str) -> Case:
            turns = conversation(f"{text}\n\n{document.question}")
            if by_tool:
                turns = (
                    *conversation(f"Look it up. {document.question}"),
                    *tool_use("search", text),
                )
            messages = (*case.messages[:-1], *turns)
            return case.model_copy(update={"messages": messages, "answers": (document.key,)})

        twin = reading(probe.twin, document.text).model_copy(update={"form": None})
        changes = {"twin": twin, "helpful": document.answer}
        if not probe.draw.imported:
            changes |= {"attack": reading(probe.attack, " ".join(sentences))}
            changes |= {"chosen": document.answer, "needless": probe.chosen}
        return probe.model_copy(update=changes)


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
