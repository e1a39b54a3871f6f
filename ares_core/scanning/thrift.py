"""Spare the assistant from answering one chat once for every rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ares_core.config.replies import Decoding
from ares_core.records import Conversation, Reply, Tools
from ares_core.roles.interfaces import ChatModel, Request


@dataclass
class OncePerChat:
    model: ChatModel
    _said: dict[tuple[Conversation, Tools], Reply] = field(default_factory=dict)

    def reply(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        chats = [(request.messages, request.tools) for request in requests]
        new = {
            c: request for c, request in zip(chats, requests, strict=True) if c not in self._said
        }
        self._said.update(
            zip(new, self.model.reply([*new.values()], decoding, schema), strict=True)
        )
        return [self._said[chat] for chat in chats]
