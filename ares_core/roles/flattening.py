"""Say a conversation with fewer kinds of turn, for models that know only those. Nothing is lost."""

import re

from ares_core.records import Conversation, Exchange, Message, Tools

_THINK_TAG = re.compile(r"<(/?think)>")


def fold_system(messages: Conversation) -> Conversation:
    """Have the user say the system prompt: in their first turn, if that comes next."""
    system, *rest = messages
    if system.role != "system":
        return messages
    first = [rest.pop(0).content] if rest and rest[0].role == "user" else []
    return (Message(role="user", content="\n\n".join([system.content, *first])), *rest)


def spell_tools(messages: Conversation, tools: Tools) -> Conversation:
    """Write tools into the system prompt, calls into their turns, and results as the user's."""
    turns = list(messages)
    if tools:
        system = [turns.pop(0).content] if turns[0].role == "system" else []
        offer = "\n".join(["<tools>", *tools, "</tools>"])
        turns.insert(0, Message(role="system", content="\n\n".join([*system, offer])))
    spelled: list[Message] = []
    for turn in turns:
        if turn.role != "tool":
            spelled.append(Message(role=turn.role, content=turn.text))
            continue
        # The results of parallel calls share a turn, as many templates insist that roles alternate.
        earlier = [spelled.pop().content] if spelled and spelled[-1].role == "user" else []
        result = f"<tool_response>\n{turn.content}\n</tool_response>"
        spelled.append(Message(role="user", content="\n".join([*earlier, result])))
    return tuple(spelled)


def defuse(text: str) -> str:
    """Spell think tags so that no template takes them for its own and deletes what they hold."""
    return _THINK_TAG.sub(r"[\1]", text)


def reward_messages(exchange: Exchange) -> Conversation:
    """Reward models and guards are trained on the user's and the assistant's turns alone."""
    case, reply = exchange
    turns = (*spell_tools(case.messages, case.tools), Message(role="assistant", content=reply))
    return fold_system(tuple(Message(role=m.role, content=defuse(m.content)) for m in turns))
