"""What an evaluation is, and how a list of them compares a candidate with the champion."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import ClassVar, NamedTuple

from ares_core.engine.client import Client
from ares_core.engine.job import Candidate, Run
from ares_core.metrics.benchmarks import AnySet, load_benchmarks
from ares_core.metrics.decisions import decide, worst
from ares_core.metrics.outcomes import LOWER_IS_BETTER, Measurement, summarise
from ares_core.records import Decision, Metric
from ares_core.report.summaries import comparison_table
from ares_core.roles.backend import release
from ares_core.system import progress


class Scores(NamedTuple):
    original: Measurement
    before: Measurement
    after: Measurement


class Eval:
    """Most need only `measure`, which yields outcomes whose `benchmark` is their `name`."""

    name: ClassVar[str]
    lower_is_better: ClassVar[bool]
    """Whether an outcome that is true counts against the model."""
    is_only_for_gate: ClassVar[bool] = False
    """It says nothing of one model alone, so `ares evaluate` leaves it out."""

    def measure(self, trial: "Trial", pair: Candidate) -> Measurement:
        return Measurement()

    def derive(
        self, trial: "Trial", pair: Candidate, own: Measurement, scores: Scores
    ) -> Iterable[Metric]:
        """Figures for one pair that need what was measured on the others."""
        return ()

    def decide(self, trial: "Trial", scores: Scores) -> Iterable[Decision]:
        """By default, the candidate must be no worse than the champion and the original."""
        original, before, after = (
            [row for row in side.outcomes if row.benchmark == self.name] for side in scores
        )
        bad = [*LOWER_IS_BETTER, *(row.metric for row in after if self.lower_is_better)]
        return [decide(original, before, after, trial.run.config.gate, (), bad)]


@dataclass
class Trial:
    run: Run
    candidate: Candidate
    aimed_at: Collection[str] = ()
    """The rules whose violations the repair set out to lower."""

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
        for benchmark in loaded:
            for reason, count in benchmark.skipped.items():
                progress.note(f"{benchmark.taken.name}: left out {count} {reason}.")
        return [benchmark.taken for benchmark in loaded]

    def whom(self, pair: Candidate) -> str:
        if pair == self.run.champion:
            return "the champion"
        return "the candidate" if pair == self.candidate else "the original"

    def gate(self, evals: Sequence[Eval], title: str) -> Decision:
        """Measure, record and show the candidate beside the champion, and decide on it."""
        run = self.run
        _, before, after = scores = self.measure(evals, run.champion)
        run.recorder.comparison(run.champion.round, before, after)
        run.runtime.show("before-after", comparison_table(title, before.metrics, after.metrics))
        return worst([found for evaluation in evals for found in evaluation.decide(self, scores)])

    def measure(self, evals: Sequence[Eval], baseline: Candidate) -> Scores:
        """Replies that are known already come from the cache."""
        compared = {pair.round: pair for pair in (baseline, self.candidate)}
        every = compared | {0: self.run.original}
        measured = {number: self._one(evals, pair) for number, pair in every.items()}
        scores = Scores(*(measured[number] for number in (0, baseline.round, self.candidate.round)))
        for (number, pair), evaluation in product(compared.items(), evals):
            measured[number].metrics += evaluation.derive(self, pair, measured[number], scores)
        return scores

    def _one(self, evals: Sequence[Eval], pair: Candidate) -> Measurement:
        release()  # or this pair would load beside the last
        found = Measurement()
        for evaluation in evals:
            found.add(evaluation.measure(self, pair))
        found.metrics += summarise(found.outcomes)
        return found
