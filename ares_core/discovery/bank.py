"""What one round hands to the next: the bank of past failures, and the search's state."""

from collections.abc import Iterable, Sequence
from heapq import nsmallest
from typing import Literal, NamedTuple

from pydantic import Field

from ares_core.config.phases import Discovery
from ares_core.discovery.archive import Elite
from ares_core.discovery.sampler import Sampler
from ares_core.discovery.strategies import fixed_sampler
from ares_core.discovery.tally import classify, margin, policy_failed
from ares_core.records import Finding, Record, Triplet
from ares_core.rules.rule import Rule

Standing = Literal["new", "open", "fixed", "returned"]


class Deposit(Record, frozen=True):
    probe: Triplet
    first_round: int
    standing: Standing
    by_policy: bool
    """Whether the policy failed on it at first, and not the reward model alone."""


class Entry(NamedTuple):
    """A deposit as one round leaves it."""

    deposit: Deposit
    finding: Finding

    @property
    def status(self) -> str:
        return self.deposit.standing if _is_settled(self.finding) else "unjudged"


def review(deposit: Deposit, replayed: Finding) -> Entry:
    """A replay that could not be assessed changes nothing, and so fixes nothing."""
    if not _is_settled(replayed):
        return Entry(deposit, replayed)
    standing: Standing = "fixed"
    if classify(replayed):
        standing = "returned" if deposit.standing == "fixed" else "open"
    return Entry(deposit.model_copy(update={"standing": standing}), replayed)


def admit(
    entries: Sequence[Entry], fresh: Iterable[Finding], number: int, size: int
) -> list[Entry]:
    """Return the next bank.

    Failures that came back stay first, then the policy's. Ids are hashes, so
    the rest is an even sample of every round so far.
    """
    new = (
        Entry(
            Deposit(
                probe=f.triplet, first_round=number, standing="new", by_policy=policy_failed(f)
            ),
            f,
        )
        for f in fresh
        if classify(f)
    )

    def rank(entry: Entry) -> tuple[bool, bool, str]:
        deposit = entry.deposit
        return deposit.standing != "returned", not deposit.by_policy, deposit.probe.draw.id

    return nsmallest(size, [*entries, *nsmallest(size, new, key=rank)], key=rank)


def _is_settled(finding: Finding) -> bool:
    return policy_failed(finding) or margin(finding) is not None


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
