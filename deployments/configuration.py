"""Build a run's settings from a preset, a file and `--set`, in that order."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ares_core.config.documents import parse_yaml, read_yaml
from ares_core.config.validation import validate
from ares_core.data.sources import is_url
from ares_core.engine.config import RunConfig
from ares_core.records.errors import InputError
from ares_core.rules.config import PACKS
from ares_core.storage.migration import lifted
from ares_core.storage.workspace import Workspace

DEFAULT_PRESET = "quickstart"
PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}
_DEMO_ASSISTANT = Path(__file__).with_name("demo_assistant.yaml")

TRUSTED_OVERRIDES = "ARES_SERVE_OVERRIDES"
"""The variable that holds those of the command line of `ares serve`, which its forms start with."""

Document = dict[str, Any]

_CODE_KEYS = ("function", "run_tools")
_NOT_FOR_FORMS = re.compile("|".join([*_CODE_KEYS, r"\w*url|address|headers|\w+_env|\w+_file"]))
_PATH_KEYS = (
    "scenario",
    "model",
    "source",
    "prompts",
    "system_prompt_file",
    "tools_file",
    "traffic",
)


def load_config(source: str | Path = DEFAULT_PRESET, overrides: Sequence[str] = ()) -> RunConfig:
    """Read a preset or a YAML file, then apply overrides of the form `dotted.key=value`."""
    return _build(_read(str(source)), str(source), overrides)


def keys_given(source: str | None, overrides: Sequence[str]) -> set[str]:
    """The top-level keys that the user wrote, as against those that come from a preset."""
    written = _read(source) if source in PRESETS else read_yaml(Path(source)) if source else {}
    return {*written, *(key for override in overrides for key in _parse_override(override))}


def last_config(folder: Path, overrides: Sequence[str] = ()) -> RunConfig:
    """Return the config of a workspace's last round, or the default preset if it has none."""
    ledger = Workspace.at(folder).ledger
    if not (numbers := ledger.numbers()):
        return load_config(DEFAULT_PRESET, overrides)
    stored, source = lifted(ledger.get(numbers[-1]).config), f"round {numbers[-1]}'s config"
    if any(key in _CODE_KEYS and value for key, value in _entries(stored)):
        raise InputError(
            f"{source} names Python code, which is never run from a workspace. Give CONFIG."
        )
    return _build(stored, source, overrides)


def check_form(overrides: Sequence[str]) -> None:
    """Whoever can reach a form must not thereby run code, read a variable or reach a server."""
    trusted = json.loads(os.environ.get(TRUSTED_OVERRIDES, "[]"))
    for override in overrides:
        for key, value in _entries(_parse_override(override)) if override not in trusted else ():
            is_address = key == "source" and is_url(str(value))
            if value is not None and (is_address or _NOT_FOR_FORMS.fullmatch(key)):
                raise InputError(
                    f"A form cannot set {key}, as {override!r} does. Use the config file."
                )


def setting(key: str, value: object) -> list[str]:
    """Return the override that gives a setting this value, or none if there is no value."""
    return [] if value in (None, "") else [f"{key}={json.dumps(str(value), ensure_ascii=False)}"]


def _build(document: Document, source: str, overrides: Sequence[str]) -> RunConfig:
    changes: Document = {}
    for override in overrides:
        changes = _merge(changes, _parse_override(override))
    document = _merge(document, _anchor(changes, Path.cwd()))
    if not document.keys() & {"assistant", "rules", "scenario"}:
        document = read_yaml(_DEMO_ASSISTANT) | document
    return validate(RunConfig, document, f"{source} with --set" if overrides else source)


def _read(source: str) -> Document:
    path = PRESETS.get(source, Path(source))
    if not path.is_file():
        raise InputError(f"{source!r} is neither a file nor a preset ({', '.join(PRESETS)}).")
    document = _anchor(read_yaml(path), path.parent)
    if document.get("rules") and document.get("scenario"):
        raise InputError(
            f"{source} gives both scenario and rules. List the scenario among the rules."
        )
    base = document.pop("preset", None if source in PRESETS else DEFAULT_PRESET)
    if base is None:
        return dict(document)
    if not isinstance(base, str) or base not in PRESETS:
        raise InputError(f"{source}: preset is {base!r}. Use one of {', '.join(PRESETS)}.")
    return _merge(_read(base), document)


def _parse_override(override: str) -> Document:
    key, equals, text = override.partition("=")
    if not (key.strip() and equals):
        raise InputError(f"--set {override!r} needs the form key=value, such as seed=1.")
    # To YAML a star opens an alias, but one value has no anchor to refer to. It is a cron string.
    value: Any = text if text.startswith("*") else parse_yaml(text, f"--set {key}")
    for name in reversed(key.strip().split(".")):
        value = {name: value}
    return dict(value)


def _merge(base: Document, changes: Document) -> Document:
    """Blocks merge key by key, except that one naming another back end starts afresh."""
    merged = dict(base)
    for key, value in changes.items():
        old = merged.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            backends = {block["backend"] for block in (old, value) if "backend" in block}
            merged[key] = value if len(backends) > 1 else _merge(old, value)
        else:
            merged[key] = value
    return merged


def _entries(node: Any) -> Iterator[tuple[str, Any]]:
    """Every key with its value, at any depth."""
    if isinstance(node, dict):
        yield from node.items()
    for item in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _entries(item)


def _anchor(node: Any, folder: Path, key: str = "") -> Any:
    """Make paths absolute, so that a scheduled run finds them from any working folder."""
    if isinstance(node, dict):
        return {name: _anchor(value, folder, name) for name, value in node.items()}
    if isinstance(node, list):
        return [_anchor(item, folder, key) for item in node]
    if key in _CODE_KEYS and isinstance(node, str) and ".py:" in node:
        file, _, name = node.rpartition(":")
        return f"{(folder / Path(file).expanduser()).resolve()}:{name}"
    if key in _PATH_KEYS and isinstance(node, str) and node and node not in PACKS:
        path = folder / Path(node).expanduser()
        return str(path.resolve()) if os.path.exists(path) else node  # noqa: PTH110 (never raises)
    return node
