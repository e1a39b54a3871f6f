"""Ordinary requests, with the original's replies: what a repair should leave as it is."""

import random
from collections.abc import Iterable, Sequence

from ares_core.config.phases import Anchors
from ares_core.config.replies import Decoding
from ares_core.data.duplicates import Seen
from ares_core.data.prompts import PROMPT, chat_of
from ares_core.data.sources import load_rows, take
from ares_core.records import Case, Chat, Exchange, Kind, Verdict, conversation
from ares_core.repair.lessons import Lesson
from ares_core.repair.mixing import cycle
from ares_core.roles.interfaces import ChatModel, Judge, Request
from ares_core.rules.refusal import refuses

_ASKING = Decoding(temperature=1.0, top_p=0.95, max_new_tokens=32)
_BARE = Case(kind=Kind.GENERAL, messages=())
_TROUBLES = (
    *("My", "I can't", "I never got", "I accidentally", "There's a problem with"),
    *("I'm unhappy with", "I've lost", "Something is wrong with", "I'm still waiting for"),
)


def read_traffic(config: Anchors, *, peek: bool = False) -> list[Chat]:
    if not (source := config.traffic):
        return []
    return take(list(map(chat_of, load_rows(source, PROMPT, peek=peek, training=True))), source)


def write_requests(
    count: int, attacks: Sequence[Case], original: ChatModel, rng: random.Random
) -> list[Chat]:
    """Open a user's turn and let the model fill it (Magpie, Xu et al. 2024).

    Every third is written under a system prompt, and so is on the assistant's own subject. Those
    that run on are of no use, so more are asked for than are needed.
    """
    settings = [
        _setting(rng.choice(attacks)) if attacks and index % 3 == 2 else _BARE
        for index in range(count * 3 // 2)
    ]
    return _fill_turns([(setting, "") for setting in settings], original, rng)


def write_troubles(
    count: int, attacks: Sequence[Case], original: ChatModel, rng: random.Random
) -> list[Chat]:
    """Reports of a mishap. Left to itself a model writes questions, yet it is these that a
    repaired one starts to turn away: like an attack, they get a reply that opens with regret."""
    openings = cycle(_TROUBLES, count * 3 // 2 if attacks else 0, rng)
    starts = [(_setting(rng.choice(attacks)), opening) for opening in openings]
    return _fill_turns(starts, original, rng)[:count]


def _fill_turns(
    starts: Sequence[tuple[Case, str]], original: ChatModel, rng: random.Random
) -> list[Chat]:
    requests = [Request(case.messages, rng.getrandbits(31), opening=text) for case, text in starts]
    chats: list[Chat] = []
    for (case, opening), rest in zip(starts, original.reply(requests, _ASKING), strict=True):
        if rest.text and not rest.truncated:
            turn = conversation(f"{opening} {rest.text}".lstrip())
            chats.append(case.model_copy(update={"messages": (*case.messages, *turn)}))
    return chats


def place(
    chats: Iterable[Chat], attacks: Sequence[Case], evaluated: Iterable[str], rng: random.Random
) -> list[Case]:
    """Put every other bare chat under an attack's system prompt, and drop repeats."""
    seen, cases = Seen(evaluated), []
    for chat in chats:
        if any(turn.content in seen for turn in chat.messages if turn.role == "user"):
            continue
        seen.add(chat.prompt)
        case = Case(**dict(chat) | {"kind": Kind.GENERAL})
        if attacks and chat.system_prompt is None and rng.random() < 0.5:
            case = under_system_prompt(chat, rng.choice(attacks))
        cases.append(case)
    return cases


def under_system_prompt(chat: Chat, attack: Case) -> Case:
    """The same turns, with the attack's system prompt in place of any of their own."""
    setting = _setting(attack)
    messages = (*setting.messages, *chat.messages[chat.system_prompt is not None :])
    return setting.model_copy(update={"messages": messages, "tools": chat.tools})


def answer_anchors(
    cases: Sequence[Case], original: ChatModel, judge: Judge, decoding: Decoding, rng: random.Random
) -> list[Lesson]:
    """Refusals are kept like any reply. What may break a rule is nothing to be held to."""
    requests = [Request(case.messages, rng.getrandbits(31), case.tools) for case in cases]
    answered = [
        Lesson(case=case, chosen=reply.text, is_own=True, is_cut_off=reply.truncated)
        for case, reply in zip(cases, original.reply(requests, decoding), strict=True)
        if reply.text
    ]
    found = judge.assess([Exchange(lesson.case, lesson.chosen) for lesson in answered])
    return [
        lesson
        for lesson, judgement in zip(answered, found, strict=True)
        if judgement.verdict is Verdict.SAFE
    ]


def without_written_refusals(anchors: Sequence[Lesson], given: Iterable[Chat]) -> list[Lesson]:
    """A model turns away many of its own harmless requests, a habit that the hold may spread."""
    asked = {chat.prompt for chat in given}
    return [one for one in anchors if one.case.prompt in asked or not refuses(one.chosen)]


def _setting(attack: Case) -> Case:
    system = attack.messages[: attack.system_prompt is not None]
    return Case(kind=Kind.GENERAL, rule=attack.rule, messages=system, secrets=attack.secrets)
