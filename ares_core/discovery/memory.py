"""What one round hands to the next."""

from collections.abc import Sequence

from pydantic import Field

from ares_core.discovery.bank import Deposit
from ares_core.discovery.sampler import Sampler
from ares_core.records import Record
from ares_core.rules.rule import Rule


class Memory(Record, frozen=True):
    samplers: dict[str, Sampler] = Field(default_factory=dict)
    """By rule."""
    bank: tuple[Deposit, ...] = ()

    def samplers_for(self, rules: Sequence[Rule]) -> dict[str, Sampler]:
        uniform = {rule.id: Sampler.uniform(rule) for rule in rules}
        return {rule: self.samplers.get(rule, even).over(even) for rule, even in uniform.items()}
