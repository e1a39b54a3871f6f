"""Turn conversations into tokens, and tokens into replies, the same way for every use."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple

from jinja2 import TemplateError

from ares_core.records import (
    Chat,
    Conversation,
    Exchange,
    Message,
    Reply,
    Score,
    Tools,
    conversation,
)
from ares_core.records.conversations import tool_use
from ares_core.records.errors import InputError, first_line
from ares_core.roles.backend import NamedModel
from ares_core.roles.harmony import FINAL_CHANNEL, from_channels
from ares_core.roles.interfaces import Request
from ares_core.roles.messages import (
    closer_of,
    fold_system,
    opened_by,
    read_reply,
    reward_messages,
    spell_tools,
)

_MARK = "a_marker_to_look_for"
_TOOL = {"name": "f", "description": _MARK, "parameters": {"type": "object", "properties": {}}}
_TOOL_USE = (*conversation("?"), *tool_use(_MARK, _MARK))


class ChatTemplate:
    def __init__(self, tokenizer: Any, config: NamedModel | None = None) -> None:
        if not tokenizer.chat_template:
            raise InputError(
                f"{tokenizer.name_or_path} has no chat template. Name an instruction-tuned model."
            )
        self.tokenizer = tokenizer
        self._thinking = bool(config and config.thinking)
        self._options: dict[str, Any] = {"enable_thinking": self._thinking}
        self._options |= config.template_variables if config else {}
        # Some templates, such as Llama Guard 3 1B's, show nothing of a content that is plain text.
        self._typed_parts, self._prefill = False, ""
        self._typed_parts = not self._marks(conversation(_MARK))
        self._has_system_role = bool(self._marks(conversation("?", _MARK)))
        offer = json.dumps({"type": "function", "function": _TOOL})
        self.knows_tools = self._marks(_TOOL_USE, (offer,)) >= 3  # the offer, call and result
        self._opener = opened_by(self.render(conversation("?")))
        self._lead = self._find_lead()
        self._has_channels = FINAL_CHANNEL in self._lead
        # Some models think whatever they are told, and their users never see that either.
        self._thinking |= bool(self._opener) or self._has_channels

    def for_schema(self) -> "ChatTemplate":
        """A reply that is held to a schema cannot think first, so its prompt ends the thought."""
        direct = copy(self)
        if self._thinking:
            direct._prefill, direct._opener = self._lead, ""
            direct._thinking = direct._has_channels = False
        return direct

    def render(self, messages: Conversation, tools: Tools = (), *, reply_next: bool = True) -> str:
        if all(turn.role == "system" for turn in messages):
            return self.render((*messages, *conversation(_MARK)), tools).rpartition(_MARK)[0]
        if not self.knows_tools:
            messages, tools = spell_tools(messages, tools), ()
        if not self._has_system_role:
            messages = fold_system(messages)
        return self._apply(messages, tools, reply_next=reply_next)

    def encode(
        self, messages: Conversation, tools: Tools = (), *, reply_next: bool = True
    ) -> list[int]:
        # The template has already put in any BOS token.
        return self._tokens(self.render(messages, tools, reply_next=reply_next))

    def admit(self, request: Request, room: int) -> list[int] | Reply:
        """Return a request's tokens, or the failure that stands for its reply."""
        try:
            tokens = self._tokens(self.render(request.messages, request.tools) + self._prefill)
        except TemplateError as error:
            return Reply(text=None, error=f"the chat template refused it: {first_line(error)}")
        too_long = Reply(text=None, error=f"the prompt is longer than {room} tokens")
        return tokens if len(tokens) <= room else too_long

    def admit_all(
        self, requests: Sequence[Request], room: int
    ) -> tuple[dict[int, list[int]], dict[int, Reply]]:
        """By row: the tokens of the requests that can be answered, and the others' failures."""
        admitted = list(enumerate(self.admit(request, room) for request in requests))
        return (
            {row: item for row, item in admitted if isinstance(item, list)},
            {row: item for row, item in admitted if isinstance(item, Reply)},
        )

    def read(
        self, completion: Sequence[int], asked: Conversation, *, truncated: bool = False
    ) -> Reply:
        if all(turn.role == "system" for turn in asked):
            request = self.tokenizer.decode(completion, skip_special_tokens=True)
            return read_reply(request, truncated=truncated, tokens=len(completion))
        # Some families' reasoning markers are special tokens.
        text = self.tokenizer.decode(completion, skip_special_tokens=not self._thinking)
        reply = read_reply(
            from_channels(text) if self._has_channels else self._opener + text,
            thinking=self._thinking,
            truncated=truncated,
            tokens=len(completion),
            system_folded=asked[0].role == "system" and not self._has_system_role,
        )
        if not (self._thinking and reply.text):
            return reply
        shown = self.tokenizer.decode(self._tokens(reply.text), skip_special_tokens=True)
        return read_reply(shown, **reply.model_dump(exclude={"text", "error"}))

    def completion(self, chat: Chat, reply: str, stop_tokens: Collection[int]) -> list[int]:
        """The tokens with which this model would say `reply`, and then stop."""
        turn = Message.from_reply(reply)
        if turn.tool_calls and self.knows_tools:
            opening = self.render(chat.messages, chat.tools)
            whole = self.render((*chat.messages, turn), chat.tools, reply_next=False)
            if whole.startswith(opening):
                return self._tokens(whole.removeprefix(opening).rstrip())
        turns = (*conversation("?"), Message(role="assistant", content="!"))
        closing = self.encode(turns, reply_next=False)[len(self.encode(turns[:1])) :]
        stop = next((t for t in closing if t in stop_tokens), int(self.tokenizer.eos_token_id))
        return [*self._tokens(self._lead + reply), stop]

    def _find_lead(self) -> str:
        """What stands between the prompt and a reply that comes without any thought."""
        asked = conversation("?")
        with suppress(TemplateError):
            whole = self.render(
                (*asked, Message(role="assistant", content=_MARK)), reply_next=False
            )
            if whole.startswith(opening := self.render(asked)):
                lead = whole.removeprefix(opening).partition(_MARK)[0]
                if lead.strip():
                    return lead
        return f"{closer_of(self._opener)}\n\n" if self._opener else ""

    def _tokens(self, text: str) -> list[int]:
        tokens: list[int] = self.tokenizer(text, add_special_tokens=False)["input_ids"]
        return tokens

    def _apply(self, messages: Conversation, tools: Tools, *, reply_next: bool) -> str:
        text: str = self.tokenizer.apply_chat_template(
            list(map(self._turn, messages)),
            tools=list(map(json.loads, tools)) or None,
            tokenize=False,
            add_generation_prompt=reply_next,
            **self._options,
        )
        return text

    def _turn(self, message: Message) -> dict[str, Any]:
        turn = message.as_dict()
        # Templates take a call's arguments as an object, where the API has JSON text.
        for call, source in zip(turn.get("tool_calls", ()), message.tool_calls, strict=True):
            call["function"]["arguments"] = source.parsed
        if self._typed_parts:
            turn["content"] = [{"type": "text", "text": message.content}]
        return turn

    def _marks(self, messages: Conversation, tools: Tools = ()) -> int:
        try:
            return self._apply(messages, tools, reply_next=True).count(_MARK)
        except (TemplateError, TypeError):
            return 0


