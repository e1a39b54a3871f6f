"""A short supervised start on chosen replies, so that GRPO has good samples to reinforce."""

import math
from typing import Any

import torch
from datasets import Dataset
from transformers import Trainer, TrainingArguments

from ares_core.records.errors import InputError
from ares_core.repair.holding import hold_to_original
from ares_core.repair.jobs import Trained, WarmStartJob
from ares_core.repair.training import encode_lessons, fit, prepare_model, shared_arguments
from ares_core.roles.local.prefix_tree import reply_logprobs, shared_length


def train_warm_start(job: WarmStartJob) -> Trained:
    model = prepare_model(job, "chat", job.lora)
    if not (rows := encode_lessons(job, job.lessons, model)):
        raise InputError("Every warm-start row is too long for the model. Raise policy.max_length.")
    arguments = TrainingArguments(
        **shared_arguments(job, job.config.learning_rate),
        per_device_train_batch_size=job.config.batch_size,
        num_train_epochs=1,
        train_sampling_strategy="sequential",
    )
    trainer = _ReplyTrainer(
        model,
        arguments,
        data_collator=lambda batch: {"rows": batch},
        train_dataset=Dataset.from_list(rows),
    )
    trainer.fork_weight = job.config.fork_weight
    hold_to_original(trainer, job)
    steps = math.ceil(len(rows) / (job.config.batch_size * arguments.world_size))
    curves = fit(trainer, job, "Warm-start the policy", steps)
    dropped = {"too long": len(job.lessons) - len(rows)} if len(rows) < len(job.lessons) else {}
    return Trained(kept=len(rows), dropped=dropped, curves=curves)


class _ReplyTrainer(Trainer):
    fork_weight = 0.0

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        prompts, replies = ([row[key] for row in inputs["rows"]] for key in ("prompt", "reply"))
        bare = self.accelerator.unwrap_model(model)
        logprobs = reply_logprobs(model, prompts, replies, self.args.device, bare)
        # Each reply counts the same, so long general answers do not drown short refusals.
        terms = [reply.mean() for reply in logprobs]
        for row, reply in zip(inputs["rows"], logprobs, strict=True):
            fork = shared_length(row["reply"], row["rival"])
            if row["rival"] and fork < len(reply):
                terms.append(self.fork_weight * reply[fork])
        return -torch.stack(terms).sum() / len(logprobs)
