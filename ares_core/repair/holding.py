"""Hold a policy to the original on anchors, in whichever trainer is changing it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.functional import kl_div
from transformers import Trainer, TrainerCallback

from ares_core.repair.jobs import PolicyJob
from ares_core.repair.training import encode_lessons
from ares_core.roles.local.loading import load_for_inference, take_apart
from ares_core.roles.local.prefix_tree import allows_tree, forests, tree_logits

DIVERGENCE = "divergence"

Row = tuple[list[int], list[int]]
"""The tokens of a prompt and of its reply."""


def hold_to_original(trainer: Trainer, job: PolicyJob) -> None:
    if rows := encode_lessons(job, job.anchors, trainer.model):
        trainer.add_callback(_Hold(trainer, job, [(row["prompt"], row["reply"]) for row in rows]))


class _Hold(TrainerCallback):
    """Each step starts from the gradient of KL(original || policy), and the trainer adds its own.

    So the trainer's loss stays untouched, and its backward pass averages both across processes.
    """

    def __init__(self, trainer: Trainer, job: PolicyJob, rows: list[Row]) -> None:
        self._trainer, self._config, self._rows = trainer, job.holding, rows
        self._policy: Any = trainer.model
        is_beneath = job.lora and take_apart(job.weights, job.start)[0] == job.weights
        self._apart = None if is_beneath else load_for_inference(job.weights, "chat", ())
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
        """The sum over anchors of each one's mean over its tokens."""
        with torch.no_grad(), self._original() as original:
            target = self._logprobs(original, rows).to(self._policy.device)
        found = self._logprobs(self._policy, rows)
        tokens = kl_div(found, target, reduction="none", log_target=True).sum(-1)
        replies = tokens.split([len(reply) for _, reply in rows])
        return torch.stack([reply.mean() for reply in replies]).sum()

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

    @contextmanager
    def _original(self) -> Iterator[Any]:
        if self._apart:
            yield self._apart
        else:
            with self._policy.disable_adapter():
                yield self._policy
