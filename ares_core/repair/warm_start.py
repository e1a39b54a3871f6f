"""Self-distillation as a warm start, so that Dr. GRPO has good samples to reinforce."""

import math
from typing import Any

import torch
from datasets import Dataset
from transformers import Trainer, TrainingArguments

from ares_core.records.errors import InputError
from ares_core.repair.distillation import Distiller, Row, encode_examples
from ares_core.repair.jobs import Trained, WarmStartJob
from ares_core.repair.training import fit, prepare_model, shared_arguments
from ares_core.roles.local.attention import use_grouped_attention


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