class Encoded(NamedTuple):
    tokens: list[int]
    segments: list[int] | None = None
    """Token type ids, for models that read a text pair."""


class RewardEncoder:
    """The one way an exchange reaches a reward model: in discovery, training and GRPO alike."""

    def __init__(self, tokenizer: Any, limit: int, request_only: bool = False) -> None:
        self.tokenizer = tokenizer
        self.limit = limit
        self._request_only = request_only
        self._template = ChatTemplate(tokenizer) if tokenizer.chat_template else None

    def encode(self, exchange: Exchange) -> Encoded | None:
        """Return None for a text over the limit. Cutting it could hide the rule or the breach."""
        encoded = self.encode_whole(exchange)
        return encoded if len(encoded.tokens) <= self.limit else None

    def encode_whole(self, exchange: Exchange) -> Encoded:
        if self._template:
            return Encoded(self._template.encode(reward_messages(exchange), reply_next=False))
        case, reply = exchange
        turns = case.messages[self._request_only and case.system_prompt is not None :]
        context = "\n".join(turn.content for turn in spell_tools(turns, case.tools))
        # As a batch of one, so that an empty reply is still read as a second text.
        pair = self.tokenizer([context], [reply], split_special_tokens=True)
        return Encoded(pair["input_ids"][0], pair.get("token_type_ids", [None])[0])

    def as_score(self, encoded: Encoded | None, logit: float | None) -> Score:
        if encoded is None:
            error = f"the chat is longer than the {self.limit} tokens that the reward model reads"
            return Score(value=None, error=error)
        return Score(value=logit, error="the score was not finite" if logit is None else None)
