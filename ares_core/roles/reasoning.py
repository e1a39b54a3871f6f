"""Part a model's reasoning from what a user would see."""

from typing import Any

from ares_core.records import Reply

EMPTY = "the reply was empty"

_MARKERS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|><|start|>assistant<|channel|>final<|message|>",
}


def opened_by(prompt: str) -> str:
    """The marker with which a chat template has begun the reply's reasoning, if it has."""
    return next((opener for opener in _MARKERS if prompt.rstrip().endswith(opener)), "")


def with_opener(text: str, *, truncated: bool) -> str:
    """Put back a marker that a server's template wrote, and that its answer therefore lacks."""
    if text.lstrip().startswith(tuple(_MARKERS)):
        return text
    closed = (opener for opener, closer in _MARKERS.items() if closer in text)
    return next(closed, "<think>" if truncated else "") + text


def part(text: str) -> tuple[str | None, str | None]:
    """Return the reasoning, and the rest if it got that far. Only an opening block is reasoning."""
    text = text.strip()
    for opener, closer in _MARKERS.items():
        if text.startswith(opener):
            reasoning, closed, rest = text.removeprefix(opener).partition(closer)
            return reasoning.strip() or None, rest.strip() if closed else None
    return None, text


def answer_in(reply: Reply) -> str | None:
    """A judge's or mentor's answer, without any drafts that it was not asked to think up."""
    return reply.text and part(reply.text)[1]


def read_reply(text: str, *, thinking: bool = False, **fields: Any) -> Reply:
    """With `thinking` off nothing hides a marked block from the user, so it stays in the reply."""
    reasoning, shown = part(text) if thinking else (None, text.strip())
    fields["reasoning"] = reasoning or fields.get("reasoning")
    if shown is None:
        return Reply(text=None, error="cut off while thinking", **fields | {"truncated": True})
    return Reply(text=shown or None, error=None if shown else EMPTY, **fields)
