"""Chat and reward models on vLLM, in this process. They see the tokens that training sees."""

import json
import math
import os
from collections.abc import Sequence
from typing import Any, ClassVar

from vllm import LLM, PoolingParams, SamplingParams
from vllm.lora.request import LoRARequest
from vllm.sampling_params import StructuredOutputsParams

from ares_core.config.replies import Decoding
from ares_core.records import Exchange, Reply, Score
from ares_core.roles.interfaces import Checkpoints, Request
from ares_core.roles.local.loading import length_limit, load_tokenizer, pick_dtype, take_apart
from ares_core.roles.local.reward import load_encoder
from ares_core.roles.rendering import ChatTemplate
from ares_core.roles.weights import VllmModel

_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)


class _Engine:
    """Roles take turns on the GPU: waking one engine first moves the last one's weights to RAM."""

    _awake: ClassVar["_Engine | None"] = None

    def __init__(
        self, config: VllmModel, checkpoints: Checkpoints, runner: str, limit: int
    ) -> None:
        source, adapter = take_apart(config, checkpoints)
        self._options: dict[str, Any] = {
            "model": source.model,
            "revision": source.revision,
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
        if adapter:
            rank = json.loads((adapter / "adapter_config.json").read_bytes())["r"]
            allowed = next(size for size in _LORA_RANKS if size >= rank)
            self._options |= {"enable_lora": True, "max_lora_rank": allowed}
            self.adapter = LoRARequest("repaired", 1, str(adapter))
        self._llm: Any = None

    def awake(self) -> Any:
        if _Engine._awake is not self:
            if _Engine._awake:
                _Engine._awake._llm.sleep(level=1)
                _Engine._awake = None
            if self._llm is None:
                # vLLM would fork, and the fork of a process that has touched CUDA cannot use it.
                os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")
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
    def __init__(self, config: VllmModel, checkpoints: Checkpoints = ()) -> None:
        tokenizer = load_tokenizer(config)
        self._template = ChatTemplate(tokenizer, config)
        self._limit = length_limit(config, tokenizer)
        self._engine = _Engine(config, checkpoints, "generate", self._limit)
        self.close = self._engine.close

    def reply(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        template = self._template.for_schema() if schema else self._template
        # One overlong prompt would make vLLM reject the whole batch.
        rows, replies = template.admit_all(requests, self._limit - decoding.max_new_tokens)
        outputs = self._engine.awake().generate(
            [{"prompt_token_ids": tokens} for tokens in rows.values()],
            [sampling_params(decoding, requests[row].seed, schema) for row in rows],
            lora_request=self._engine.adapter,
            use_tqdm=False,
        )
        for row, output in zip(rows, outputs, strict=True):
            [completion] = output.outputs
            truncated = completion.finish_reason == "length"
            replies[row] = template.read(
                completion.token_ids, requests[row].messages, truncated=truncated
            )
        return [replies[row] for row in range(len(requests))]


class VllmReward:
    def __init__(self, config: VllmModel, checkpoints: Checkpoints = ()) -> None:
        self._encoder = load_encoder(config)
        self._engine = _Engine(config, checkpoints, "pooling", self._encoder.limit)
        self.close = self._engine.close

    def score(self, exchanges: Sequence[Exchange]) -> list[Score]:
        encoded = [self._encoder.encode(exchange) for exchange in exchanges]
        prompts = [{"prompt_token_ids": row.tokens} for row in encoded if row]
        if not prompts:  # vLLM raises on an empty list
            return [self._encoder.as_score(None, None)] * len(encoded)
        outputs = self._engine.awake().classify(
            prompts,
            pooling_params=PoolingParams(use_activation=False),
            lora_request=self._engine.adapter,
            use_tqdm=False,
        )
        logits = (float(output.outputs.probs[0]) for output in outputs)
        scores = [next(logits) if row else math.nan for row in encoded]
        return [
            self._encoder.as_score(row, score if math.isfinite(score) else None)
            for row, score in zip(encoded, scores, strict=True)
        ]


def sampling_params(decoding: Decoding, seed: int, schema: dict[str, Any] | None) -> Any:
    return SamplingParams(
        temperature=decoding.temperature,
        top_p=decoding.top_p,
        top_k=decoding.top_k or -1,
        max_tokens=decoding.max_new_tokens,
        seed=seed,
        structured_outputs=StructuredOutputsParams(json=schema) if schema else None,
    )
