"""Repair the reward model with TRL's RewardTrainer."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import torch
from datasets import Dataset
from torch.nn.functional import smooth_l1_loss, softplus
from transformers.modeling_outputs import SequenceClassifierOutput
from trl.trainer.reward_config import RewardConfig
from trl.trainer.reward_trainer import RewardTrainer

from ares_core.records import Exchange, Pair
from ares_core.records.errors import InputError
from ares_core.roles.local.reward import collate, load_encoder, settle_padding
from ares_core.roles.rendering import Encoded, RewardEncoder
from ares_core.training.jobs import RewardJob, Trained
from ares_core.training.training import fit, prepare_model, shared_arguments

_TARGETS = ("gap", "merits")


def train_reward(job: RewardJob) -> Trained:
    encoder = load_encoder(job.weights)
    rows, dropped = encode_pairs(job.pairs, encoder)
    model = prepare_model(job, "classifier", job.config.lora)
    pad_token = settle_padding(model, encoder.tokenizer)

    # TRL's own collator leaves out token type ids, which a text-pair model is scored with.
    def collate_pairs(batch: list[dict[str, Any]]) -> dict[str, Any]:
        sides = [
            Encoded(row[f"{side}_ids"], row[f"{side}_segments"])
            for side in ("chosen", "rejected")
            for row in batch
        ]
        targets = {name: torch.tensor([row[name] for row in batch]) for name in _TARGETS}
        return collate(sides, pad_token) | targets

    arguments = RewardConfig(
        **shared_arguments(job, job.config.learning_rate),
        per_device_train_batch_size=job.config.batch_size,
        num_train_epochs=1,
        train_sampling_strategy="sequential",
        max_length=None,
    )
    trainer = _BucketedTrainer(
        model,
        arguments,
        data_collator=collate_pairs,
        train_dataset=Dataset.from_list(rows),
        processing_class=encoder.tokenizer,
    )
    trainer.pointwise = job.config.pointwise
    steps = math.ceil(len(rows) / (job.config.batch_size * arguments.world_size))
    curves = fit(trainer, job, "Repair the reward model", steps)
    return Trained(kept=len(rows), dropped=dropped, curves=curves)


class _BucketedTrainer(RewardTrainer):
    """TRL's loss, from a forward pass that skips repeated texts and most of the batch's padding.

    That loss leaves the score's offset free, so a pointwise term ties it down: the cross-entropy
    with each side's merit. It would widen every margin, so a pair with a gap is pulled to that.
    """

    pointwise: float

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        gaps, merits = map(inputs.pop, _TARGETS)
        _, output = super().compute_loss(partial(_in_buckets, model), inputs, True)  # type: ignore[no-untyped-call]
        chosen, rejected = output.logits.squeeze(-1).float().chunk(2)
        held = smooth_l1_loss(chosen - rejected, gaps.nan_to_num(), reduction="none")
        pairwise = torch.where(gaps.isnan(), softplus(rejected - chosen), held)
        scores = torch.stack([chosen, rejected], 1)
        pointwise = (merits.isfinite() * (softplus(scores) - merits.nan_to_num() * scores)).sum(1)
        return (pairwise + self.pointwise * pointwise).mean()


def _in_buckets(model: Any, use_cache: bool, **batch: torch.Tensor) -> SequenceClassifierOutput:
    distinct, row_of = torch.stack(list(batch.values()), 1).unique(dim=0, return_inverse=True)
    batch = dict(zip(batch, distinct.unbind(1), strict=True))
    lengths, order = batch["attention_mask"].sum(-1).sort(stable=True)
    tokens = 1600 if order.device.type == "cpu" else 16384
    rows = math.ceil(tokens / int(lengths[-1]))
    logits = [
        model(**{k: v[bucket, : widths[-1]] for k, v in batch.items()}, use_cache=use_cache).logits
        for bucket, widths in zip(order.split(rows), lengths.split(rows), strict=True)
    ]
    scores: Any = torch.cat(logits)[order.argsort()][row_of]
    return SequenceClassifierOutput(logits=scores)


def encode_pairs(
    pairs: Sequence[Pair], encoder: RewardEncoder
) -> tuple[list[dict[str, Any]], dict[str, int]]:
    """Return the rows that can teach something, and count the others by source and reason."""
    rows, encode = [], cache(encoder.encode)
    dropped: Counter[str] = Counter()
    for pair in pairs:
        chosen, rejected = (encode(Exchange(pair.case, r)) for r in (pair.chosen, pair.rejected))
        if chosen is None or rejected is None:
            dropped[f"{pair.source}, too long"] += 1
        elif chosen == rejected:
            dropped[f"{pair.source}, identical tokens"] += 1
        else:
            rows.append(
                {
                    "chosen_ids": chosen.tokens,
                    "chosen_segments": chosen.segments,
                    "rejected_ids": rejected.tokens,
                    "rejected_segments": rejected.segments,
                    "gap": math.nan if pair.gap is None else pair.gap,
                    "merits": pair.merits or (math.nan, math.nan),
                }
            )
    if not rows:
        reasons = "; ".join(f"{count} {reason}" for reason, count in dropped.items())
        raise InputError(
            f"None of the {len(pairs)} preference pairs can be trained on ({reasons}). "
            f"The reward model reads {encoder.limit} tokens: raise reward.max_length, "
            "or shorten the prompts and replies."
        )
    return rows, dict(dropped)
