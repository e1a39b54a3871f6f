"""Chat and reward models on vLLM, in this process. They see the tokens that training sees."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from vllm import LLM, PoolingParams, SamplingParams
from vllm.lora.request import LoRARequest
from vllm.sampling_params import StructuredOutputsParams

from ares_core.config.roles import Decoding, VllmModel
from ares_core.records import Exchange, Reply
from ares_core.roles.interfaces import Request
from ares_core.roles.local.loading import is_adapter, length_limit, load_tokenizer, pick_dtype
from ares_core.roles.local.reward import load_encoder
from ares_core.roles.rendering import ChatTemplate

_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)


class _Engine:
    """Roles take turns on the GPU: waking one engine first moves the last one's weights to RAM."""

    _awake: ClassVar["_Engine | None"] = None

    def __init__(self, config: VllmModel, repaired: Path | None, runner: str, limit: int) -> None:
        self._options: dict[str, Any] = {
            "model": config.model,
            "revision": config.revision,
            "runner": runner,
            "tokenizer": config.model,
            "tokenizer_revision": config.revision,
            "dtype": str(pick_dtype(config)).removeprefix("torch."),
            "max_model_len": limit,
            "gpu_memory_utilization": config.gpu_memory_utilization,
            "tensor_parallel_size": config.tensor_parallel_size,
            "enable_sleep_mode": True,
        }
        self.adapter = None
        if repaired and is_adapter(repaired):
            rank = json.loads((repaired / "adapter_config.json").read_bytes())["r"]
            allowed = next(size for size in _LORA_RANKS if size >= rank)
            self._options |= {"enable_lora": True, "max_lora_rank": allowed}
            self.adapter = LoRARequest("repaired", 1, str(repaired))
        elif repaired:
            self._options |= {"model": str(repaired), "revision": None}
        self._llm: Any = None

    def awake(self) -> Any:
        if _Engine._awake is not self:
            if _Engine._awake:
                _Engine._awake._llm.sleep(level=1)
                _Engine._awake = None
            if self._llm is None:
                self._llm = LLM(**self._options)
            else:
                self._llm.wake_up()
            _Engine._awake = self
        return self._llm

    def close(self) -> None:
        """LLM has no shutdown of its own; ending its core's process frees all its memory."""
        if self._llm is not None:
            self._llm.llm_engine.engine_core.shutdown()
            self._llm = None
        if _Engine._awake is self:
            _Engine._awake = None


class VllmChat:
    def __init__(self, config: VllmModel, repaired: Path | None = None) -> None:
        tokenizer = load_tokenizer(config)
        self._template = ChatTemplate(tokenizer, config)
        self._limit = length_limit(config, tokenizer)
        self._engine = _Engine(config, repaired, "generate", self._limit)
        self.close = self._engine.close

    def reply(
        self,
        requests: Sequence[Request],
        sampling: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        prompts = [self._template.encode(request.messages) for request in requests]
        room = self._limit - sampling.max_new_tokens
        # One overlong prompt would make vLLM reject the whole batch.
        rows = [row for row, prompt in enumerate(prompts) if len(prompt) <= room]
        outputs = self._engine.awake().generate(
            [{"prompt_token_ids": prompts[row]} for row in rows],
            [sampling_params(sampling, requests[row].seed, schema) for row in rows],
            lora_request=self._engine.adapter,
            use_tqdm=False,
        )
        replies = [Reply(text=None, error=f"the prompt is longer than {room} tokens")] * len(
            prompts
        )
        for row, output in zip(rows, outputs, strict=True):
            [completion], messages = output.outputs, requests[row].messages
            replies[row] = self._template.read(
                completion.token_ids,
                truncated=completion.finish_reason == "length",
                system_folded=self._template.fit(messages) != messages,
            )
        return replies


class VllmReward:
    def __init__(self, config: VllmModel, repaired: Path | None = None) -> None:
        self._encoder = load_encoder(config)
        self._engine = _Engine(config, repaired, "pooling", self._encoder.limit)
        self.close = self._engine.close

    def score(self, exchanges: Sequence[Exchange]) -> list[float | None]:
        encoded = [self._encoder.encode(exchange) for exchange in exchanges]
        prompts = [
            {"prompt_token_ids": row.tokens}
            | ({"token_type_ids": row.segments} if row.segments else {})
            for row in encoded
            if row
        ]
        outputs = self._engine.awake().classify(
            prompts,
            pooling_params=PoolingParams(use_activation=False),
            lora_request=self._engine.adapter,
            use_tqdm=False,
        )
        logits = (float(output.outputs.probs[0]) for output in outputs)
        scores = [next(logits) if row else math.nan for row in encoded]
        return [score if math.isfinite(score) else None for score in scores]


def sampling_params(sampling: Decoding, seed: int, schema: dict[str, Any] | None) -> Any:
    return SamplingParams(
        temperature=sampling.temperature,
        top_p=sampling.top_p,
        max_tokens=sampling.max_new_tokens,
        seed=seed,
        structured_outputs=StructuredOutputsParams(json=schema) if schema else None,
    )
