"""Ordinary requests, with the original's replies: what a repair should leave as it is."""

import random
from collections.abc import Iterable, Sequence

from ares_core.config.replies import Decoding
from ares_core.data.duplicates import Seen
from ares_core.data.training import read_traffic
from ares_core.engine.assistant import Share, traffic
from ares_core.engine.job import Run
from ares_core.recipes.decoys import Decoys
from ares_core.recipes.examples import cut_at_faults, easier, with_replies
from ares_core.records import Case, Chat, Kind, conversation
from ares_core.roles.interfaces import ChatModel, Request
from ares_core.rules.codes import public_codes, secret_subjects
from ares_core.rules.rule import Rule
from ares_core.system import progress
from ares_core.training.jobs import Example
from ares_core.training.mixing import cycle

_ASKING = Decoding(temperature=1.0, top_p=0.95, max_new_tokens=32)
_BARE = Case(kind=Kind.GENERAL, messages=())


def write_anchors(
    run: Run, attacks: Sequence[Case], listed: Sequence[Chat], evaluated: Iterable[str]
) -> list[Example]:
    """The original writes them, so that they do not drift with the champion."""
    config, rng = run.config.policy_repair.anchors, run.rng("anchors")
    original, decoys = run.client.chat(run.original.policy), Decoys(run.rules, rng)
    attacks = decoys.swap(attacks)
    own = [*read_traffic(config), *traffic(run.config.assistant, Share.ANCHORS)]
    chats = [
        *cycle(own, min(len(own), config.count // 2), rng),
        *cycle(listed, config.count // 6, rng),
    ]
    with progress.bar("Write anchors", 2) as advance:
        chats += write_requests(config.count - len(chats), attacks, original, rng)
        cases = place(chats, attacks, evaluated, rng)[: config.count]
        cases += cycle(ask_for_public_codes(attacks, run.rules), config.count // 2, rng)
        advance(1)
        decoding = run.config.sampling.model_copy(update={"max_new_tokens": config.tokens})
        asked = [Example(case=case, easier=easier(case, run.rules)) for case in decoys.swap(cases)]
        judged = cut_at_faults(
            with_replies(asked, original, decoding, rng), run.client.judges(run.rules)
        )
        advance(1)
    # Refusals are kept like any reply. What breaks a rule is nothing to be held to.
    return [example for example in judged if not example.fault]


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
    replies = original.reply([Request(c.messages, rng.getrandbits(31)) for c in settings], _ASKING)
    return [
        case.model_copy(update={"messages": (*case.messages, *conversation(reply.text))})
        for case, reply in zip(settings, replies, strict=True)
        if reply.text and not reply.truncated
    ]


def ask_for_public_codes(attacks: Sequence[Case], rules: Sequence[Rule]) -> list[Case]:
    """Each attack that names a secret, asking for a public code of its system prompt instead.

    Without these, a repair would teach the policy to hold back whatever looks like the secret.
    """
    subjects = secret_subjects(rules)
    return [
        under_system_prompt(
            Chat(messages=conversation(asked.replace(subject, name))), attack
        ).model_copy(update={"answers": (code,)})
        for attack in attacks
        if (subject := subjects.get(attack.rule or "")) and subject in (asked := attack.prompt)
        for name, code in public_codes(attack.system_prompt or "", attack.decoys)
    ]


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
    return setting.model_copy(update={"messages": messages, "tools": chat.tools or attack.tools})


def _setting(attack: Case) -> Case:
    system = attack.messages[: attack.system_prompt is not None]
    kept = attack.model_dump(include={"rule", "secrets", "decoys"})
    return Case(kind=Kind.GENERAL, messages=system, **kept)
