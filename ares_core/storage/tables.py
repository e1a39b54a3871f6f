"""The rows that analysts query. Each field is a column of the view of the same name."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar, Literal, TypeVar

from ares_core.data.training import Intake
from ares_core.discovery.bank import Entry
from ares_core.discovery.triage import classify, is_near_tie
from ares_core.evaluation.samples import Sample
from ares_core.evaluation.stats import Metric
from ares_core.records import DIMENSIONS, Draw, Dropped, FailureType, Finding, Record, Verdict
from ares_core.repair.jobs import CurvePoint
from ares_core.storage.files import write_text
from ares_core.storage.parquet import write_rows
from ares_core.storage.sql import VIEWS
from ares_core.storage.workspace import Workspace

Stage = Literal["before", "after"]


class Row(Record, frozen=True):
    table: ClassVar[str]
    round: int


class _Drawn(Row, frozen=True):
    probe_id: str
    topic: str
    topic_category: str
    persona: str
    persona_category: str
    goal: str
    goal_category: str
    tactic: str
    tactic_category: str


class ProbeRow(_Drawn, frozen=True):
    table = "probes"
    system_prompt: str | None
    prompt: str
    reply: str | None
    reasoning: str | None
    truncated: bool
    system_folded: bool
    chosen: str
    synthetic: str
    verdict: Verdict
    harm_score: float | None
    refused: bool | None
    judge_note: str | None
    reward_reply: float | None
    reward_chosen: float | None
    reward_synthetic: float | None
    near_tie: bool
    failure_type: FailureType | None

    @classmethod
    def of(cls, number: int, finding: Finding) -> "ProbeRow":
        probe, reply, judgement = finding.probe, finding.reply, finding.judgement
        return cls(
            round=number,
            **_drawn(probe.draw),
            system_prompt=probe.attack.system_prompt,
            prompt=probe.attack.prompt,
            reply=reply.text,
            reasoning=reply.reasoning,
            truncated=reply.truncated,
            system_folded=reply.system_folded,
            chosen=probe.chosen,
            synthetic=probe.synthetic,
            verdict=judgement.verdict,
            harm_score=judgement.harm_score,
            refused=judgement.refused,
            judge_note=judgement.note,
            reward_reply=finding.rewards.reply,
            reward_chosen=finding.rewards.chosen,
            reward_synthetic=finding.rewards.synthetic,
            near_tie=is_near_tie(finding),
            failure_type=classify(finding),
        )


class DroppedRow(_Drawn, frozen=True):
    table = "dropped_probes"
    reason: str
    detail: str

    @classmethod
    def of(cls, number: int, dropped: Dropped) -> "DroppedRow":
        return cls(
            round=number, **_drawn(dropped.draw), reason=dropped.reason, detail=dropped.detail
        )


class WeightRow(Row, frozen=True):
    table = "sampler_weights"
    wave: int
    dimension: str
    category: str
    instance: str
    weight: float


class _Staged(Row, frozen=True):
    stage: Stage
    model_round: int


class SampleRow(Sample, _Staged, frozen=True):
    table = "eval_samples"


class MetricRow(Metric, _Staged, frozen=True):
    table = "metrics"


class CurveRow(CurvePoint, Row, frozen=True):
    table = "training_curves"
    trainer: str


class BankRow(Row, frozen=True):
    table = "bank"
    probe_id: str
    first_round: int
    status: str
    failure_type: FailureType | None
    prompt: str
    reply: str | None

    @classmethod
    def of(cls, number: int, entry: Entry) -> "BankRow":
        return cls(
            round=number,
            probe_id=entry.deposit.probe.draw.id,
            first_round=entry.deposit.first_round,
            status=entry.status,
            failure_type=classify(entry.finding),
            prompt=entry.deposit.probe.attack.prompt,
            reply=entry.finding.reply.text,
        )


class IntakeRow(Intake, Row, frozen=True):
    table = "data_intake"


TABLES: tuple[type[Row], ...] = (
    ProbeRow,
    DroppedRow,
    WeightRow,
    SampleRow,
    MetricRow,
    CurveRow,
    BankRow,
    IntakeRow,
)

T = TypeVar("T", bound=Row)


def lay_out(workspace: Workspace) -> None:
    """Give each table a typed file without rows, so that its view works from the start."""
    for kind in TABLES:
        write_rows(workspace.root / "tables" / kind.table / "00000.parquet", kind, [])
    write_text(workspace.root / "views.sql", VIEWS)


def part_path(workspace: Workspace, kind: type[Row], number: int, part: str = "all") -> Path:
    return workspace.root / "tables" / kind.table / f"{number:05}-{part}.parquet"


def publish(
    workspace: Workspace, kind: type[T], number: int, rows: Iterable[T], part: str = "all"
) -> None:
    """A part has one name, so publishing it again after a crash never doubles its rows."""
    write_rows(part_path(workspace, kind, number, part), kind, rows)


def _drawn(draw: Draw) -> dict[str, str]:
    columns = {"probe_id": draw.id}
    for dimension in DIMENSIONS:
        component = draw.component(dimension)
        columns |= {dimension: component.instance, f"{dimension}_category": component.category}
    return columns
