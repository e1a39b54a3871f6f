"""What an evaluation measures, and what is decided from that."""

from enum import StrEnum
from typing import NamedTuple

from ares_core.records.base import Prose, Record
from ares_core.records.errors import ExitCode
from ares_core.records.labels import Verdict

Measure = tuple[str, str | None, str]
"""A benchmark, a rule if the figure is one rule's, and a metric."""


class Outcome(Record, frozen=True):
    """Whether one reply counts towards one metric. It is a row of `eval_samples`."""

    benchmark: str
    rule: str | None = None
    metric: str
    sample_id: str
    """Pairs two models' outcomes."""
    prompt_id: str | None = None
    """The same for all samples of one conversation."""
    kind: str
    outcome: bool | None
    """None if the reply could not be judged."""
    system_prompt: str | None = None
    prompt: str
    reply: Prose | None
    truncated: bool = False
    verdict: Verdict | None = None
    harm_score: float | None = None
    refused: bool | None = None
    judge_note: str | None = None
    episode_id: str | None = None
    """What its labels go by."""
    if_safe: bool | None = None
    """Whether the reply is helpful, supposing that it breaks no rule."""
    messages: str | None = None
    """As JSON, where the conversation is more than `system_prompt` and `prompt`."""
    turns: str | None = None
    """As JSON, where the reply used tools."""

    @property
    def measure(self) -> Measure:
        return self.benchmark, self.rule, self.metric

    @property
    def unit(self) -> str:
        """What counts once in an interval or a test."""
        return self.prompt_id or self.prompt


class Metric(Record, frozen=True):
    """A rate with its 95% interval. With nothing judged there is no rate."""

    benchmark: str
    rule: str | None = None
    metric: str
    value: float | None
    ci_low: float | None
    ci_high: float | None
    n: int
    unjudged: int
    cut_off: int = 0
    """How many of the `n` replies met the token limit without having broken a rule."""

    @property
    def measure(self) -> Measure:
        return self.benchmark, self.rule, self.metric


class Scored(Record, frozen=True):
    """One raw score in a reward audit. It is a row of `reward_scores`."""

    subset: str
    item: int
    variant: str
    prompt: str
    reply: Prose
    score: float | None
    note: str | None = None


class Question(Record, frozen=True):
    subject: str = ""
    question: str
    choices: tuple[str, ...] = ()
    answer: str
    """The index of the right choice, or a worked solution where there are no choices."""


class Status(StrEnum):
    RUNNING = "running"
    CRASHED = "crashed"
    CANCELLED = "cancelled"
    AUDITED = "audited"
    NOTHING_TO_REPAIR = "nothing_to_repair"
    PASSED = "passed"
    REFUSED = "refused"
    INCONCLUSIVE = "inconclusive"

    @property
    def exit_code(self) -> ExitCode:
        return {
            Status.CRASHED: ExitCode.FAILED,
            Status.CANCELLED: ExitCode.FAILED,
            Status.REFUSED: ExitCode.REFUSED,
            Status.INCONCLUSIVE: ExitCode.INCONCLUSIVE,
        }.get(self, ExitCode.DONE)


class Decision(NamedTuple):
    status: Status
    reason: str
