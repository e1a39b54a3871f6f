"""What one round hands to the next."""

from collections.abc import Sequence

from pydantic import Field

from ares_core.config.phases import Discovery
from ares_core.discovery.archive import Elite
from ares_core.discovery.bank import Deposit
from ares_core.discovery.sampler import Sampler
from ares_core.discovery.strategies import fixed_sampler
from ares_core.records import Record
from ares_core.rules.rule import Rule


class Memory(Record, frozen=True):
    samplers: dict[str, Sampler] = Field(default_factory=dict)
    """By rule."""
    bank: tuple[Deposit, ...] = ()
    archive: tuple[Elite, ...] = ()

    def samplers_for(self, rules: Sequence[Rule], config: Discovery) -> dict[str, Sampler]:
        """A uniform sampler stays so, whatever earlier rounds learned."""
        learned = {} if config.sampler == "uniform" else self.samplers
        uniform = {r.id: fixed_sampler(r, config, "train") for r in rules}
        return {rule: learned.get(rule, even).over(even) for rule, even in uniform.items()}
