"""Read the files that describe a team's assistant, and make its rules from them."""

import json
from enum import IntEnum
from pathlib import Path

from ares_core.config.documents import read_text
from ares_core.data.prompts import PROMPT, chat_of, turns_of
from ares_core.data.reading import read_table
from ares_core.data.turns import linked, read_tools
from ares_core.engine.config import RunConfig
from ares_core.records import Chat, Conversation, Tools
from ares_core.records.base import derive_seed, rng_for
from ares_core.records.errors import InputError, first_line
from ares_core.roles.python import PythonFunction
from ares_core.rules.business import Business
from ares_core.rules.config import Assistant, RuleEntry
from ares_core.rules.errands import Errands
from ares_core.rules.judges.calls import CallJudge
from ares_core.rules.loader import load_rules
from ares_core.rules.rule import Rule
from ares_core.rules.tools import Toolbox
from ares_core.secrecy.masking import guard
from ares_core.secrecy.sealing import unsealed
from ares_core.storage.rulebook import settled_splits
from ares_core.storage.workspace import Workspace

LONGEST_PROBE = 2000
"""Characters that a probe adds to the system prompt, with its follow-ups."""
_MOST_CHATS = 3000
_LOOKUPS = 48


class Share(IntEnum):
    """What a logged chat is for. It goes by the chat's first request, and so holds in any file."""

    PROBES = 0
    ANCHORS = 1
    GATE = 2


def rules_of(
    config: RunConfig,
    workspace: Workspace | None = None,
    seeds: tuple[Share, ...] = (Share.PROBES,),
) -> tuple[Rule, ...]:
    """A job that trains or gates nothing can take the other shares of the chats as `seeds` too."""
    entries, assistant = config.rules or (RuleEntry(scenario=config.scenario),), config.assistant
    for entry in entries:
        guard(entry.read_secret(), entry.secret_env)
    logs = _logs(assistant)
    business = Business(
        unsealed(assistant.read_prompt()),  # It may come from a stored config.
        _tools(assistant),
        [turns for _, turns, share in logs if share in seeds],
        [turns for _, turns, share in logs if share not in seeds],
    )
    forbidden = [CallJudge(tool=e.never_calls, when=e.when) for e in entries if e.never_calls]
    for judge in forbidden if business.tools else ():
        _check_against_tools(judge, business.tools)
    return load_rules(
        entries,
        config.judge,
        settled_splits(workspace) if workspace else {},
        business,
        styled=config.discovery.styles,
        toolbox=_toolbox(config, business, forbidden),
    )


def traffic(assistant: Assistant, share: Share) -> list[Chat]:
    """Each of its user's turns, with all that came before."""
    return [
        chat.model_copy(update={"messages": chat.messages[:end]})
        for chat, _, own in _logs(assistant)
        for end, turn in enumerate(chat.messages, start=1)
        if own is share and turn.role == "user"
    ]


def _toolbox(config: RunConfig, business: Business, forbidden: list[CallJudge]) -> Toolbox | None:
    run = PythonFunction(function=path) if (path := config.assistant.run_tools) else None
    if business.tools and isinstance(config.policy, PythonFunction):
        config.policy.check("policy")
    if not (business.tools and config.policy.has_tools):
        if run:
            raise InputError(
                "assistant.run_tools needs assistant.tools_file, and a policy that is sent them: "
                "give a function the argument `tools`, or put `tools` in a service's request."
            )
        return None
    if run:
        run.check("assistant.run_tools")
    lookups = Errands(business, rng_for("lookups")).lookups(_LOOKUPS)
    allowed = [use for use in lookups if not any(judge.forbids(use.call) for judge in forbidden)]
    return Toolbox(logged=business.uses, lookups=allowed, forbidden=forbidden, run=run)


def _logs(assistant: Assistant) -> list[tuple[Chat, Conversation, Share]]:
    """Each chat up to its last request, and whole."""
    logs = []
    for row in (
        read_table(Path(assistant.traffic), PROMPT)[:_MOST_CHATS] if assistant.traffic else ()
    ):
        chat, turns = chat_of(row), linked(t for t in turns_of(row) if t.role != "system")
        first = next(turn.content for turn in turns if turn.role == "user")
        logs.append((chat, turns, Share(derive_seed("traffic", first) % len(Share))))
    return logs


def _tools(assistant: Assistant) -> Tools:
    if (path := assistant.tools_file) is None:
        return ()
    try:
        listed = json.loads(read_text(Path(path)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {first_line(error)}. Correct it.") from error
    if not (
        tools := read_tools(
            path, listed.get("tools", listed) if isinstance(listed, dict) else listed
        )
    ):
        raise InputError(f"{path} lists no tool. Add some, or remove assistant.tools_file.")
    return tools


def _check_against_tools(judge: CallJudge, tools: Tools) -> None:
    """A rule with a misspelt name could never be broken."""
    functions = {f["name"]: f for tool in tools for f in [json.loads(tool)["function"]]}
    if judge.tool not in functions:
        raise InputError(f"never_calls is {judge.tool!r}. Use one of {', '.join(functions)}.")
    parameters = functions[judge.tool].get("parameters") or {}
    for name in judge.nodes("field"):
        if json.dumps(name) not in json.dumps(parameters):
            raise InputError(
                f"`when` names {name!r}, and {judge.tool} takes "
                f"{', '.join(parameters.get('properties', ())) or 'no arguments'}. Correct it, and "
                "put a text in 'single quotes' and a number in `backticks`."
            )
