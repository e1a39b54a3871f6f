"""A chat model run in this process."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from transformers import PreTrainedModel

from ares_core.config.replies import Decoding
from ares_core.records import Reply
from ares_core.roles.interfaces import Checkpoints, Request
from ares_core.roles.local.decoding import Grammar, decode, vocabulary
from ares_core.roles.local.loading import length_limit, load_for_inference, load_tokenizer
from ares_core.roles.rendering import ChatTemplate
from ares_core.roles.weights import LocalWeights


class LocalChat:
    def __init__(self, config: LocalWeights, checkpoints: Checkpoints = ()) -> None:
        tokenizer = load_tokenizer(config)
        self._template = ChatTemplate(tokenizer, config)
        self._model = load_for_inference(config, "chat", checkpoints)
        self._stop_tokens = stop_tokens(self._model, tokenizer)
        self._limit = length_limit(config, tokenizer)
        self._batch_size = config.batch_size

    def reply(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        template = self._template.for_schema() if schema else self._template
        prompts, replies = template.admit_all(requests, self._limit - decoding.max_new_tokens)
        completions = decode(
            self._model,
            list(prompts.values()),
            [requests[row].seed for row in prompts],
            decoding,
            self._stop_tokens,
            self._batch_size,
            Grammar(self._vocabulary, schema, len(prompts)) if schema else None,
        )
        for row, tokens in zip(prompts, completions, strict=True):
            stopped = tokens[-1] in self._stop_tokens
            replies[row] = template.read(
                tokens[:-1] if stopped else tokens, requests[row].messages, truncated=not stopped
            )
        return [replies[row] for row in range(len(requests))]

    @cached_property
    def _vocabulary(self) -> Any:
        size = self._model.config.get_text_config().vocab_size
        return vocabulary(self._template.tokenizer, size, self._stop_tokens)


def stop_tokens(model: PreTrainedModel, tokenizer: Any) -> set[int]:
    declared = getattr(model.generation_config, "eos_token_id", None)
    tokens = {*(declared if isinstance(declared, list) else [declared]), tokenizer.eos_token_id}
    return {token for token in tokens if token is not None}
