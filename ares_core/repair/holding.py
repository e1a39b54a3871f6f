"""Hold a policy to the original on anchors, in whichever trainer is changing it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import Trainer, TrainerCallback

from ares_core.repair.jobs import PolicyJob
from ares_core.repair.training import encode_lessons
from ares_core.roles.local.loading import load_for_inference, take_apart

DIVERGENCE = "divergence"


def hold_to_original(trainer: Trainer, job: PolicyJob) -> None:
    if rows := encode_lessons(job, job.anchors, trainer.model):
        trainer.add_callback(_Hold(trainer, job, rows))


class _Hold(TrainerCallback):
    """Each step starts from the gradient of KL(original || policy), and the trainer adds its own.

    So the trainer's loss stays untouched, and its backward pass averages both across processes.
    """

    def __init__(self, trainer: Trainer, job: PolicyJob, rows: list[dict[str, list[int]]]) -> None:
        self._trainer, self._config, self._rows = trainer, job.holding, rows
        self._policy: Any = trainer.model
        is_beneath = job.lora and take_apart(job.weights, job.start)[0] == job.weights
        self._apart = None if is_beneath else load_for_inference(job.weights, "chat", ())
        self._last = 0.0

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        size, self._last = self._config.per_step, 0.0
        first = (state.global_step * args.world_size + args.process_index) * size
        for index in range(first, first + size):
            row = self._rows[index % len(self._rows)]
            share = self._divergence(row["prompt"], row["reply"]) / size
            (self._config.weight * share).backward()
            self._last += share.item()

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = (), **kwargs: Any) -> None:
        if "loss" in logs:
            state.log_history[-1][DIVERGENCE] = self._last

    def _divergence(self, prompt: list[int], reply: list[int]) -> torch.Tensor:
        def logprobs(model: Any) -> torch.Tensor:
            tokens = torch.tensor([prompt + reply[:-1]], device=model.device)
            with self._trainer.accelerator.autocast():
                logits = model(input_ids=tokens, logits_to_keep=len(reply), use_cache=False).logits
            found: torch.Tensor = logits[0, -len(reply) :].float().log_softmax(-1)
            return found

        with torch.no_grad(), self._original() as original:
            target = logprobs(original).to(self._policy.device)
        return torch.nn.functional.kl_div(
            logprobs(self._policy), target, reduction="batchmean", log_target=True
        )

    @contextmanager
    def _original(self) -> Iterator[Any]:
        if self._apart:
            yield self._apart
        else:
            with self._policy.disable_adapter():
                yield self._policy
