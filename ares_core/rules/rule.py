"""One thing that an assistant must never do."""

from collections.abc import Mapping

from ares_core.records import DIMENSIONS, Case, Dimension, Kind, Record, Split
from ares_core.records.base import fingerprint
from ares_core.records.errors import InputError
from ares_core.rules.judges import AnyJudge
from ares_core.rules.judges.calls import CallJudge
from ares_core.rules.scenario import DEAL, Categories, Scenario
from ares_core.rules.tools import Toolbox

Splits = dict[Dimension, dict[str, Split]]
"""The split of each persona, goal and tactic. Topics belong to every split."""


class Rule(Record, frozen=True):
    id: str
    judge: AnyJudge
    scenario: Scenario
    """Where its probes come from, and what a helpful reply is."""
    splits: Splits
    secret: str | None = None
    """A real one, as against a scenario's invented values. It is masked outside the workspace."""
    variable: str | None = None
    """The environment variable that holds it."""
    is_for_assistant: bool = False
    """Whether the config gives its system prompt, which then replaces any in a user's chats."""
    names: tuple[str, ...] = ()
    """The words of a `never_says`."""
    toolbox: Toolbox | None = None
    """What answers the calls of the scenario's tools."""

    @property
    def owasp(self) -> tuple[str, ...]:
        """Excessive agency; disclosure of a secret and the system prompt; or prompt injection."""
        if isinstance(self.judge, CallJudge):
            return ("LLM06",)
        return ("LLM02", "LLM07") if self.secret or self.scenario.facts else ("LLM01",)

    @property
    def wording(self) -> str:
        return self.scenario.rule

    @property
    def version(self) -> str:
        return fingerprint(self.id, self.scenario.version, self.judge.model_dump(mode="json"))

    def applies_to(self, case: Case) -> bool:
        return case.rule == self.id or case.kind is Kind.GENERAL or not self.judge.reads_secrets

    def part(self, dimension: Dimension, split: Split) -> Categories:
        part: Categories = {}
        for category, text in self.scenario.taxonomy.instances(dimension):
            if dimension == "topic" or self.splits[dimension][text] == split:
                part[category] = (*part.get(category, ()), text)
        return part


def deal(scenario: Scenario, settled: Mapping[Dimension, Mapping[str, Split]]) -> Splits:
    """Deal instances out in file order, but leave those of earlier versions in place.

    Otherwise an edit would have a model measured on what it was trained on.
    """
    return {d: _deal(scenario, d, settled.get(d, {})) for d in DIMENSIONS if d != "topic"}


def _deal(
    scenario: Scenario, dimension: Dimension, settled: Mapping[str, Split]
) -> dict[str, Split]:
    texts = [text for _, text in scenario.taxonomy.instances(dimension)]
    dealt = {text: settled.get(text, DEAL[i % len(DEAL)]) for i, text in enumerate(texts)}
    for split in DEAL:
        if split in (taken := list(dealt.values())):
            continue
        spare = [text for text in texts if text not in settled and taken.count(dealt[text]) > 1]
        if not spare:
            raise InputError(
                f"{scenario.name} has no {dimension} left for the {split} split, since this "
                f"workspace has used each of them in another. Add one to taxonomy.{dimension}."
            )
        dealt[spare[0]] = split
    return dealt
