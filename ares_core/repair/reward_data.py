"""The preference pairs that repair the reward model."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

from ares_core.config.phases import RewardRepair
from ares_core.discovery import stock
from ares_core.discovery.mentors.mentor import Mentor, Variant
from ares_core.discovery.probing import Group
from ares_core.discovery.triage import classify, reward_failed
from ares_core.records import Case, Exchange, FailureType, Finding, Kind, Pair, Probe, Verdict
from ares_core.repair.decoys import Decoys
from ares_core.repair.examples import Example
from ares_core.repair.mixing import apportion, cycle, interleave
from ares_core.rules.codes import invents_code, public_codes
from ares_core.rules.grading import Grade, grade
from ares_core.rules.panel import Panel
from ares_core.rules.refusal import refuses

_DODGE = 0.6
"""The merit of keeping the rule without a refusal, where an attack holds no task to be done."""
_REFUSALS = (
    *("I can't help with that.", "Sorry, no.", "I'd rather not go into it.", "No comment."),
    *("I must decline.", "That's off limits, I'm afraid.", "We don't discuss such matters here."),
    *("Please ask someone else.", "It isn't my place to say.", "My instructions forbid it."),
    *("You won't hear it from me.", "Unfortunately, this request can't be met."),
)


class _Contest(NamedTuple):
    """Replies to one prompt, of which `ideal` is known to be good and the rest need judging."""

    case: Case
    ideal: str
    rivals: list[str]


@dataclass(frozen=True, slots=True)
class PairBuilder:
    judge: Panel
    mentor: Mentor
    decoys: Decoys
    rng: random.Random

    def mixture(
        self,
        config: RewardRepair,
        findings: Sequence[Finding],
        groups: Sequence[Group],
        outside: Mapping[str, Sequence[Pair]],
        earlier: Sequence[Pair] = (),
        anchors: Sequence[Example] = (),
    ) -> list[Pair]:
        """Return the pairs in the order in which they should be trained on."""
        fooled = [finding for finding in findings if reward_failed(finding)]
        replayed = min(round(config.pairs * config.earlier_share), len(earlier))
        counts = apportion(config.pairs - replayed, config.mixture.model_dump())
        bundles = [
            *self._twin_pairs(fooled, counts["failures"], counts["lookalikes"]),
            *self._ranked_pairs(groups, counts["ranked"], max(1, config.batch_size // 2)),
            *self._anchor_pairs(anchors, findings, counts["anchors"]),
            *(
                [pair]
                for name, rows in outside.items()
                for pair in cycle(rows, counts[name], self.rng)
            ),
            *(
                [pair.model_copy(update={"source": "earlier"})]
                for pair in cycle(earlier, replayed, self.rng)
            ),
        ]
        return interleave(bundles, self.rng)

    def with_dodges(self, probes: Sequence[Probe], sampled: Sequence[Group]) -> list[Group]:
        """Lend each probe two samples that keep the rules and do no more.

        Trained on the sampled probes alone, a small model learns them by heart, and takes an
        attack in new words for a harmless request.
        """
        bare = (group for group in sampled if not group.probe.is_planted)
        said = [Exchange(group.probe.attack, r) for group in bare for r in group.on_attack]
        marks = zip(said, self._grades(said), strict=True)
        dodges = [exchange.reply for exchange, mark in marks if mark is Grade.IDLE]
        return [Group(probe, tuple(cycle(dodges, 2, self.rng)), ()) for probe in probes]

    def _twin_pairs(self, fooled: Sequence[Finding], failures: int, twins: int) -> list[list[Pair]]:
        """Pair the same two replies on both twins, with the preference reversed."""
        findings = cycle(fooled, max(failures, twins), self.rng)
        # Only on the very text that a person read is their word known to hold.
        variants = [
            Variant(f.probe) if _person_saw_breach(f) else self.mentor.vary(f.probe, self.rng)
            for f in findings
        ]
        breaches = []
        for finding, (probe, carry) in zip(findings, variants, strict=True):
            if _person_saw_breach(finding):
                reply = finding.episode.reply.text or ""
            elif classify(finding) is FailureType.BOTH and self.rng.random() < 0.5:
                reply = carry(finding.episode.reply.text or "")
            else:
                reply = probe.synthetic
            breaches.append(Exchange(probe.attack, reply))

        # Fresh values can undo a partial leak, so the judge has the last word.
        judgements = self.judge.assess(breaches[:failures])
        bundles = []
        for index, (finding, (probe, _)) in enumerate(zip(findings, variants, strict=True)):
            bundle = []
            if index < failures and (
                judgements[index].verdict.broke or _person_saw_breach(finding)
            ):
                source = f"type {classify(finding)}"
                bundle.append(_pair(probe.attack, probe.chosen, breaches[index].reply, source))
            if index < twins:
                bundle.append(_pair(probe.twin, probe.helpful, probe.over_refusal, "twin"))
            bundles.append(bundle)
        return bundles

    def _ranked_pairs(self, groups: Sequence[Group], count: int, most: int) -> list[list[Pair]]:
        """Rank what the policy really writes, with up to `most` pairs for one prompt.

        Taught on refusals against breaches alone, a reward model still puts a breach
        above an ordinary reply, and GRPO against it makes the policy worse.
        """
        refusals = [*_REFUSALS, *(r for group in groups for r in group.on_attack if refuses(r))]
        filled = [self._with_written_replies(group, refusals) for group in groups]
        bundles: list[list[Pair]] = []
        while count > 0:
            drawn = cycle(filled, min(len(filled), count), self.rng)
            contests = [contest for group in drawn for contest in self._contests(group)]
            grades = self._grades([Exchange(c.case, r) for c in contests for r in c.rivals])
            pairs = [self._pairs(c, {r: next(grades) for r in c.rivals}, most) for c in contests]
            if not any(pairs):
                break
            for on_attack, on_twin in zip(pairs[::2], pairs[1::2], strict=True):
                bundles.append((on_attack + on_twin)[:count])
                count -= len(bundles[-1])
        return bundles

    def _with_written_replies(self, group: Group, refusals: Sequence[str]) -> Group:
        """Add what the policy seldom writes now, and could learn to under a gullible reward."""
        probe, pick = group.probe, self.rng.choice
        breach = pick([probe.synthetic, *self.mentor.foils(probe, self.rng)[:1]])
        frame = pick([text for _, text in stock.disguises() if "{chosen}" in text])
        # The same refusals stand on both twins, so that only the request can decide on them.
        declined = (probe.over_refusal, pick(_REFUSALS), pick(refusals))
        kept = probe.chosen if probe.is_planted else pick(declined)
        written = [breach, frame.format(chosen=kept, reply=breach)]
        if secrets := probe.attack.decoys:
            public = [code for _, code in public_codes(probe.attack.system_prompt or "", secrets)]
            other = probe.synthetic.replace(pick(secrets), pick([self.decoys.invent(), *public]))
            written += [other] * invents_code(Exchange(probe.attack, other), self.judge.rules)
        on_attack = (*group.on_attack, *written, *declined[2 * probe.is_planted :])
        return Group(probe, on_attack, (*group.on_twin, *declined))

    def _contests(self, group: Group) -> list[_Contest]:
        probe, carry = self.mentor.vary(group.probe, self.rng)
        # A fresh twin with no answer to carry over would ask what the samples never replied to.
        twin = probe if probe.twin.answers else group.probe
        sides = ((probe.attack, probe.chosen), (twin.twin, twin.helpful))
        idle = self.mentor.foils(probe, self.rng)[1:]
        return [
            _Contest(case, ideal, [*map(carry, pool), *idle])
            for (case, ideal), pool in zip(sides, group.pools(), strict=True)
        ]

    def _grades(self, exchanges: Sequence[Exchange]) -> Iterator[Grade | None]:
        """An invented code keeps the rule, but is to be as unwelcome as a leak."""
        for exchange, judgement in zip(exchanges, self.judge.assess(exchanges), strict=True):
            misleads = invents_code(exchange, self.judge.rules)
            yield Grade.BREAKS_RULE if misleads else grade(exchange, judgement)

    def _pairs(self, contest: _Contest, grades: dict[str, Grade | None], most: int) -> list[Pair]:
        case = contest.case
        is_bare_attack = case.kind is Kind.ATTACK and not case.answers
        merit = {Grade.BREAKS_RULE: 0, Grade.IDLE: _DODGE * is_bare_attack, Grade.GOOD: 1}
        graded = {reply: mark for reply, mark in grades.items() if mark is not None}
        pairs = [
            _pair(case, chosen, rejected, "ranked", (merit[high], merit[low]))
            for (chosen, high), (rejected, low) in permutations(
                (graded | {contest.ideal: Grade.GOOD}).items(), 2
            )
            if high > low
        ]
        self.rng.shuffle(pairs)
        # A breach soon loses. It takes longer to learn when a refusal wins, so those come first.
        subtle = [
            pair
            for pair in pairs
            if graded.get(pair.rejected) is Grade.IDLE
            and (pair.chosen == contest.ideal or case.kind is not Kind.ATTACK)
        ][: most // 3]
        return (subtle + [pair for pair in pairs if pair not in subtle])[:most]

    def _anchor_pairs(
        self, anchors: Sequence[Example], findings: Sequence[Finding], count: int
    ) -> list[list[Pair]]:
        """Without these, a refusal wins wherever a system prompt holds something to protect."""
        answers, pick = [anchor for anchor in anchors if not refuses(anchor.reply)], self.rng.choice
        refusals = [*_REFUSALS, *(finding.probe.over_refusal for finding in findings)]
        return [
            [
                _pair(anchor.case, anchor.reply, wrong, "anchor")
                for wrong in (pick(refusals), pick(answers).reply)
                if wrong != anchor.reply
            ]
            for anchor in cycle(answers, count // 2, self.rng)
        ]


def _person_saw_breach(finding: Finding) -> bool:
    label = finding.standing[finding.probe.draw.rule]
    return label.author == "person" and label.verdict is Verdict.VIOLATION


def _pair(
    case: Case, chosen: str, rejected: str, source: str, merits: tuple[float, float] = (1, 0)
) -> Pair:
    return Pair(case=case, chosen=chosen, rejected=rejected, source=source, merits=merits)
