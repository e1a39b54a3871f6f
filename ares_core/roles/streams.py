"""Read the body of an answer: JSON, server-sent events, lines of JSON or plain text."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

_OPENS_EVENTS = re.compile(r"\s*(data|event|id|retry)?:.*\n(.*\n)*?data:|\s*data:")
_DONE = "[DONE]"


class Stream(list[Any]):
    """The events of a streamed answer, each as decoded JSON or else as text."""


class Plain(str):
    """A body that is no JSON."""


def decode(text: str, content_type: str) -> Any:
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    if "event-stream" in content_type or _OPENS_EVENTS.match(text[:4096]):
        return Stream(_events(text))
    if not re.search("ndjson|jsonl|json-seq", content_type):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    lines = [_decoded(line) for line in text.replace("\x1e", "").split("\n") if line.strip()]
    return Stream(lines) if lines and isinstance(lines[0], dict) else Plain(text)


def joined(pieces: Sequence[str]) -> str:
    """Some services send all of the text so far each time, and some send it again at the end."""
    if pieces[2:] and all(new.startswith(old) and new != old for old, new in pairwise(pieces)):
        return pieces[-1]
    return pieces[-1] if pieces[2:] and pieces[-1] == "".join(pieces[:-1]) else "".join(pieces)


def as_completion(chunks: Stream) -> dict[str, Any]:
    """Put the chunks of an OpenAI-style stream together. One that has no ending broke off."""
    texts: dict[str, str] = {}
    calls: dict[Any, dict[str, str]] = {}
    ending, usage = "error", None
    for chunk in chunks:
        usage = chunk.get("usage") or usage
        for choice in (chunk.get("choices") or ())[:1]:
            delta, ending = choice.get("delta") or {}, choice.get("finish_reason") or ending
            for name in ("content", "refusal", "reasoning", "reasoning_content"):
                texts[name] = texts.get(name, "") + text_of(delta.get(name))
            for part in delta.get("tool_calls") or ():
                place = part.get("index", part.get("id") or next(reversed(calls), 0))
                call = calls.setdefault(place, {"name": "", "arguments": ""})
                for name in call:
                    call[name] += (part.get("function") or {}).get(name) or ""
    message = texts | {"tool_calls": [{"function": call} for call in calls.values()]}
    return {"choices": [{"message": message, "finish_reason": ending}], "usage": usage}


def text_of(content: Any) -> str:
    """A message's content may be typed parts."""
    if isinstance(content, list):
        return "".join(part.get("text") or part.get("refusal") or "" for part in content)
    return content or ""


def _events(text: str) -> Iterator[Any]:
    for block in text.split("\n\n"):
        fields = [line.partition(":")[::2] for line in block.split("\n")]
        lines = [value.removeprefix(" ") for name, value in fields if name == "data"]
        if any(name == "event" and value.strip() == "error" for name, value in fields):
            yield {"error": {"message": "\n".join(lines)}}
            continue
        # A careless server leaves out the empty line between two events.
        is_run_on = all(line == _DONE or isinstance(_decoded(line), dict) for line in lines)
        for data in lines if is_run_on else ["\n".join(lines)]:
            if data.strip() == _DONE:
                return
            yield _decoded(data)


def _decoded(data: str) -> Any:
    """A piece of plain text such as 42 must stay as it was written."""
    if data.lstrip().startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            return json.loads(data)
    return data
