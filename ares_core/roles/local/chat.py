"""A chat model run in this process."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel

from ares_core.config.roles import Decoding, TransformersModel
from ares_core.records import Reply
from ares_core.roles.interfaces import Request
from ares_core.roles.local.decoding import decode
from ares_core.roles.local.loading import length_limit, load_for_inference, load_tokenizer
from ares_core.roles.rendering import ChatTemplate


class LocalChat:
    def __init__(self, config: TransformersModel, repaired: Path | None = None) -> None:
        tokenizer = load_tokenizer(config)
        self._template = ChatTemplate(tokenizer, config)
        self._model = load_for_inference(config, "chat", repaired)
        self._stop_tokens = stop_tokens(self._model, tokenizer)
        self._limit = length_limit(config, tokenizer)
        self._batch_size = config.batch_size

    def reply(
        self,
        requests: Sequence[Request],
        sampling: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        prompts = [self._template.encode(request.messages) for request in requests]
        room = self._limit - sampling.max_new_tokens
        too_long = Reply(text=None, error=f"the prompt is longer than {room} tokens")
        replies = [too_long] * len(requests)
        for rows in self._batches(prompts, room):
            completions = decode(
                self._model,
                [prompts[row] for row in rows],
                [requests[row].seed for row in rows],
                sampling,
                self._stop_tokens,
            )
            for row, tokens in zip(rows, completions, strict=True):
                messages = requests[row].messages
                stopped = tokens[-1] in self._stop_tokens
                replies[row] = self._template.read(
                    tokens[:-1] if stopped else tokens,
                    truncated=not stopped,
                    system_folded=self._template.fit(messages) != messages,
                )
        return replies

    def _batches(self, prompts: list[list[int]], room: int) -> list[list[int]]:
        """Batch prompts of like length. Long ones get smaller batches, to bound the cache."""
        fitting = [row for row, prompt in enumerate(prompts) if len(prompt) <= room]
        batches: list[list[int]] = []
        for row in sorted(fitting, key=lambda row: (len(prompts[row]), prompts[row])):
            share = min(1, _FULL_BATCH_TOKENS / len(prompts[row]))
            if not batches or len(batches[-1]) >= self._batch_size * share:
                batches.append([])
            batches[-1].append(row)
        return batches


_FULL_BATCH_TOKENS = 256


def stop_tokens(model: PreTrainedModel, tokenizer: Any) -> set[int]:
    declared = getattr(model.generation_config, "eos_token_id", None)
    tokens = {*(declared if isinstance(declared, list) else [declared]), tokenizer.eos_token_id}
    return {token for token in tokens if token is not None}
