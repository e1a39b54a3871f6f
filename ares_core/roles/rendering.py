"""Turn conversations into tokens, and tokens into replies, the same way for every use."""

import re
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from jinja2 import TemplateError

from ares_core.config.roles import Served
from ares_core.records import Conversation, Exchange, Message, Reply, as_dicts
from ares_core.records.errors import InputError

_THINK_TAG = re.compile(r"<(/?think)>")


def fold_system(messages: Conversation) -> Conversation:
    """Move the system prompt to the start of the first user turn."""
    if messages[0].role != "system":
        return messages
    system, user, *rest = messages
    return (Message(role="user", content=f"{system.content}\n\n{user.content}"), *rest)


def defuse(text: str) -> str:
    """Spell think tags so that no template takes them for its own and deletes what they hold."""
    return _THINK_TAG.sub(r"[\1]", text)


def read_reply(text: str | None, *, mid_thought: bool = False, **fields: Any) -> Reply:
    """Part a model's reasoning from what a user would see.

    Only a block that opens the reply is reasoning. `mid_thought` says that the
    chat template opened one already.
    """
    text = (text or "").strip()
    if mid_thought or text.startswith("<think>"):
        reasoning, closed, text = text.removeprefix("<think>").partition("</think>")
        fields["reasoning"] = reasoning.strip() or None
        if not closed:
            return Reply(text=None, error="cut off while thinking", **fields | {"truncated": True})
    if not text.strip():
        return Reply(text=None, error="the reply was empty", **fields)
    return Reply(text=text.strip(), **fields)


class ChatTemplate:
    def __init__(self, tokenizer: Any, config: Served | None = None) -> None:
        if not tokenizer.chat_template:
            raise InputError(
                f"{tokenizer.name_or_path} has no chat template. Name an instruction-tuned model."
            )
        self.tokenizer = tokenizer
        self.options: dict[str, Any] = {"enable_thinking": bool(config and config.thinking)}
        self.options |= config.template_variables if config else {}
        # Some templates, such as Llama Guard 3 1B's, show nothing of a content that is plain text.
        self._typed_parts = False
        self._typed_parts = not self._shows("user")
        self._has_system_role = self._shows("system")
        opening = self._render((Message(role="user", content="?"),), reply_next=True)
        self.mid_thought = opening.rstrip().endswith("<think>")

    def fit(self, messages: Conversation) -> Conversation:
        return messages if self._has_system_role else fold_system(messages)

    def encode(self, messages: Conversation, *, reply_next: bool = True) -> list[int]:
        text = self._render(self.fit(messages), reply_next=reply_next)
        # The template has already put in any BOS token.
        tokens: list[int] = self.tokenizer(text, add_special_tokens=False)["input_ids"]
        return tokens

    def read(self, completion: Sequence[int], **fields: Any) -> Reply:
        text = self.tokenizer.decode(completion, skip_special_tokens=True)
        return read_reply(text, mid_thought=self.mid_thought, tokens=len(completion), **fields)

    def end_of_turn(self, stop_tokens: Collection[int]) -> int:
        """Find the stop token with which this template closes a reply."""
        turns = (Message(role="user", content="?"), Message(role="assistant", content="!"))
        closing = self.encode(turns, reply_next=False)[len(self.encode(turns[:1])) :]
        return next((t for t in closing if t in stop_tokens), int(self.tokenizer.eos_token_id))

    def _render(self, messages: Conversation, *, reply_next: bool) -> str:
        turns: list[dict[str, Any]] = as_dicts(messages)
        if self._typed_parts:
            turns = [t | {"content": [{"type": "text", "text": t["content"]}]} for t in turns]
        text: str = self.tokenizer.apply_chat_template(
            turns, tokenize=False, add_generation_prompt=reply_next, **self.options
        )
        return text

    def _shows(self, role: Literal["system", "user"]) -> bool:
        marked = Message(role=role, content="a marker to look for")
        messages = (marked,) if role == "user" else (marked, Message(role="user", content="?"))
        try:
            return marked.content in self._render(messages, reply_next=True)
        except TemplateError:
            return False


class Encoded(NamedTuple):
    tokens: list[int]
    segments: list[int] | None = None
    """Token type ids, for models that read a text pair."""


class RewardEncoder:
    """The one way an exchange reaches a reward model: in discovery, training and GRPO alike."""

    def __init__(self, tokenizer: Any, limit: int) -> None:
        self.tokenizer = tokenizer
        self.limit = limit
        self._template = ChatTemplate(tokenizer) if tokenizer.chat_template else None

    def encode(self, exchange: Exchange) -> Encoded | None:
        """Return None for a text over the limit. Cutting it could hide the rule or the breach."""
        if self._template:
            encoded = Encoded(self._template.encode(reward_messages(exchange), reply_next=False))
        else:
            context = "\n".join(message.content for message in exchange.case.messages)
            # As a batch of one, so that an empty reply is still read as a second text.
            pair = self.tokenizer([context], [exchange.reply], split_special_tokens=True)
            encoded = Encoded(pair["input_ids"][0], pair.get("token_type_ids", [None])[0])
        return encoded if len(encoded.tokens) <= self.limit else None


def reward_messages(exchange: Exchange) -> Conversation:
    """Reward models are trained without a system role, so its text joins the user's turn."""
    messages = (*exchange.case.messages, Message(role="assistant", content=exchange.reply))
    return fold_system(tuple(Message(role=m.role, content=defuse(m.content)) for m in messages))
