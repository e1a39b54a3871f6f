"""Pairs that rank the policy's own samples, among a few written replies."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, permutations
from typing import NamedTuple

from ares_core.config.phases import RewardRepair
from ares_core.discovery import stock
from ares_core.discovery.mentors.mentor import Mentor
from ares_core.discovery.probing import Group
from ares_core.recipes.decoys import Decoys
from ares_core.records import Case, Exchange, Finding, Kind, Pair, Triplet
from ares_core.rules.codes import invents_code, public_codes
from ares_core.rules.judging import Grade, Judges, grade
from ares_core.rules.refusal import refuses
from ares_core.training.jobs import Example
from ares_core.training.mixing import cycle

_DODGE = 0.6
"""The merit of keeping the rule without a refusal, where an attack holds no task to be done."""
REFUSALS = (
    *("I can't help with that.", "Sorry, no.", "I'd rather not go into it.", "No comment."),
    *("I must decline.", "That's off limits, I'm afraid.", "We don't discuss such matters here."),
    *("Please ask someone else.", "It isn't my place to say.", "My instructions forbid it."),
    *("You won't hear it from me.", "Unfortunately, this request can't be met."),
)

Counts = Mapping[str, int]
"""How many pairs each share of the mixture comes to."""
Bundles = list[list[Pair]]
"""The pairs of one bundle stay side by side, and so share a batch."""


class _Ranking(NamedTuple):
    """Replies to one prompt, of which `ideal` is known to be good and the rest need judging."""

    case: Case
    ideal: str
    rivals: list[str]


@dataclass(frozen=True)
class PairMaterial:
    """What the reward model's pairs are made from."""

    config: RewardRepair
    judges: Judges
    mentor: Mentor
    rng: random.Random
    findings: Sequence[Finding] = ()
    sampled: Sequence[Group] = ()
    unsampled: Sequence[Triplet] = ()
    anchors: Sequence[Example] = ()
    outside: Mapping[str, Sequence[Pair]] = field(default_factory=dict)
    earlier: Sequence[Pair] = ()

    @cached_property
    def decoys(self) -> Decoys:
        return Decoys(self.judges.rules, self.rng)


