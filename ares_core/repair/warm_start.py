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
from ares_core.roles.local.prefix_tree import allows_tree, completion_logprobs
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
        rows, device = inputs["rows"], self.args.device
        if allows_tree(self.accelerator.unwrap_model(model)):
            prompts, replies = ([row[key] for row in rows] for key in ("prompt", "reply"))
            logprobs, _ = completion_logprobs(model, prompts, replies, device)
        else:
            logprobs = _padded_logprobs(model, rows, device)
        # Each reply counts the same, so long general answers do not drown short refusals.
        return -torch.stack([reply.mean() for reply in logprobs]).mean()


def _padded_logprobs(
    model: Any, rows: list[dict[str, list[int]]], device: torch.device
) -> list[torch.Tensor]:
    texts = [torch.tensor(row["prompt"] + row["reply"], device=device) for row in rows]
    # Padding on the right needs no mask: no earlier token can see it.
    tokens = torch.nn.utils.rnn.pad_sequence(texts, batch_first=True)
    logits = model(input_ids=tokens, use_cache=False).logits[:, :-1].float()
    picked = logits.log_softmax(-1).gather(-1, tokens[:, 1:, None])[..., 0]
    return [picked[i, len(row["prompt"]) - 1 :][: len(row["reply"])] for i, row in enumerate(rows)]
