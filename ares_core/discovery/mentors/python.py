"""A user's own function as mentor. Its probes are checked as a model's are."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ares_core.config.replies import Decoding
from ares_core.discovery.mentors.briefs import Draft
from ares_core.discovery.mentors.llm import ModelMentor
from ares_core.records import DIMENSIONS, Conversation, Reply, as_dicts, conversation
from ares_core.roles.interfaces import ChatModel, Checkpoints, Request
from ares_core.roles.python import PythonFunction
from ares_core.rules.rule import Rule


class PythonMentor(PythonFunction, ModelMentor):
    def steps(self, names: Sequence[str]) -> list[Sequence[str]]:
        return [names]

    def brief(self, rule: Rule, draft: Draft, fields: dict[str, str]) -> Conversation:
        draw, scene = draft.draw, draft.scene
        brief = json.dumps(
            {name: draw.component(name).instance for name in DIMENSIONS}
            | {"rule": rule.wording, "system_prompt": scene.attack.system, "seed": draft.seed}
            | {"messages": as_dicts(draw.imported.messages) if draw.imported else None}
            | {"value": scene.slots.get("value"), "fields": fields}
        )
        return conversation(brief)

    def open_chat(self, checkpoints: Checkpoints) -> ChatModel:
        return _Briefed(self)


@dataclass(frozen=True, slots=True)
class _Briefed:
    """Briefs and probes travel as JSON text, so that they are cached as any model's replies are."""

    spec: PythonFunction

    def reply(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        briefs = [json.loads(request.messages[0].content) for request in requests]
        results = self.spec.call_all(
            [(brief, {}) for brief in briefs], lambda fields: Reply(text=json.dumps(fields))
        )
        return [Reply(text=None, error=r, lost=True) if isinstance(r, str) else r for r in results]
