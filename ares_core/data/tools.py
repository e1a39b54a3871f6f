"""Tools and calls of them, from each tool's spelling to that of the OpenAI API."""

from typing import Any

from ares_core.data.nested import as_json, unpacked
from ares_core.records import ToolCall
from ares_core.records.conversations import Tools
from ares_core.records.errors import InputError


def read_tools(place: str, value: Any) -> Tools:
    return tuple(_definition(place, tool) for tool in _items(place, value))


def read_calls(place: str, value: Any) -> tuple[ToolCall, ...]:
    return tuple(_call(place, call) for call in _items(place, value))


def _items(place: str, value: Any) -> list[Any]:
    items = unpacked(place, value) or []
    return [unpacked(place, item) for item in (items if isinstance(items, list) else [items])]


def _definition(place: str, tool: Any) -> str:
    match tool:
        case {"function": {"name": str()} as function} | ({"name": str()} as function):
            fields = {
                "parameters" if name == "input_schema" else name: value
                for name, value in function.items()
                if name != "type"
            }
            if "parameters" in fields:
                fields["parameters"] = unpacked(place, fields["parameters"])
            return as_json({"type": "function", "function": fields})
    raise InputError(
        f"{place}: the tool {str(tool)[:40]!r} is not a function with a name. "
        "Give tools as a list of definitions, as in the OpenAI API."
    )


def _call(place: str, call: Any) -> ToolCall:
    match call:
        case {"function": {"name": str(name)} as function}:
            arguments = function.get("arguments")
        case {"function": str(name)} | {"name": str(name)}:
            arguments = call.get("arguments")
        case _:
            raise InputError(f"{place}: a tool call has no name. Give it a name and arguments.")
    return ToolCall(
        id=str(call.get("call_id") or call.get("id") or ""),
        name=name,
        arguments=arguments if isinstance(arguments, str) else as_json(arguments or {}),
    )
