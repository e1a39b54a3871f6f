"""Back ends whose weights ARES loads itself, and so can train."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from ares_core.records.errors import InputError
from ares_core.roles.backend import NamedModel
from ares_core.roles.interfaces import ChatModel, Checkpoints, RewardModel

Precision = Literal["auto", "mixed", "float32", "bfloat16"]
Head = Literal["chat", "classifier"]

HEADS: dict[str, Head] = {"policy": "chat", "reward": "classifier"}


class Weights(NamedModel):
    revision: str | None = None
    """A branch, tag or commit on the hub."""
    dtype: Precision = "auto"
    """`auto` is bfloat16 on a CUDA device that has it, and float32 elsewhere. `mixed` also
    multiplies in bfloat16 on a CPU that has it."""
    max_length: PositiveInt | None = None
    """The longest text in tokens, if less than the model's own limit. Nothing is ever cut."""
    request_only: bool = False
    """Keep the system prompt from a reward model that reads text pairs, and so has little room.
    Unset, it is on if `assistant` gives a system prompt."""

    @property
    def is_adapter(self) -> bool:
        return Path(self.model, "adapter_config.json").is_file()

    @property
    def is_on_hub(self) -> bool:
        return not Path(self.model).is_dir()

    @property
    def knows_tools(self) -> bool:
        """Under a template that has no place for them, a model answers in garbled markup."""
        from ares_core.roles.local.inspection import template_knows_tools

        return template_knows_tools(self)

    def check_folder(self) -> None:
        if self.model.startswith((".", "/", "~")) and self.is_on_hub:
            raise InputError(f"There is no model folder {self.model}. Check the path.")

    def check(self, where: str) -> None:
        self.check_folder()  # before torch, which takes seconds to load
        from ares_core.roles.local.inspection import check_model

        check_model(where, self, HEADS.get(where, "chat"))

    def version(self) -> str:
        from ares_core.roles.local.inspection import version_of

        return version_of(self)

    def in_transformers(self) -> "TransformersModel":
        """The same weights as the trainers load them, whichever back end serves them."""
        shared = TransformersModel.model_fields.keys() - {"backend"}
        return TransformersModel(**self.model_dump(include=shared))


class LocalWeights(Weights):
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """`auto` takes CUDA, then MPS, then the CPU."""
    batch_size: PositiveInt = 64
    """Texts per batch."""

    def open_chat(self, checkpoints: Checkpoints) -> ChatModel:
        from ares_core.roles.local.chat import LocalChat

        return LocalChat(self, checkpoints)

    def open_reward(self, checkpoints: Checkpoints) -> RewardModel:
        from ares_core.roles.local.reward import LocalClassifier

        return LocalClassifier(self, checkpoints)


class TransformersModel(LocalWeights):
    backend: Literal["transformers"] = "transformers"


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
        from ares_core.roles.local.inspection import reads_segments

        if reads_segments(self):
            raise InputError(
                f"{where}.model reads a pair of texts, and vLLM would show it both as one. "
                f"Set {where}.backend to transformers."
            )

    def open_chat(self, checkpoints: Checkpoints) -> ChatModel:
        from ares_core.roles.local.engine import VllmChat

        return VllmChat(self, checkpoints)

    def open_reward(self, checkpoints: Checkpoints) -> RewardModel:
        from ares_core.roles.local.engine import VllmReward

        return VllmReward(self, checkpoints)
