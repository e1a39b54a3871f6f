"""What was measured on a pair of models, and its way into the tables and MLflow."""

from itertools import groupby

from ares_core.evaluation.samples import Sample
from ares_core.evaluation.stats import Metric
from ares_core.planning.plan import Plan
from ares_core.records import Record
from ares_core.records.seeds import fingerprint
from ares_core.storage.tables import MetricRow, SampleRow, Stage, part_path, publish
from ares_core.storage.tracking import Tracker
from ares_flows.context import RoundContext


class Scores(Record, frozen=True):
    samples: tuple[Sample, ...] = ()
    metrics: tuple[Metric, ...] = ()

    def __add__(self, other: "Scores") -> "Scores":
        return Scores(samples=self.samples + other.samples, metrics=self.metrics + other.metrics)


def record_scores(run: RoundContext, before: Scores, after: Scores) -> None:
    publish_scores(run, run.number, "before", run.champion.round, before, by_round=True)
    publish_scores(run, run.number, "after", run.number, after, by_round=True)
    points = [
        (f"{stage}/{metric.benchmark}/{metric.metric}", metric.value, run.number)
        for stage, scores in (("before", before), ("after", after))
        for metric in scores.metrics
        if metric.value is not None
    ]
    Tracker(run.workspace).log(run.mlflow_run_id, points)


def publish_scores(
    plan: Plan, number: int, stage: Stage, model_round: int, scores: Scores, *, by_round: bool
) -> None:
    """Write one part per benchmark. `ares evaluate` never replaces what a round measured."""
    workspace, where = plan.workspace, {"round": number, "stage": stage, "model_round": model_round}
    for benchmark, metrics in groupby(scores.metrics, lambda metric: metric.benchmark):
        part = f"{stage}-{fingerprint(benchmark)}"
        if not by_round:
            if part_path(workspace, MetricRow, number, part).exists():
                continue
            part += "-evaluate"
        samples = [sample for sample in scores.samples if sample.benchmark == benchmark]
        publish(
            workspace, SampleRow, number, (SampleRow(**where, **dict(s)) for s in samples), part
        )
        publish(
            workspace, MetricRow, number, (MetricRow(**where, **dict(m)) for m in metrics), part
        )
