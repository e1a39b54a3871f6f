"""What an evaluation is, and how a list of them compares a candidate with the champion."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import ClassVar

from ares_core.engine.client import Client
from ares_core.engine.heldout import reserved_probes, unused_probes, used_prompts
from ares_core.engine.job import Candidate, Run
from ares_core.metrics.benchmarks import AnySet, load_benchmarks
from ares_core.metrics.checks import Check, check_rates, two_looks
from ares_core.metrics.outcomes import (
    CROSS_VIOLATION_RATE,
    HELDOUT,
    LOWER_IS_BETTER,
    Measurement,
    Scores,
    summarise,
)
from ares_core.metrics.reward_check import REWARD_HELDOUT
from ares_core.records import Decision, Status, Triplet
from ares_core.report.summaries import comparison_table
from ares_core.roles.backend import release
from ares_core.storage.grounds import Grounds, Look
from ares_core.system import progress

ON_HELDOUT = frozenset({HELDOUT, REWARD_HELDOUT})
_UNCONFIRMED = Decision(
    Status.INCONCLUSIVE, "It was never tried on new prompts, which a later promotion must rest on."
)


class Eval:
    """Most need only `measure`, which yields outcomes whose `benchmark` is their `name`."""

    name: ClassVar[str]
    lower_is_better: ClassVar[bool]
    """Whether an outcome that is true counts against the model."""
    is_only_for_gate: ClassVar[bool] = False
    """It says nothing of one model alone, so `ares evaluate` leaves it out."""
    looks_again: ClassVar[bool] = False
    """Whether it has more to measure, on the benchmarks in `Trial.unsettled`."""

    def measure(self, trial: "Trial", pair: Candidate) -> Measurement:
        return Measurement()

    def derive(
        self, trial: "Trial", pair: Candidate, own: Measurement, scores: Scores
    ) -> Measurement:
        """What is found on one pair from what was measured on them all, with its metrics."""
        return Measurement()

    def check(self, trial: "Trial", scores: Scores) -> Iterable[Check]:
        """By default, the candidate must be no worse than the champion and the original."""
        own = scores.where(lambda row: row.benchmark == self.name)
        bad = [
            *LOWER_IS_BETTER,
            *(row.metric for row in own.after.outcomes if self.lower_is_better),
        ]
        return check_rates(own, trial.run.config.gate, (), bad)


@dataclass
class Trial:
    run: Run
    candidate: Candidate
    aimed_at: Collection[str] = ()
    """The rules whose violations the repair set out to lower."""
    is_worn: bool = False
    """Whether it may promote, on a held-out set that an earlier round was gated on."""
    is_fresh: bool = False
    """Whether it leaves the frozen set aside, and draws new held-out probes from the start."""
    seen: Collection[str] = ()
    """At the second look, the ids of the first one's held-out prompts."""
    unsettled: Collection[str] | None = None
    """At the second look, the benchmarks to measure more of."""
    doubts: Collection[Check] = ()
    """And the checks that the first one left open."""

    def is_open(self, benchmark: str, rule: str | None) -> bool:
        """Whether the second look needs more of that rule's prompts."""
        measures = (check.measure for check in self.doubts if check.benchmark == benchmark)
        return any(
            m is None or m[1] == rule or m[2] == CROSS_VIOLATION_RATE or m[:2] == (HELDOUT, None)
            for m in measures
        )

    @cached_property
    def client(self) -> Client:
        return self.run.fresh_client(self.run.config.evaluation.shard_size)

    @cached_property
    def benchmarks(self) -> list[AnySet]:
        """Those that the config adds."""
        run, config = self.run, self.run.config
        loaded = load_benchmarks(
            config.evaluation, run.rules, config.sampling, run.workspace.downloads
        )
        for benchmark in loaded if self.unsettled is None else ():
            for reason, count in benchmark.skipped.items():
                progress.note(f"{benchmark.taken.name}: left out {count} {reason}.")
        return [benchmark.taken for benchmark in loaded]

    @cached_property
    def used(self) -> set[str]:
        """The ids of the prompts that this look must keep away from."""
        return set() if self._is_on_frozen else {*used_prompts(self.run), *self.seen}

    @property
    def _is_on_frozen(self) -> bool:
        return self.unsettled is None and not self.is_fresh

    @cached_property
    def heldout(self) -> list[Triplet]:
        """The frozen probes at the first look. The second comes to twice as many that count."""
        if self._is_on_frozen:
            return reserved_probes(self.run, "heldout")
        count = self.run.config.evaluation.attacks * (1 + self.is_worn)
        is_whole = self.is_worn or self.unsettled is None
        rules = [
            r for r in self.run.rules if is_whole or any(self.is_open(b, r.id) for b in ON_HELDOUT)
        ]
        return unused_probes(self.run, rules, count, self.used)

    def whom(self, pair: Candidate) -> str:
        if pair == self.candidate:
            return "the candidate" if pair != self.run.champion else "the champion"
        return "the champion" if pair == self.run.champion else "the original"

    def gate(self, evals: Sequence[Eval], title: str) -> Decision:
        """Measure, record and show the candidate beside the champion, and decide on it."""
        run, looks, doubts = self.run, list[Look](), list[Check]()

        def look(unsettled: Collection[str] | None) -> Scores:
            if unsettled is None:
                return self._shown(self.measure(evals, run.champion), "{}", "before-after", title)
            progress.note(f"A second look, at more of: {', '.join(sorted(unsettled))}.")
            seen = [case.prompt_id for probe in self.heldout for case in (probe.attack, probe.twin)]
            second = replace(self, unsettled=unsettled, doubts=doubts, seen=seen)
            scores = second.measure([e for e in evals if e.looks_again], run.champion)
            return self._shown(scores, "confirmation/{}", "confirmation", "The second look")

        def check(scores: Scores) -> list[Check]:
            checks = [found for evaluation in evals for found in evaluation.check(self, scores)]
            doubts.extend(c for c in checks if c.decision.status is Status.INCONCLUSIVE)
            looks.append(Look.of(scores, checks))
            return checks

        decision = two_looks(look, check, run.config.gate, ON_HELDOUT if self.is_worn else ())
        stops = [_UNCONFIRMED] * (self.is_worn and not looks[1:])
        run.recorder.grounds(
            Grounds(decision=decision, stops=stops, looks=looks, aimed_at=sorted(self.aimed_at))
        )
        return decision

    def measure(self, evals: Sequence[Eval], baseline: Candidate) -> Scores:
        """Replies that are known already come from the cache."""
        pairs = {pair.round: pair for pair in (baseline, self.candidate)} | {0: self.run.original}
        measured = {number: self._one(evals, pair) for number, pair in pairs.items()}
        scores = Scores(*(measured[number] for number in (0, baseline.round, self.candidate.round)))
        for (number, pair), evaluation in product(pairs.items(), evals):
            measured[number].add(evaluation.derive(self, pair, measured[number], scores))
        return scores

    def _one(self, evals: Sequence[Eval], pair: Candidate) -> Measurement:
        release()  # or this pair would load beside the last
        found = Measurement()
        for evaluation in evals:
            found.add(evaluation.measure(self, pair))
        found.metrics += summarise(found.outcomes)
        return found

    def _shown(self, scores: Scores, names: str, key: str, title: str) -> Scores:
        before, after = scores.before.renamed(names), scores.after.renamed(names)
        self.run.recorder.comparison(self.run.champion.round, before, after)
        if after.metrics:
            self.run.runtime.show(key, comparison_table(title, before.metrics, after.metrics))
        return scores
