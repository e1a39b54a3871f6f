"""vLLM, in this process, as a back end."""

from typing import Literal

from pydantic import Field, PositiveInt

from ares_core.records.errors import InputError
from ares_core.roles.interfaces import ChatModel, Repairs, RewardModel
from ares_core.roles.weights import Weights


class VllmModel(Weights):
    backend: Literal["vllm"] = "vllm"
    gpu_memory_utilization: float = Field(0.8, gt=0, le=1)
    """The share of GPU memory that the engine takes while awake. One is awake at a time."""
    tensor_parallel_size: PositiveInt = 1
    """GPUs to split the model across."""

    extra = "vllm"

    def check(self, where: str) -> None:
        if self.is_adapter:
            raise InputError(
                f"{where}.model is an adapter, and vLLM's one place for those is kept for repairs. "
                "Merge it into its base model, or use the transformers back end."
            )
        super().check(where)

    def open_chat(self, repairs: Repairs) -> ChatModel:
        from ares_core.roles.local.engine import VllmChat

        return VllmChat(self, repairs)

    def open_reward(self, repairs: Repairs) -> RewardModel:
        from ares_core.roles.local.engine import VllmReward

        return VllmReward(self, repairs)
