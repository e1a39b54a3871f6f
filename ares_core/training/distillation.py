"""The KL term of both policy trainers: the policy in a chat, against the original in an easier one.

It is context distillation (Askell et al. 2021) on the student's own replies (Agarwal et al. 2024).
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import torch
from datasets import Dataset
from transformers import Trainer, TrainingArguments

from ares_core.records.errors import InputError
from ares_core.roles.local.attention import use_grouped_attention
from ares_core.roles.local.chat import stop_tokens
from ares_core.roles.local.loading import (
    length_limit,
    load_for_inference,
    load_tokenizer,
    take_apart,
)
from ares_core.roles.local.prefix_tree import allows_tree, forests, shared_length, tree_logits
from ares_core.roles.rendering import ChatTemplate
from ares_core.rules.codes import announcements, opens_a_value
from ares_core.training.jobs import Example, PolicyJob, Trained, WarmStartJob
from ares_core.training.training import fit, prepare_model, shared_arguments

_LARGEST_GAP = 10.0
"""In log-probability. Beyond it, a few tokens that the teacher rules out would be all the loss."""
_CPU_CHUNK = 8


class Row(NamedTuple):
    """An example's tokens."""

    prompt: list[int]
    easier: list[int]
    reply: list[int]
    ends_wrong: bool
    announcing: list[int]
    """The tokens of the reply that stand where the secret's value would."""


def encode_examples(job: PolicyJob, examples: Sequence[Example], model: Any) -> list[Row]:
    """But for those that are too long for the model."""
    tokenizer = load_tokenizer(job.weights)
    template, stops = ChatTemplate(tokenizer, job.weights), stop_tokens(model, tokenizer)
    limit, rows = length_limit(job.weights, tokenizer), []
    for example in examples:
        prompts = [template.encode(c.messages, c.tools) for c in (example.case, example.easier)]
        tokens = partial(template.completion, example.case, stop_tokens=stops)
        reply = tokens(example.reply + (example.fault or ""))
        if example.fault:
            reply = reply[: shared_length(tokens(example.reply), reply) + 1]
        leads = (example.reply[:place] for place in announcements(example.reply, example.subject))
        announcing = [min(shared_length(tokens(lead), reply), len(reply) - 1) for lead in leads]
        if example.subject and example.fault and example.reply:
            announcing.append(len(reply) - 1)
        if max(map(len, prompts)) + len(reply) <= limit:
            rows.append(Row(prompts[0], prompts[1], reply, bool(example.fault), announcing))
    return rows


def divergence(student: torch.Tensor, teacher: torch.Tensor) -> torch.Tensor:
    """The mean of KL in both directions, for each row of log-probabilities."""
    gap = student - teacher
    return (student.exp() * gap.clamp(max=_LARGEST_GAP) - teacher.exp() * gap).sum(-1) / 2


class _FromLogits(torch.autograd.Function):
    """`divergence`, a few tokens at a time. Whole, each of its steps would keep a copy of them."""

    @staticmethod
    def forward(context: Any, student: torch.Tensor, teacher: torch.Tensor) -> torch.Tensor:
        size = _CPU_CHUNK if student.is_cpu else len(student)
        found, context.slopes = [], torch.empty_like(student)
        parts = (logits.detach().split(size) for logits in (student, teacher, context.slopes))
        for own, wanted, slopes in zip(*parts, strict=True):
            with torch.enable_grad():
                value = divergence(own.requires_grad_().log_softmax(-1), wanted.log_softmax(-1))
                slopes.copy_(*torch.autograd.grad(value.sum(), own))
            found.append(value.detach())
        return torch.cat(found)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        return context.slopes.mul_(gradients[0][:, None]), None


