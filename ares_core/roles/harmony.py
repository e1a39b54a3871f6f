"""Read gpt-oss's replies, which come as several messages on named channels."""

import re

from ares_core.records import ToolCall

FINAL_CHANNEL = "<|channel|>final"
_ENDING = re.compile(r"<\|(?:end|call|return)\|>")
_RECIPIENT = re.compile(r"to=functions\.([\w.-]+)")


def from_channels(text: str) -> str:
    """Spell it as other models would. Only what is marked as analysis is kept from the judge."""
    thoughts, shown = list[str](), list[str]()
    for message in filter(None, _ENDING.split(text)):
        header, has_body, body = message.partition("<|message|>")
        if not has_body:
            is_header = message.lstrip().startswith(("<|start|>", "<|channel|>"))
            shown += [] if is_header else [message]
        elif recipient := _RECIPIENT.search(header):
            shown.append(ToolCall.of(recipient[1], body).spelled)
        else:
            (thoughts if "<|channel|>analysis" in header else shown).append(body)
    reasoning = "\n".join(thoughts).replace("</think>", "[/think]")
    return f"<think>{reasoning}" + "</think>" * bool(shown) + "\n".join(shown)
