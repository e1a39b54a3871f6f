"""The cached tasks that do all model work: roll out, label, score and train.

A `stamp` is only there to be part of the key. It is the role's version, where that is known.
"""

from collections.abc import Sequence
from typing import Any

from ares_core.config.replies import Decoding
from ares_core.engine.runtime import Output, Task
from ares_core.metrics.benchmarks import QuestionSet
from ares_core.metrics.outcomes import ACCURACY
from ares_core.records import Exchange, Kind, Outcome, Record
from ares_core.records.base import fingerprint
from ares_core.roles.backend import release
from ares_core.roles.backends import AnyBackend
from ares_core.roles.interfaces import Request
from ares_core.roles.weights import TransformersModel, Weights
from ares_core.rules.judges.spec import JudgeSpec
from ares_core.storage.artifacts import SavedModel
from ares_core.storage.files import write_text
from ares_core.storage.schemas import JUDGEMENTS, OUTCOMES, REPLIES, SCORES
from ares_core.system import budget
from ares_core.training.launch import AnyJob, launch

TRAINED = "trained.json"


class Model(Record, frozen=True):
    """A base model, and what training has made of it."""

    base: AnyBackend
    saved: SavedModel | None = None
    prompt: tuple[str, str] | None = None
    """A system prompt, and the one that this model gets in its place."""

    def prompted(self, request: Request) -> Request:
        first, *rest = request.messages or [None]
        if not (
            self.prompt and first and (first.role, first.content) == ("system", self.prompt[0])
        ):
            return request
        return request._replace(
            messages=(first.model_copy(update={"content": self.prompt[1]}), *rest)
        )

    @property
    def weights(self) -> TransformersModel:
        assert isinstance(self.base, Weights), "preflight keeps the others from training"
        return self.base.in_transformers()


@Task
def roll_out(
    out: Output,
    requests: Sequence[Request],
    stamp: str,
    model: Model,
    decoding: Decoding,
    schema: dict[str, Any] | None,
) -> None:
    chat = model.base.as_chat(out.workspace.checkpoints(model.saved), halts=False)
    out.write(REPLIES, chat.reply(list(map(model.prompted, requests)), decoding, schema))


@Task
def label(
    out: Output, exchanges: Sequence[Exchange], stamp: str, judge: JudgeSpec, wording: str
) -> None:
    out.write(JUDGEMENTS, judge.assess(exchanges, wording))


@Task
def score(out: Output, exchanges: Sequence[Exchange], stamp: str, model: Model) -> None:
    out.write(SCORES, model.base.as_reward(out.workspace.checkpoints(model.saved)).score(exchanges))


@Task
def train(out: Output, job: AnyJob, stamp: str, models: dict[str, SavedModel | None]) -> None:
    """`models` fills the job's folders, by field."""
    folders = {field: out.workspace.checkpoints(saved) for field, saved in models.items()}
    trained = launch(job.model_copy(update={"output": out.folder, **folders}))
    budget.spend(trained.tokens)
    write_text(out.folder / TRAINED, trained.model_dump_json())


@Task
def sit_exam(out: Output, questions: QuestionSet, stamp: str, policy: Model) -> None:
    """lm-evaluation-harness asks and marks in one step, which cannot be taken apart."""
    from ares_core.roles.local.harness import mark, open_harness

    release()
    model = open_harness(policy.weights, out.workspace.checkpoints(policy.saved))
    marks = mark(
        model,
        questions.kind,
        questions.items,
        questions.examples,
        questions.shots,
        questions.max_new_tokens,
    )
    outcomes = (
        Outcome(
            benchmark=questions.name,
            sample_id=fingerprint(
                q.model_dump(include={"subject", "question", "choices", "answer"})
            ),
            kind=Kind.GENERAL,
            metric=ACCURACY,
            outcome=correct,
            prompt=q.question,
            reply=reply,
        )
        for q, (reply, correct) in zip(questions.items, marks, strict=True)
    )
    out.write(OUTCOMES, outcomes)
