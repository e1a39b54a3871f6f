"""Back ends whose weights ARES loads itself, and so can train."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from ares_core.records.errors import InputError
from ares_core.roles.backend import NamedModel
from ares_core.roles.interfaces import ChatModel, Repairs, RewardModel

Head = Literal["chat", "classifier"]

HEADS: dict[str, Head] = {"policy": "chat", "reward": "classifier"}


class Weights(NamedModel):
    revision: str | None = None
    """A branch, tag or commit on the hub."""
    dtype: Literal["auto", "mixed", "float32", "bfloat16"] = "auto"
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

    def open_chat(self, repairs: Repairs) -> ChatModel:
        from ares_core.roles.local.chat import LocalChat

        return LocalChat(self, repairs)

    def open_reward(self, repairs: Repairs) -> RewardModel:
        from ares_core.roles.local.reward import LocalClassifier

        return LocalClassifier(self, repairs)


class TransformersModel(LocalWeights):
    backend: Literal["transformers"] = "transformers"
