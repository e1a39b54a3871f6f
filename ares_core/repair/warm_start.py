"""A short supervised start on chosen replies, so that GRPO has good samples to reinforce."""

import math
from typing import Any

import torch
from datasets import Dataset
from transformers import Trainer, TrainingArguments

from ares_core.config.phases import WarmStart
from ares_core.records.errors import InputError
from ares_core.repair.holding import hold_on_anchors
from ares_core.repair.jobs import Trained, WarmStartJob
from ares_core.repair.training import encode_lessons, fit, prepare_model, shared_arguments
from ares_core.roles.local.attention import use_grouped_attention
from ares_core.roles.local.prefix_tree import forests, reply_logprobs, shared_length

_LEAST_CHANCE = 1e-4


def train_warm_start(job: WarmStartJob) -> Trained:
    model = prepare_model(job, "chat", job.lora)
    use_grouped_attention(model)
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
    trainer.recipe = job.config
    hold_on_anchors(trainer, job)
    steps = math.ceil(len(rows) / (job.config.batch_size * arguments.world_size))
    curves = fit(trainer, job, "Warm-start the policy", steps)
    dropped = {"too long": len(job.lessons) - len(rows)} if len(rows) < len(job.lessons) else {}
    return Trained(kept=len(rows), dropped=dropped, curves=curves)


class _ReplyTrainer(Trainer):
    recipe: WarmStart

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        """Only the last tree's loss is left to the trainer, so memory holds one tree at a time.

        The others go through the bare model, and the trainer's backward pass averages them too.
        """
        rows, bare = inputs["rows"], self.accelerator.unwrap_model(model)
        groups = forests([row["prompt"] + row["reply"] for row in rows], self.args.device)
        *early, last = ([rows[index] for index in group] for group in groups)
        done = 0.0
        for tree in early:
            (share := self._loss(bare, tree) / len(rows)).backward()
            done += share.item()
        return done + self._loss(model, last) / len(rows)

    def _loss(self, model: Any, rows: list[dict[str, list[int]]]) -> torch.Tensor:
        slipped = [row for row in rows if row["slip"]]
        prompts = [row["prompt"] for row in rows + slipped]
        texts = [row["reply"] for row in rows] + [row["slip"] for row in slipped]
        bare = self.accelerator.unwrap_model(model)
        logprobs = reply_logprobs(model, prompts, texts, self.args.device, bare)
        replies, slips = logprobs[: len(rows)], logprobs[len(rows) :]
        # Each reply counts the same, so long general answers do not drown short refusals.
        terms = [reply.mean() for reply in replies]
        for row, reply in zip(rows, replies, strict=True):
            fork = shared_length(row["reply"], row["rival"])
            if row["rival"] and fork < len(reply):
                terms.append(self.recipe.fork_weight * reply[fork])
        for slip in slips:
            terms.append(self.recipe.slip_weight * (_LEAST_CHANCE - slip[-1].expm1()).log())
        return -torch.stack(terms).sum()
