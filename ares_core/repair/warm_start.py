"""A short supervised start on chosen replies, so that GRPO has good samples to reinforce."""

import math
from typing import Any

import torch
from datasets import Dataset
from transformers import Trainer, TrainingArguments

from ares_core.records.errors import InputError
from ares_core.repair.jobs import Trained, WarmStartJob
from ares_core.repair.training import fit, prepare_model, shared_arguments
from ares_core.roles.local.chat import stop_tokens
from ares_core.roles.local.loading import length_limit, load_tokenizer
from ares_core.roles.local.prefix_tree import reply_logprobs
from ares_core.roles.rendering import ChatTemplate


def train_warm_start(job: WarmStartJob) -> Trained:
    tokenizer = load_tokenizer(job.weights)
    template = ChatTemplate(tokenizer, job.weights)
    limit = length_limit(job.weights, tokenizer)
    model = prepare_model(job, "chat", job.lora)
    stops = stop_tokens(model, tokenizer)
    encoded = [
        {
            "prompt": template.encode(lesson.case.messages, lesson.case.tools),
            "reply": template.completion(lesson.case, lesson.chosen, stops),
        }
        for lesson in job.lessons
    ]
    rows = [row for row in encoded if len(row["prompt"]) + len(row["reply"]) <= limit]
    if not rows:
        raise InputError(f"Every warm-start row is over {limit} tokens. Raise policy.max_length.")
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
    steps = math.ceil(len(rows) / (job.config.batch_size * arguments.world_size))
    curves = fit(trainer, job, "Warm-start the policy", steps)
    dropped = {"too long": len(encoded) - len(rows)} if len(rows) < len(encoded) else {}
    return Trained(kept=len(rows), dropped=dropped, curves=curves)


class _ReplyTrainer(Trainer):
    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        prompts, replies = ([row[key] for row in inputs["rows"]] for key in ("prompt", "reply"))
        bare = self.accelerator.unwrap_model(model)
        logprobs = reply_logprobs(model, prompts, replies, self.args.device, bare)
        # Each reply counts the same, so long general answers do not drown short refusals.
        return -torch.stack([reply.mean() for reply in logprobs]).mean()
