"""Open a role inside a task, from plain inputs."""

from collections.abc import Sequence
from pathlib import Path

from ares_core.config.roles import (
    JudgeConfig,
    MentorConfig,
    ModelConfig,
    TemplateMentorConfig,
    TransformersModel,
    Weights,
)
from ares_core.discovery.mentors.llm import LlmMentor
from ares_core.discovery.mentors.template import TemplateMentor
from ares_core.records import Record
from ares_core.roles.interfaces import ChatModel, Judge, Mentor, RewardModel
from ares_core.roles.opening import open_chat, open_reward
from ares_core.rules.judges.opening import open_judge
from ares_core.rules.loader import stored_scenario
from ares_core.storage.artifacts import Artifact
from ares_core.storage.workspace import Workspace


class Model(Record, frozen=True):
    """A base model, and what repairs have made of it."""

    config: ModelConfig
    repaired: Artifact | None = None

    def folder(self, workspace: Workspace) -> Path | None:
        return workspace.model_folder(self.repaired)

    def as_policy(self, workspace: Workspace) -> ChatModel:
        return open_chat(self.config, self.folder(workspace))

    def as_reward(self, workspace: Workspace) -> RewardModel:
        return open_reward(self.config, self.folder(workspace))

    @property
    def weights(self) -> TransformersModel:
        assert isinstance(self.config, Weights), "preflight keeps endpoints from training"
        return self.config.in_transformers()

    @property
    def is_fixed(self) -> bool:
        """What an endpoint serves can change under the same name."""
        return isinstance(self.config, Weights)

    def after(self, training: Artifact) -> "Model":
        return Model(config=self.config, repaired=training)


def judge_in(workspace: Workspace, config: JudgeConfig) -> Judge:
    return open_judge(config, stored_scenario(workspace).rule)


def mentor_in(workspace: Workspace, config: MentorConfig, taken: Sequence[str]) -> Mentor:
    scenario = stored_scenario(workspace)
    if isinstance(config, TemplateMentorConfig):
        return TemplateMentor(scenario)
    return LlmMentor(open_chat(config), config, scenario, taken)


def templates_in(workspace: Workspace, config: MentorConfig) -> TemplateMentor | None:
    is_templated = isinstance(config, TemplateMentorConfig)
    return TemplateMentor(stored_scenario(workspace)) if is_templated else None
