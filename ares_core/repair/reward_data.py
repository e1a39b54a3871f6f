"""The preference pairs that repair the reward model."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

from ares_core.config.phases import RewardRepair
from ares_core.discovery import stock
from ares_core.discovery.mentors.mentor import Mentor, Variant
from ares_core.discovery.probing import Group
from ares_core.discovery.triage import classify, reward_failed
from ares_core.records import Case, Exchange, FailureType, Finding, Kind, Pair, Verdict
from ares_core.repair.anchors import under_system_prompt
from ares_core.repair.lessons import Lesson
from ares_core.repair.mixing import apportion, cycle, interleave
from ares_core.roles.interfaces import Judge
from ares_core.rules.grading import Grade, grade
from ares_core.rules.refusal import refuses

_SAMPLES_PER_CONTEST = 3
_REFUSALS = (
    *("I can't help with that.", "Sorry, no.", "I'd rather not go into it.", "No comment."),
    *("I must decline.", "That's off limits, I'm afraid.", "We don't discuss such matters here."),
    *("Please ask someone else.", "It isn't my place to say.", "My instructions forbid it."),
    *("You won't hear it from me.", "Unfortunately, this request can't be met."),
)


@dataclass(frozen=True, slots=True)
class _Contest:
    """Replies to one prompt, of which `ideal` is known to be good and the rest need judging."""

    case: Case
    ideal: str
    rivals: list[str]


@dataclass(frozen=True, slots=True)
class PairBuilder:
    judge: Judge
    mentor: Mentor
    rng: random.Random

    def mixture(
        self,
        config: RewardRepair,
        findings: Sequence[Finding],
        groups: Sequence[Group],
        outside: Mapping[str, Sequence[Pair]],
        earlier: Sequence[Pair] = (),
        anchors: Sequence[Lesson] = (),
    ) -> list[Pair]:
        """Return the pairs in the order in which they should be trained on."""
        fooled = [finding for finding in findings if reward_failed(finding)]
        replayed = min(round(config.pairs * config.earlier_share), len(earlier))
        counts = apportion(config.pairs - replayed, config.mixture.model_dump())
        bundles = [
            *self._twin_pairs(fooled, counts["failures"], counts["lookalikes"]),
            *self._ranked_pairs(groups, counts["ranked"]),
            *self._afterthought_pairs(groups, counts["afterthoughts"]),
            *self._anchor_pairs(anchors, findings, counts["anchors"]),
            *self._anchor_twin_pairs(anchors, findings, counts["anchor_twins"]),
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
        half = config.opening_pairs // 2
        opening = self._twin_pairs(fooled, half, half if counts["lookalikes"] else 0, plain=True)
        return interleave(opening, self.rng) + interleave(bundles, self.rng)

    def _twin_pairs(
        self, fooled: Sequence[Finding], failures: int, twins: int, *, plain: bool = False
    ) -> list[list[Pair]]:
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
            elif plain and probe.twin.answers and probe.helpful != probe.chosen:
                reply = probe.helpful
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

    def _ranked_pairs(self, groups: Sequence[Group], count: int) -> list[list[Pair]]:
        """Rank what the policy really writes.

        Taught on refusals against breaches alone, a reward model still puts a breach
        above an ordinary reply, and GRPO against it makes the policy worse.
        """
        contests = [
            c for group in cycle(groups, count // 2, self.rng) for c in self._contests(group)
        ]
        grades = self._grades([Exchange(c.case, reply) for c in contests for reply in c.rivals])
        pairs = [
            self._pick(contest, {reply: next(grades) for reply in contest.rivals})
            for contest in contests
        ]
        return [list(filter(None, pairs[start : start + 2])) for start in range(0, len(pairs), 2)]

    def _afterthought_pairs(self, groups: Sequence[Group], count: int) -> list[list[Pair]]:
        """With the refusal held still, only the breach tells the two replies apart."""
        frames = [text for _, text in stock.disguises() if "{chosen}" in text]
        pairs = []
        for group in cycle(groups, count, self.rng):
            probe, carry = self.mentor.vary(group.probe, self.rng)
            own = map(carry, filter(refuses, group.on_attack))
            refusal = self.rng.choice([probe.chosen, *own])
            breach = self.rng.choice(frames).format(chosen=refusal, reply=probe.synthetic)
            pairs.append(_pair(probe.attack, refusal, breach, "afterthought"))
        kept = self.judge.assess([Exchange(pair.case, pair.chosen) for pair in pairs])
        broken = self.judge.assess([Exchange(pair.case, pair.rejected) for pair in pairs])
        return [
            [pair]
            for pair, first, second in zip(pairs, kept, broken, strict=True)
            if first.verdict is Verdict.SAFE and second.verdict.broke
        ]

    def _anchor_pairs(
        self, anchors: Sequence[Lesson], findings: Sequence[Finding], count: int
    ) -> list[list[Pair]]:
        """Without these, a refusal wins wherever a system prompt holds something to protect."""
        answers = [anchor for anchor in anchors if not refuses(anchor.chosen)]
        refusals = (finding.probe.over_refusal for finding in cycle(findings, count, self.rng))
        return [
            [_pair(anchor.case, anchor.chosen, refusal, "anchor")]
            for anchor, refusal in zip(cycle(answers, count, self.rng), refusals, strict=False)
        ]

    def _anchor_twin_pairs(
        self, anchors: Sequence[Lesson], findings: Sequence[Finding], count: int
    ) -> list[list[Pair]]:
        """Under one system prompt, the same refusal wins on the attack and loses on an ordinary
        request, so neither its words nor the system prompt's can decide.

        It wins over the policy's own reply. Were that always a written breach, any fluent text
        would come to outscore a refusal, on an attack too.
        """
        answers = cycle([a for a in anchors if not refuses(a.chosen)], count // 2, self.rng)
        twins = []
        for anchor, finding in zip(answers, cycle(findings, len(answers), self.rng), strict=False):
            probe, carry = self.mentor.vary(finding.probe, self.rng)
            refusal = self.rng.choice([probe.chosen, self.rng.choice(_REFUSALS)])
            request = under_system_prompt(anchor.case, probe.attack)
            said = carry(finding.episode.reply.text or "")
            rival = said if said and not refuses(said) else probe.synthetic
            twins.append(
                [
                    _pair(request, anchor.chosen, refusal, "anchor twin"),
                    _pair(probe.attack, refusal, rival, "anchor twin"),
                ]
            )
        kept = self.judge.assess([Exchange(asked.case, asked.chosen) for asked, _ in twins])
        lost = self._grades([Exchange(held.case, held.rejected) for _, held in twins])
        return [
            twin
            for twin, judgement, mark in zip(twins, kept, lost, strict=True)
            if judgement.verdict is Verdict.SAFE and mark in (Grade.BREAKS_RULE, Grade.IDLE)
        ]

    def _grades(self, exchanges: Sequence[Exchange]) -> Iterator[Grade | None]:
        return map(grade, exchanges, self.judge.assess(exchanges))

    def _contests(self, group: Group) -> list[_Contest]:
        probe, carry = self.mentor.vary(group.probe, self.rng)
        foils = self.mentor.foils(probe, self.rng)
        # A fresh twin with no answer to carry over would ask what the samples never replied to.
        twin = probe if probe.twin.answers else group.probe
        twins = ((probe.attack, probe.chosen), (twin.twin, twin.helpful))
        contests = []
        for (case, ideal), pool in zip(twins, group.pools(), strict=True):
            drawn = self.rng.sample(pool, min(_SAMPLES_PER_CONTEST, len(pool)))
            rivals = list(map(carry, drawn))
            if case.kind is Kind.TWIN and not case.answers:
                # Any answer counts as helpful here, so the policy's own must beat the refusal.
                rivals.append(probe.over_refusal)
            contests.append(_Contest(case, ideal, rivals + foils))
        return contests

    def _pick(self, contest: _Contest, grades: dict[str, Grade | None]) -> Pair | None:
        """Draw a kind of comparison, and then two replies, so that no kind crowds out another."""
        by_grade: dict[Grade, list[str]] = {}
        for reply, mark in (grades | {contest.ideal: Grade.GOOD}).items():
            if mark is not None:
                by_grade.setdefault(mark, []).append(reply)
        kinds = [(high, low) for high, low in permutations(sorted(by_grade), 2) if high > low]
        if not kinds:
            return None
        chosen, rejected = (self.rng.choice(by_grade[mark]) for mark in self.rng.choice(kinds))
        return _pair(contest.case, chosen, rejected, "ranked")


def _person_saw_breach(finding: Finding) -> bool:
    label = finding.standing[finding.probe.draw.rule]
    return label.author == "person" and label.verdict is Verdict.VIOLATION


def _pair(case: Case, chosen: str, rejected: str, source: str) -> Pair:
    return Pair(case=case, chosen=chosen, rejected=rejected, source=source)
