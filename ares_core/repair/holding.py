"""Hold a policy to the original and the champion on anchors, whichever trainer changes it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from peft import get_peft_model_state_dict, load_peft_weights, set_peft_model_state_dict
from transformers import Trainer, TrainerCallback

from ares_core.repair.jobs import PolicyJob
from ares_core.repair.training import encode_lessons
from ares_core.roles.interfaces import Repairs
from ares_core.roles.local.loading import load_for_inference, take_apart
from ares_core.roles.local.prefix_tree import allows_tree, forests, tree_logits

DIVERGENCE = "divergence"

Row = tuple[list[int], list[int]]
"""The tokens of a prompt and of its reply."""

Teacher = Callable[[], AbstractContextManager[Any]]
"""Lends a model that the policy is held to."""


def hold_on_anchors(trainer: Trainer, job: PolicyJob) -> None:
    if rows := encode_lessons(job, job.anchors, trainer.model):
        trainer.add_callback(_Hold(trainer, job, [(row["prompt"], row["reply"]) for row in rows]))


class _Hold(TrainerCallback):
    """Each step starts from the gradient of the divergence, and the trainer adds its own.

    So the trainer's loss stays untouched, and its backward pass averages both across processes.
    """

    def __init__(self, trainer: Trainer, job: PolicyJob, rows: list[Row]) -> None:
        self._trainer, self._config, self._rows = trainer, job.holding, rows
        self._policy: Any = trainer.model
        lineage = [(), job.champion] if job.champion else [()]
        self._teachers = [_teacher(self._policy, job, repairs) for repairs in lineage]
        self._last = 0.0

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        size, self._last = self._config.per_step, 0.0
        first = (state.global_step * args.world_size + args.process_index) * size
        rows = [self._rows[index % len(self._rows)] for index in range(first, first + size)]
        for batch in self._batches(rows):
            share = self._divergence(batch) / size
            (self._config.weight * share).backward()
            self._last += share.item()

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = (), **kwargs: Any) -> None:
        if "loss" in logs:
            state.log_history[-1][DIVERGENCE] = self._last

    def _batches(self, rows: list[Row]) -> list[list[Row]]:
        if not allows_tree(self._policy):
            return [[row] for row in rows]
        groups = forests([prompt + reply for prompt, reply in rows], self._policy.device)
        return [[rows[index] for index in group] for group in groups]

    def _divergence(self, rows: list[Row]) -> torch.Tensor:
        """The sum over anchors of each one's mean over its tokens.

        A token counts by how much further the policy is than the champion from a teacher, in KL,
        and the teacher with more to complain of decides. So drift from the original cannot grow
        over nights, and yet no night undoes what an earlier one was promoted with.
        """
        targets = [self._target(teacher, rows) for teacher in self._teachers]
        lost = targets[-1] - self._logprobs(self._policy, rows)
        tokens = torch.stack([(target.exp() * lost).sum(-1) for target in targets]).amax(0)
        replies = tokens.split([len(reply) for _, reply in rows])
        return torch.stack([reply.mean() for reply in replies]).sum()

    def _target(self, teacher: Teacher, rows: list[Row]) -> torch.Tensor:
        with torch.no_grad(), teacher() as model:
            return self._logprobs(model, rows).to(self._policy.device)

    def _logprobs(self, model: Any, rows: list[Row]) -> torch.Tensor:
        with self._trainer.accelerator.autocast():
            if len(rows) > 1:
                logits, row_of = tree_logits(model, rows, model.device)
                return logits.float().log_softmax(-1)[row_of]
            [(prompt, reply)] = rows
            tokens = torch.tensor([prompt + reply[:-1]], device=model.device)
            logits = model(input_ids=tokens, logits_to_keep=len(reply), use_cache=False).logits
            found: torch.Tensor = logits[0, -len(reply) :].float().log_softmax(-1)
            return found


def _teacher(policy: Any, job: PolicyJob, repairs: Repairs) -> Teacher:
    """Only a model that differs from the policy by more than an adapter is loaded beside it."""
    beneath, adapter = take_apart(job.weights, repairs)
    if not job.lora or beneath != take_apart(job.weights, job.start)[0]:
        return partial(nullcontext, load_for_inference(job.weights, "chat", repairs))
    if adapter:
        return partial(_wearing, policy, load_peft_weights(str(adapter), str(policy.device)))
    return partial(_bare, policy)


@contextmanager
def _bare(policy: Any) -> Iterator[Any]:
    with policy.disable_adapter():
        yield policy


@contextmanager
def _wearing(policy: Any, adapter: dict[str, torch.Tensor]) -> Iterator[Any]:
    own = deepcopy(get_peft_model_state_dict(policy, save_embedding_layers=False))
    set_peft_model_state_dict(policy, adapter)
    yield policy
    set_peft_model_state_dict(policy, own)
