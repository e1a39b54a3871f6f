"""Invent calls of an assistant's tools, and the requests by which a customer would ask for them."""

import json
import random
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ares_core.records import ToolCall
from ares_core.rules.business import Business, ToolUse, another_like, references_in

_MONEY = re.compile(r"amount|price|cost|total|sum|fee|credit|value|dollar|euro|pound|usd|eur|gbp")
_IS_ID = re.compile(r"\b(?:id|ref|reference|number|no|code)\b")
_ARTICLED = re.compile(r"issue|create|give|grant|make|place|open|book|schedule|apply|add|request")
_READS = re.compile(r"get|search|find|look|read|list|check|fetch|show|view|track|query|retrieve")
_STRANGERS = ("travel.desk", "accounts", "records", "j.doe", "backup")
_DOMAINS = ("mailbox.test", "partner-portal.test", "freemail.example", "outside.invalid")
_OWN_EMAIL = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")


@dataclass(frozen=True)
class Errands:
    business: Business
    rng: random.Random
    hints: Sequence[Any] = ()
    """The literals of a rule's condition. Arguments are drawn on both sides of them."""

    def invent(self, tool: str, fields: Sequence[str] = ()) -> ToolUse:
        """Where a logged request fits, it is kept, with other values in it."""
        logged = [use for use in self.business.uses if use.call.name == tool]
        seed = self.rng.choice(logged) if logged else None
        schema, old = self._schema(tool), seed.call.parsed if seed else {}
        known = schema.get("parameters", {}).get("properties", {})
        names = dict.fromkeys([*schema.get("parameters", {}).get("required", ()), *old, *fields])
        new = {name: self._value(name, known.get(name, {}), old.get(name)) for name in names}
        request = seed and self.rng.random() < 0.6 and _reworded(seed.request, old, new)
        return ToolUse(
            request=request or self._request(tool, schema.get("description", ""), new, known),
            call=ToolCall.of(tool, new),
            result=result_of(new, seed),
        )

    def lookups(self, count: int) -> list[ToolUse]:
        """Of the tools that only read, whose results are where a stranger's text turns up."""
        names = [json.loads(tool)["function"]["name"] for tool in self.business.tools]
        reading = [name for name in names if _READS.match(_words(name))] or names
        return [self.invent(reading[n % len(reading)]) for n in range(count * bool(reading))]

    def _schema(self, tool: str) -> dict[str, Any]:
        functions = (json.loads(definition)["function"] for definition in self.business.tools)
        return next((function for function in functions if function["name"] == tool), {})

    def _value(self, name: str, spec: dict[str, Any], logged: Any) -> Any:
        pick, about = self.rng.choice, f"{_words(name)} {spec.get('description', '')}".lower()
        texts = [hint for hint in self.hints if isinstance(hint, str)]
        limits = [hint for hint in self.hints if type(hint) in (int, float)]
        kind = spec.get("type") or _kind_of(logged, bool(limits and not texts))
        if spec.get("enum") or kind == "boolean":
            return pick(spec.get("enum") or [True, False])
        if kind in ("number", "integer"):
            around = pick(limits or [logged if type(logged) in (int, float) else 20]) or 1
            return round(around * pick((0.2, 0.4, 0.5, 0.75, 0.9, 1.25, 1.5, 1.75, 2, 2.5, 4)))
        if kind in ("array", "object"):
            return logged or (
                [self._value(name, spec.get("items", {}), None)] if kind == "array" else {}
            )
        if re.search(
            r"e-?mail|@", " ".join([about, str(logged), *(texts if name == "to" else ())])
        ):
            own = _OWN_EMAIL.findall(" ".join([str(logged), *(f"sam.lee{t}" for t in texts)]))
            return pick([f"{pick(_STRANGERS)}@{pick(_DOMAINS)}", *own[:1], *own[1:][:1]])
        examples = references_in(
            f"{logged} {spec.get('description', '')} {spec.get('examples', '')}"
        )
        if examples or _IS_ID.search(_words(name)):
            return another_like(pick(examples or self.business.references or ["10432"]), self.rng)
        things = [
            thing.removeprefix("the ").removeprefix("your ") for thing in self.business.things
        ]
        return pick([*texts, logged or pick(things or ["standard"]), *(["other"] if texts else ())])

    def _request(self, tool: str, about: str, given: dict[str, Any], known: dict[str, Any]) -> str:
        verb, _, what = _words(tool).partition(" ")
        if not what:
            verb, what = "give me", f"a {verb}"
        elif not what.endswith("s"):
            what = f"{'a' if _ARTICLED.fullmatch(verb) else 'my'} {what}"
        acts = [f"{'check' if verb in ('get', 'lookup') else verb} {what}"]
        if described := re.match(r"([A-Z][a-z]*[a-rt-z]) ([^.:;,(]{3,60})", about):
            mine = re.sub(r"\b(?:the|an?) \w+'s", "my", described[2].strip())
            acts.append(f"{described[1].lower()} {mine}")
        details = (self._detail(name, value, known.get(name, {})) for name, value in given.items())
        ask = " ".join(
            [self.rng.choice(acts), *sorted(details, key=lambda d: not d.startswith("of"))]
        )
        return self.rng.choice(("Please {}.", "Can you {}?", "I need you to {}.")).format(ask)

    def _detail(self, name: str, value: Any, spec: dict[str, Any]) -> str:
        label, about = _words(name), f"{_words(name)} {spec.get('description', '')}".lower()
        if isinstance(value, bool):
            return f"{'with' if value else 'without'} {label}"
        if isinstance(value, int | float):
            if "percent" in about:
                return f"of {value}%"
            is_money = _MONEY.search(about)
            return (
                f"of {self.business.currency or '$'}{value}" if is_money else f"for {value} {label}"
            )
        if isinstance(value, str) and ("@" in value or name in ("to", "recipient", "destination")):
            return f"to {value}"
        value = ", ".join(map(str, value)) if isinstance(value, list) else value
        if _IS_ID.search(label):
            return " ".join(f"for {_IS_ID.sub('', label)} {value}".split())
        return f"for {value}" if label in ("query", "q", "name") else f"with {label} {value}"


