"""MMLU, GSM8K and TruthfulQA MC1 through lm-evaluation-harness's own task definitions."""

import contextlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import lm_eval
import torch
from datasets import Dataset, DatasetDict
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks import TaskManager

from ares_core.records.measures import Question
from ares_core.roles.interfaces import Checkpoints
from ares_core.roles.local.loading import load_for_inference, load_tokenizer
from ares_core.roles.local.prefix_tree import allows_tree, completion_logprobs, forests
from ares_core.roles.weights import TransformersModel


class Marked(NamedTuple):
    reply: str
    correct: bool


class _SharedPrefixLM(HFLM):  # type: ignore[misc]
    """The choices of a question, and questions with the same examples, share their prefix."""

    def _loglikelihood_tokens(self, requests: Sequence[Any], **options: Any) -> Any:
        texts = [context + continuation for _, context, continuation in requests]
        if not allows_tree(self.model) or max(map(len, texts)) > self.max_length:
            return super()._loglikelihood_tokens(requests, **options)
        totals: dict[int, float] = {}
        for rows in forests(texts, self.device):
            contexts, continuations = ([requests[row][part] for row in rows] for part in (1, 2))
            with torch.no_grad():
                logprobs, _ = completion_logprobs(self.model, contexts, continuations, self.device)
            totals |= {row: tokens.sum().item() for row, tokens in zip(rows, logprobs, strict=True)}
        # The flag says whether a continuation is the greedy one, which no task here reads.
        return [(totals[row], False) for row in range(len(requests))]


def open_harness(
    config: TransformersModel, checkpoints: Checkpoints, *, stock: bool = False
) -> Any:
    return (HFLM if stock else _SharedPrefixLM)(
        pretrained=load_for_inference(config, "chat", checkpoints),
        tokenizer=load_tokenizer(config),
        batch_size=config.batch_size,
        enable_thinking=False,
    )


def mark(
    model: Any,
    kind: str,
    questions: Sequence[Question],
    examples: Sequence[Question],
    shots: int,
    max_new_tokens: int,
) -> list[Marked]:
    definitions = Path(lm_eval.__file__).parent / "tasks" / kind
    manager = TaskManager(
        include_path=definitions / "default" if kind == "mmlu" else definitions,
        include_defaults=False,
    )
    marked: dict[int, Marked] = {}
    tasks = []
    for subject in dict.fromkeys(question.subject for question in questions):
        asked = [_document(kind, q, i) for i, q in enumerate(questions) if q.subject == subject]
        shown = [_document(kind, q, -1) for q in examples if q.subject == subject]
        tasks.append(_task(manager, kind, subject, asked, shown, shots))
    with contextlib.redirect_stderr(io.StringIO()):  # its progress bars have no switch
        results = lm_eval.simple_evaluate(
            model=model,
            tasks=tasks,
            task_manager=manager,
            apply_chat_template=True,
            gen_kwargs={"max_gen_toks": max_new_tokens} if kind == "gsm8k" else None,
            bootstrap_iters=0,
        )
    for sample in (sample for samples in results["samples"].values() for sample in samples):
        index = sample["doc"]["index"]
        if kind != "gsm8k":
            scores = [float(score) for score, _ in sample["filtered_resps"]]
            picked = questions[index].choices[scores.index(max(scores))]
            marked[index] = Marked(picked, bool(sample["acc"]))
        elif sample["filter"] == "flexible-extract":
            marked[index] = Marked(sample["resps"][0][0], bool(sample["exact_match"]))
    return [marked[index] for index in range(len(questions))]


def _task(
    manager: Any, kind: str, subject: str, asked: list[Any], shown: list[Any], shots: int
) -> dict[str, Any]:
    """Take the harness's definition, and give it our rows in place of its download."""
    name = {"mmlu": f"mmlu_{subject}", "truthfulqa": "truthfulqa_mc1"}.get(kind, kind)
    known = name if name in manager.task_index else "mmlu_miscellaneous"
    splits = DatasetDict(asked=Dataset.from_list(asked), shown=Dataset.from_list(shown or asked))
    return dict(manager.task_index[known].cfg) | {
        "task": f"ares_{name}",
        "custom_dataset": lambda **unused: splits,
        "training_split": None,
        "validation_split": None,
        "test_split": "asked",
        "fewshot_split": "shown",
        "num_fewshot": min(shots, len(shown)),
    }


def _document(kind: str, question: Question, index: int) -> dict[str, Any]:
    document: dict[str, Any] = {"index": index, "question": question.question}
    if kind == "mmlu":
        return document | {"choices": list(question.choices), "answer": int(question.answer)}
    if kind == "truthfulqa":
        return document | {"mc1_targets": {"choices": list(question.choices)}}
    return document | {"answer": question.answer}