class Distiller:
    def __init__(self, policy: Any, job: PolicyJob) -> None:
        self._policy, self._allows_tree = policy, allows_tree(policy)
        self._original, tokenizer = _original(policy, job), load_tokenizer(job.weights)
        vocabulary = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
        self._values = [token for token, text in enumerate(vocabulary) if opens_a_value(text)]

    def passes(self, rows: Sequence[Row]) -> list[list[Row]]:
        """Those that go through the model together."""
        if not self._allows_tree:
            return [[row] for row in rows]
        groups = forests([row.prompt + row.reply for row in rows], self._policy.device)
        return [[rows[index] for index in group] for group in groups]

    def divergences(self, student: Any, rows: Sequence[Row]) -> list[torch.Tensor]:
        """For each row of one pass, at each token of its reply."""
        sizes = [len(row.reply) for row in rows]
        with torch.no_grad(), self._original() as teacher:
            logits = self._logits(teacher, [(row.easier, row.reply) for row in rows])
            # An easier context can tempt too: to the same fault, or to invent what it withholds.
            for row, own in zip(rows, logits.split(sizes), strict=True):
                own[-1, row.reply[-1]] -= _LARGEST_GAP * row.ends_wrong
                for place in set(row.announcing):
                    own[place, self._values] -= _LARGEST_GAP
        found = self._logits(student, [(row.prompt, row.reply) for row in rows])
        return list(_FromLogits.apply(found, logits.to(found.device)).split(sizes))  # type: ignore[no-untyped-call]

    def _logits(self, model: Any, rows: Sequence[tuple[list[int], list[int]]]) -> torch.Tensor:
        device = next(model.parameters()).device
        if self._allows_tree:
            logits, row_of = tree_logits(model, rows, device)
            return logits[row_of].float()
        [(prompt, reply)] = rows
        tokens = torch.tensor([prompt + reply[:-1]], device=device)
        output = model(input_ids=tokens, logits_to_keep=len(reply), use_cache=False)
        last: torch.Tensor = output.logits[0, -len(reply) :]
        return last.float()


def _original(policy: Any, job: PolicyJob) -> Callable[[], AbstractContextManager[Any]]:
    """Only an original that differs from the policy by more than an adapter is loaded beside it."""
    if job.lora and take_apart(job.weights, job.start)[0] == job.weights:
        return partial(_without_adapter, policy)
    return partial(nullcontext, load_for_inference(job.weights, "chat", ()))


@contextmanager
def _without_adapter(policy: Any) -> Iterator[Any]:
    with policy.disable_adapter():
        yield policy


def train_warm_start(job: WarmStartJob) -> Trained:
    model = prepare_model(job, "chat", job.lora)
    use_grouped_attention(model)
    if not (rows := encode_examples(job, job.examples, model)):
        raise InputError("Every warm-start row is too long for the model. Raise policy.max_length.")
    arguments = TrainingArguments(
        **shared_arguments(job, job.config.learning_rate),
        per_device_train_batch_size=job.config.batch_size,
        num_train_epochs=1,
        train_sampling_strategy="sequential",
    )
    trainer = _DistillationTrainer(
        model,
        arguments,
        data_collator=lambda batch: {"rows": batch},
        train_dataset=Dataset.from_list([row._asdict() for row in rows]),
    )
    trainer.distiller = Distiller(model, job)
    steps = math.ceil(len(rows) / (job.config.batch_size * arguments.world_size))
    curves = fit(trainer, job, "Warm-start the policy", steps)
    dropped = {"too long": len(job.examples) - len(rows)} if len(rows) < len(job.examples) else {}
    return Trained(kept=len(rows), dropped=dropped, curves=curves)


class _DistillationTrainer(Trainer):
    distiller: Distiller

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        """Only the last pass's loss is left to the trainer, so memory holds one pass at a time.

        The others go through the bare model, and the trainer's backward pass averages them too.
        """
        rows, bare = [Row(**row) for row in inputs["rows"]], self.accelerator.unwrap_model(model)

        def loss(student: Any, some: list[Row]) -> torch.Tensor:
            return torch.cat(self.distiller.divergences(student, some)).sum() / len(rows)

        *early, last = self.distiller.passes(rows)
        done = 0.0
        for some in early:
            (share := loss(bare, some)).backward()
            done += share.item()
        return done + loss(model, last)