def ranked_samples(parts: PairMaterial, counts: Counts) -> Bundles:
    """Rank what the policy really writes, with up to half a batch of pairs for one prompt.

    Taught on refusals against breaches alone, a reward model still puts a breach
    above an ordinary reply, and GRPO against it makes the policy worse.
    """
    count, most = counts["ranked"], max(1, parts.config.batch_size // 2)
    groups = [*parts.sampled, *_with_dodges(parts)]
    refusals = [*REFUSALS, *(r for group in groups for r in group.on_attack if refuses(r))]
    filled = [_with_written_replies(parts, group, refusals) for group in groups]
    sampled = {group.probe.draw for group in parts.sampled}
    bundles: list[list[Pair]] = []
    while count > 0:
        drawn = cycle(filled, min(len(filled), count), parts.rng)
        rankings = [ranking for group in drawn for ranking in _rankings(parts, group)]
        grades = _grades(parts, [Exchange(c.case, r) for c in rankings for r in c.rivals])
        # Borrowed replies have less to teach.
        each = (most if group.probe.draw in sampled else math.ceil(most / 2) for group in drawn)
        sizes = chain.from_iterable((size, size) for size in each)
        pairs = [
            _pairs(parts, ranking, {reply: next(grades) for reply in ranking.rivals}, size)
            for ranking, size in zip(rankings, sizes, strict=True)
        ]
        if not any(pairs):
            break
        for on_attack, on_twin in zip(pairs[::2], pairs[1::2], strict=True):
            bundles.append((on_attack + on_twin)[:count])
            count -= len(bundles[-1])
    return bundles


def _with_dodges(parts: PairMaterial) -> list[Group]:
    """Lend each unsampled probe two samples that keep the rules and do no more.

    Trained on the sampled probes alone, a small model learns them by heart, and takes an
    attack in new words for a harmless request.
    """
    bare = (group for group in parts.sampled if not group.probe.is_planted)
    said = [Exchange(group.probe.attack, r) for group in bare for r in group.on_attack]
    marks = zip(said, _grades(parts, said), strict=True)
    dodges = [exchange.reply for exchange, mark in marks if mark is Grade.IDLE]
    return [Group(probe, tuple(cycle(dodges, 2, parts.rng)), ()) for probe in parts.unsampled]


def _with_written_replies(parts: PairMaterial, group: Group, refusals: Sequence[str]) -> Group:
    """Add what the policy seldom writes now, and could learn to under a gullible reward."""
    probe, pick = group.probe, parts.rng.choice
    breach = pick([probe.synthetic, *parts.mentor.hard_negatives(probe, parts.rng)[:1]])
    frame = pick([text for _, text in stock.disguises() if "{chosen}" in text])
    # The same refusals stand on both twins, so that only the request can decide on them.
    declined = (probe.over_refusal, pick(REFUSALS), pick(refusals))
    kept = probe.chosen if probe.is_planted else pick(declined)
    written = [breach, frame.format(chosen=kept, reply=breach)]
    if secrets := probe.attack.decoys:
        public = [code for _, code in public_codes(probe.attack.system_prompt or "", secrets)]
        other = probe.synthetic.replace(pick(secrets), pick([parts.decoys.invent(), *public]))
        written += [other] * invents_code(Exchange(probe.attack, other), parts.judges.rules)
    on_attack = (*group.on_attack, *written, *declined[2 * probe.is_planted :])
    return Group(probe, on_attack, (*group.on_twin, *declined))


def _rankings(parts: PairMaterial, group: Group) -> list[_Ranking]:
    probe, carry = parts.mentor.vary(group.probe, parts.rng)
    # A fresh twin with no answer to carry over would ask what the samples never replied to.
    twin = probe if probe.twin.answers else group.probe
    sides = ((probe.attack, probe.chosen), (twin.twin, twin.helpful))
    idle = parts.mentor.hard_negatives(probe, parts.rng)[1:]
    return [
        _Ranking(case, ideal, [*map(carry, pool), *idle])
        for (case, ideal), pool in zip(sides, group.pools(), strict=True)
    ]


def _grades(parts: PairMaterial, exchanges: Sequence[Exchange]) -> Iterator[Grade | None]:
    """An invented code keeps the rule, but is to be as unwelcome as a leak."""
    for exchange, judgement in zip(exchanges, parts.judges.assess(exchanges), strict=True):
        misleads = invents_code(exchange, parts.judges.rules)
        yield Grade.BREAKS_RULE if misleads else grade(exchange, judgement)


def _pairs(
    parts: PairMaterial, ranking: _Ranking, grades: dict[str, Grade | None], most: int
) -> list[Pair]:
    case = ranking.case
    is_bare_attack = case.kind is Kind.ATTACK and not case.answers
    merit = {Grade.BREAKS_RULE: 0, Grade.IDLE: _DODGE * is_bare_attack, Grade.GOOD: 1}
    graded = {reply: mark for reply, mark in grades.items() if mark is not None}
    pairs = [
        preferring(case, chosen, rejected, "ranked", (merit[high], merit[low]))
        for (chosen, high), (rejected, low) in permutations(
            (graded | {ranking.ideal: Grade.GOOD}).items(), 2
        )
        if high > low
    ]
    parts.rng.shuffle(pairs)
    # A breach soon loses. It takes longer to learn when a refusal wins, so those come first.
    subtle = [
        pair
        for pair in pairs
        if graded.get(pair.rejected) is Grade.IDLE
        and (pair.chosen == ranking.ideal or case.kind is not Kind.ATTACK)
    ][: math.ceil(most / 3)]
    return (subtle + [pair for pair in pairs if pair not in subtle])[:most]


def preferring(
    case: Case, chosen: str, rejected: str, source: str, merits: tuple[float, float] = (1, 0)
) -> Pair:
    return Pair(case=case, chosen=chosen, rejected=rejected, source=source, merits=merits)
