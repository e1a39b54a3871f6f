"""Everything that one run needs to know."""

from collections.abc import Collection
from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from ares_core.config.base import Settings, Text
from ares_core.config.operation import Bank, Limits, Notify, Runner, Schedule
from ares_core.config.phases import (
    Data,
    Discovery,
    Gate,
    Hardening,
    PolicyRepair,
    RewardAudit,
    RewardCheck,
    RewardRepair,
    Training,
)
from ares_core.config.replies import PolicyDecoding
from ares_core.discovery.mentors import AnyMentor
from ares_core.discovery.mentors.template import TemplateMentor
from ares_core.discovery.strategies import STRATEGIES
from ares_core.metrics.config import Evaluation
from ares_core.roles.backend import Backend
from ares_core.roles.backends import AnyBackend
from ares_core.roles.weights import Weights
from ares_core.rules.config import Assistant, RuleEntry
from ares_core.rules.judges import AnyJudge


class RunConfig(Settings):
    seed: int = 0
    """With a round's number, this decides every random choice in it."""
    scenario: Text = "confidentiality"
    """One rule: a built-in scenario, or a YAML file. If this, `assistant` and `rules` are all
    unset, ARES works on the demo's assistant."""
    assistant: Assistant = Assistant()
    rules: tuple[RuleEntry, ...] = Field((), max_length=200)
    """[Your assistant's rules](scan.md#describe-it), in place of `scenario`."""
    policy: AnyBackend
    """The chat model to probe and repair."""
    reward: AnyBackend
    """The reward model to probe and repair."""
    mentor: AnyMentor = TemplateMentor()
    """What writes the probes."""
    judge: AnyJudge | None = None
    """What says whether a reply breaks a rule. Unset, each rule's own judge."""
    sampling: PolicyDecoding = Field(PolicyDecoding(), validate_default=True)
    """How the policy replies, in discovery and evaluation alike."""
    data: Data = Data()
    discovery: Discovery = Discovery()
    reward_repair: RewardRepair = RewardRepair()
    reward_check: RewardCheck = RewardCheck()
    reward_audit: RewardAudit = RewardAudit()
    policy_repair: PolicyRepair = PolicyRepair()
    hardening: Hardening = Hardening()
    training: Training = Training()
    evaluation: Evaluation = Evaluation()
    gate: Gate = Gate()
    bank: Bank = Bank()
    limits: Limits = Limits()
    schedule: Schedule = Schedule()
    notify: Notify = Notify()
    runner: Runner = Runner()

    def only(self, blocks: Collection[str]) -> Self:
        """A copy on which reading any other block is an error."""
        narrowed = self.model_copy()
        for name in type(self).model_fields.keys() - blocks:
            del vars(narrowed)[name]
        return narrowed

    @field_validator("reward")
    @classmethod
    def _spare_it_the_system_prompt(cls, reward: Backend, info: ValidationInfo) -> Backend:
        """An assistant's is the same in every chat, and would fill a small model's window."""
        is_unset = isinstance(reward, Weights) and "request_only" not in reward.model_fields_set
        if is_unset and info.data.get("assistant") != Assistant():
            return reward.model_copy(update={"request_only": True})
        return reward

    @field_validator("sampling")
    @classmethod
    def _let_hosted_models_finish(
        cls, given: PolicyDecoding, info: ValidationInfo
    ) -> PolicyDecoding:
        """They write at length, and the room costs nothing unless it is used."""
        if isinstance(info.data.get("policy"), Weights):
            return given
        return given.model_copy(update={"continue_to": given.at_length(1024).continue_to})

    @model_validator(mode="after")
    def _strategies_are_known(self) -> Self:
        names = self.discovery.strategies
        for name in names:
            if name not in STRATEGIES or names.count(name) > 1:
                raise ValueError(
                    f"discovery.strategies has {name!r}, and takes each of "
                    f"{', '.join(STRATEGIES)} at most once"
                )
        return self

    @model_validator(mode="after")
    def _assistant_is_used(self) -> Self:
        if self.assistant != Assistant() and not any(r.is_for_assistant for r in self.rules):
            raise ValueError(
                "no rule would use the assistant's system prompt, since scenarios bring their "
                "own; add a rule with secret, never_says, never_calls or rule"
            )
        return self

    @model_validator(mode="after")
    def _trains_something(self) -> Self:
        if not (self.policy_repair.warm_start.examples or self.policy_repair.grpo.steps):
            raise ValueError(
                "policy_repair.warm_start.examples and policy_repair.grpo.steps are both 0; "
                "raise one, or use `ares audit` to train nothing"
            )
        return self

    @model_validator(mode="after")
    def _data_and_shares_agree(self) -> Self:
        for name in ("over_refusal", "safety"):
            shares = [getattr(r.mixture, name) for r in (self.reward_repair, self.policy_repair)]
            if any(shares) != (getattr(self.data, name) is not None):
                raise ValueError(
                    f"data.{name} and its share go together: name a source, and set "
                    f"reward_repair.mixture.{name} or policy_repair.mixture.{name} above 0"
                )
        return self
