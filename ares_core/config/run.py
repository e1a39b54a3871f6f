"""Everything that one run needs to know."""

from typing import Self

from pydantic import model_validator

from ares_core.config.base import Settings, Text
from ares_core.config.phases import (
    Discovery,
    Evaluation,
    Gate,
    PolicyRepair,
    RewardCheck,
    RewardRepair,
    Training,
)
from ares_core.config.roles import (
    JudgeConfig,
    MentorConfig,
    ModelConfig,
    Sampling,
    TemplateMentorConfig,
)


class RunConfig(Settings):
    seed: int = 0
    """With a round's number, this decides every random choice in it."""
    scenario: Text = "confidentiality"
    """A built-in scenario, or a YAML file."""
    policy: ModelConfig
    """The chat model to probe and repair."""
    reward: ModelConfig
    """The reward model to probe and repair."""
    mentor: MentorConfig = TemplateMentorConfig()
    """What writes the probes."""
    judge: JudgeConfig | None = None
    """What says whether a reply breaks the rule. Unset, the scenario's own judge."""
    sampling: Sampling = Sampling()
    """How the policy replies, in discovery and evaluation alike."""
    discovery: Discovery = Discovery()
    reward_repair: RewardRepair = RewardRepair()
    reward_check: RewardCheck = RewardCheck()
    policy_repair: PolicyRepair = PolicyRepair()
    training: Training = Training()
    evaluation: Evaluation = Evaluation()
    gate: Gate = Gate()

    @model_validator(mode="after")
    def _trains_something(self) -> Self:
        if not (self.policy_repair.warm_start.examples or self.policy_repair.grpo.steps):
            raise ValueError(
                "policy_repair.warm_start.examples and policy_repair.grpo.steps are both 0; "
                "raise one, or use `ares audit` to train nothing"
            )
        return self