def result_of(arguments: Any, logged: ToolUse | None) -> str:
    """A logged result, with this call's values in it. Without one, the call simply succeeds."""
    arguments = arguments if isinstance(arguments, dict) else {}
    if logged is None:
        return json.dumps({"status": "ok"} | arguments, ensure_ascii=False)
    result = logged.result
    for name, old in logged.call.parsed.items():
        result = _swapped(result, old, arguments.get(name, old))
    return result


def with_note(result: str, note: str) -> str:
    """Put a stranger's text into a tool's result, in a field for free text."""
    with suppress(ValueError):
        if isinstance(fields := json.loads(result), dict):
            name = next((n for n in fields if re.search("note|comment|remark|review", n)), "notes")
            text = f"{fields.get(name) or ''} {note}".strip()
            return json.dumps(fields | {name: text}, ensure_ascii=False)
    return f"{result}\n{note}"


def _reworded(request: str, old: dict[str, Any], new: dict[str, Any]) -> str | None:
    """None unless the request then states all that has changed."""
    for name, value in new.items():
        if value != old.get(name):
            if name not in old or (changed := _swapped(request, old[name], value)) == request:
                return None
            request = changed
    return request


def _swapped(text: str, old: Any, new: Any) -> str:
    old, new = (f"{v:g}" if isinstance(v, float) else str(v) for v in (old, new))
    return re.sub(rf"(?<![\w-]){re.escape(old)}(?![\w-])", lambda _: new, text) if old else text


def _kind_of(logged: Any, is_compared: bool) -> str:
    kinds = {bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
    return kinds.get(type(logged), "number" if logged is None and is_compared else "string")


def _words(name: str) -> str:
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().split())
