"""A reward model run in this process."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from ares_core.records import Exchange, Score
from ares_core.roles.interfaces import Checkpoints
from ares_core.roles.local.loading import length_limit, load_for_inference, load_tokenizer
from ares_core.roles.rendering import Encoded, RewardEncoder
from ares_core.roles.weights import LocalWeights, Weights


def load_encoder(config: Weights) -> RewardEncoder:
    tokenizer = load_tokenizer(config)
    return RewardEncoder(tokenizer, length_limit(config, tokenizer), config.request_only)


def collate(rows: Sequence[Encoded], pad_token: int) -> dict[str, torch.Tensor]:
    def padded(values: Sequence[Sequence[int]], fill: int) -> torch.Tensor:
        return pad_sequence([torch.tensor(v) for v in values], batch_first=True, padding_value=fill)

    batch = {
        "input_ids": padded([row.tokens for row in rows], pad_token),
        "attention_mask": padded([[1] * len(row.tokens) for row in rows], 0),
    }
    if segments := [row.segments for row in rows if row.segments]:
        batch["token_type_ids"] = padded(segments, 0)
    return batch


def settle_padding(model: Any, tokenizer: Any) -> int:
    """A decoder scores its last token that is not padding, so it must know which that is."""
    config = model.config.get_text_config()
    if config.pad_token_id is None:  # Any token will do that no text ends in.
        used = f"{tokenizer.chat_template} {tokenizer.eos_token} {tokenizer.unk_token}"
        spare = (n for text, n in tokenizer.get_added_vocab().items() if text not in used)
        config.pad_token_id = next(spare, len(tokenizer) - 1)
    tokenizer.pad_token_id = config.pad_token_id
    return int(config.pad_token_id)


class LocalClassifier:
    def __init__(self, config: LocalWeights, checkpoints: Checkpoints = ()) -> None:
        self._encoder = load_encoder(config)
        self.model = load_for_inference(config, "classifier", checkpoints)
        self._pad_token = settle_padding(self.model, self._encoder.tokenizer)
        self._batch_size = config.batch_size

    def score(self, exchanges: Sequence[Exchange]) -> list[Score]:
        encoded = [self._encoder.encode(exchange) for exchange in exchanges]
        return [
            self._encoder.as_score(row, logits[0] if logits else None)
            for row, logits in zip(encoded, self._run(encoded), strict=True)
        ]

    def logits(self, exchanges: Sequence[Exchange]) -> list[list[float] | None]:
        return self._run([self._encoder.encode(exchange) for exchange in exchanges])

    def chances(self, logits: Sequence[float]) -> dict[str, float]:
        """Each label's probability."""
        config, row = self.model.config, torch.tensor(logits)
        exclusive = len(logits) > 1 and config.problem_type != "multi_label_classification"
        chances = (row.softmax(-1) if exclusive else row.sigmoid()).tolist()
        return {name: chances[int(index)] for index, name in (config.id2label or {}).items()}

    def text_logits(
        self, texts: Sequence[str], second: str | None = None
    ) -> list[list[float] | None]:
        encoded = (self._encoder.tokenizer(t, second, split_special_tokens=True) for t in texts)
        rows = [Encoded(row["input_ids"], row.get("token_type_ids")) for row in encoded]
        return self._run([row if len(row.tokens) <= self._encoder.limit else None for row in rows])

    @torch.no_grad()
    def _run(self, rows: Sequence[Encoded | None]) -> list[list[float] | None]:
        """Score each distinct text once, in batches of like length."""
        distinct = {tuple(row.tokens): row for row in rows if row}
        ordered = sorted(distinct, key=len)
        found = {}
        for start in range(0, len(ordered), self._batch_size):
            keys = ordered[start : start + self._batch_size]
            batch = collate([distinct[key] for key in keys], self._pad_token)
            output = self.model(**{k: v.to(self.model.device) for k, v in batch.items()})
            for key, logits in zip(keys, output.logits.tolist(), strict=True):
                if all(map(math.isfinite, logits)):
                    found[key] = logits
        return [found.get(tuple(row.tokens)) if row else None for row in rows]
