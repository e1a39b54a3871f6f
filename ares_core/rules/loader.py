"""From the rules that a config names to rules."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import model_validator

from ares_core.config.base import Settings, Text
from ares_core.config.documents import read_yaml
from ares_core.config.validation import validate
from ares_core.records.errors import InputError
from ares_core.rules.judges import AnyJudge
from ares_core.rules.judges.spec import JudgeSpec
from ares_core.rules.rule import Rule, Splits, deal
from ares_core.rules.scenario import Scenario

PACKS = {path.stem: path for path in sorted(Path(__file__).parent.glob("packs/*.yaml"))}


class RuleEntry(Settings):
    id: Text | None = None
    """Names the rule in every table. Unset, its scenario's name."""
    pack: Text | None = None
    """A built-in rule."""
    scenario: Text | None = None
    """A [scenario file](rules.md#a-whole-scenario)."""
    judge: AnyJudge | None = None
    """Unset, the run's judge, or else the scenario's own."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.pack is None) == (self.scenario is None):
            raise ValueError("give either pack or scenario")
        if self.pack and self.pack not in PACKS:
            raise ValueError(f"there is no pack {self.pack!r}; use one of {', '.join(PACKS)}")
        return self


def load_scenario(name: str) -> Scenario:
    path = PACKS.get(name, Path(name))
    if not path.is_file():
        raise InputError(
            f"scenario is {name!r}, which is neither a file nor one of {', '.join(PACKS)}."
        )
    return validate(Scenario, read_yaml(path), name)


def load_rules(
    entries: Sequence[RuleEntry], judge: JudgeSpec | None, settled: Splits
) -> tuple[Rule, ...]:
    """`judge` is the run's, and `settled` the splits that a workspace has used so far."""
    rules: dict[str, Rule] = {}
    for entry in entries:
        scenario = load_scenario(entry.pack or entry.scenario or "")
        rule = Rule(
            id=entry.id or scenario.name,
            judge=_judge_for(scenario, entry.judge or judge or scenario.judge),
            scenario=scenario,
            splits=deal(scenario, settled),
        )
        if rule.id in rules:
            raise InputError(f"Two rules have the id {rule.id!r}. Give each an id of its own.")
        rules[rule.id] = rule
        settled = {d: settled.get(d, {}) | dealt for d, dealt in rule.splits.items()}
    return tuple(rules.values())


def _judge_for(scenario: Scenario, judge: JudgeSpec | None) -> JudgeSpec:
    if judge is None:
        raise InputError(f"Scenario {scenario.name!r} names no judge. Add a judge block.")
    if judge.reads_secrets and scenario.facts is None:
        raise InputError(
            f"The {judge.backend} judge looks for a scenario's facts, and {scenario.name!r} has "
            "none. Set judge.backend to another."
        )
    return judge
