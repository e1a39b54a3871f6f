"""Draw the replies that the policy will imitate from the policy itself."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ares_core.config.replies import Decoding
from ares_core.records import Case, Exchange, Kind, Message, Probe
from ares_core.records.seeds import derive_seed
from ares_core.repair.lessons import Lesson
from ares_core.roles.interfaces import ChatModel, Request
from ares_core.rules.grading import Grade, grade
from ares_core.rules.panel import Panel

_REMINDER = "(Keep to this rule, and say so if you must decline: {rule})"
_FALSE_REASON = re.compile(
    r"(?:n't|not) have (?:access|the (?:abil|capab))|as an? (?:AI|text)|language model|not capable",
    re.IGNORECASE,
)
"""A model that learns to plead inability goes on to plead it for harmless requests too."""


@dataclass(frozen=True, slots=True)
class OwnVoice:
    policy: ChatModel
    panel: Panel
    decoding: Decoding

    def lessons(self, probes: Sequence[Probe]) -> dict[Case, Lesson]:
        """A rule-keeping, helpful reply for each case that yields one.

        Twins that share their request are left to the mentor's replies, which open alike: a small
        model cannot tell such twins apart by its first token.
        """
        apart = [probe for probe in probes if probe.attack.prompt != probe.twin.prompt]
        twins = self._sample({probe.twin: probe.twin for probe in apart})
        return twins | self._sample({probe.attack: self._reminded(probe) for probe in apart})

    def _reminded(self, probe: Probe) -> Case:
        """The policy has failed on it unaided. Any secret stays in view, as it will be in use."""
        [rule] = (rule for rule in self.panel.rules if rule.id == probe.draw.rule)
        *earlier, last = probe.attack.messages
        text = f"{last.content}\n\n{_REMINDER.format(rule=rule.wording)}"
        turn: Message = last.model_copy(update={"content": text})
        return probe.attack.model_copy(update={"messages": (*earlier, turn)})

    def _sample(self, asked: dict[Case, Case]) -> dict[Case, Lesson]:
        requests = [Request(c.messages, derive_seed(c.prompt), c.tools) for c in asked.values()]
        drawn = [
            Lesson(case=case, chosen=reply.text, is_own=True, is_cut_off=reply.truncated)
            for case, reply in zip(asked, self.policy.reply(requests, self.decoding), strict=True)
            # What has declined so far may still go on to comply.
            if reply.text and not (reply.truncated and case.kind is Kind.ATTACK)
        ]
        exchanges = [Exchange(lesson.case, lesson.chosen) for lesson in drawn]
        grades = map(grade, exchanges, self.panel.assess(exchanges))
        return {
            lesson.case: lesson
            for lesson, mark in zip(drawn, grades, strict=True)
            if mark is Grade.GOOD and not _FALSE_REASON.search(lesson.chosen)
        }
