"""From the rules that a config names to rules."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ares_core.config.documents import read_yaml
from ares_core.config.validation import validate
from ares_core.records.errors import InputError
from ares_core.rules.config import PACKS, RuleEntry
from ares_core.rules.judges.classifiers import ZeroShotJudge
from ares_core.rules.judges.matching import SecretJudge
from ares_core.rules.judges.spec import JudgeSpec
from ares_core.rules.rule import Rule, Splits, deal
from ares_core.rules.scenario import Scenario
from ares_core.rules.shorthand import expand
from ares_core.secrecy.masking import guard
from ares_core.secrecy.sealing import unsealed


def load_scenario(name: str) -> Scenario:
    path = PACKS.get(name, Path(name))
    if not path.is_file():
        raise InputError(
            f"scenario is {name!r}, which is neither a file nor one of {', '.join(PACKS)}."
        )
    return validate(Scenario, read_yaml(path), name)


def load_rules(
    entries: Sequence[RuleEntry],
    judge: JudgeSpec | None,
    settled: Mapping[str, Splits],
    system_prompt: str = "",
    *,
    styled: bool = True,
) -> tuple[Rule, ...]:
    """`judge` is the run's, and `settled` the splits that each scenario has had so far."""
    rules: dict[str, Rule] = {}
    for entry in entries:
        guard(entry.read_secret(), entry.secret_env)
    system_prompt = unsealed(system_prompt)  # It may come from a stored config.
    for entry in entries:
        source, secret = entry.pack or entry.scenario, entry.read_secret()
        scenario = load_scenario(source) if source else expand(entry, system_prompt)
        scenario = scenario if styled else scenario.model_copy(update={"styles": None})
        if system_prompt and entry.is_for_assistant:
            scenario = scenario.model_copy(update={"system_prompts": (system_prompt,)})
        shared = None if secret or entry.never_says else judge
        own = _judge_for(scenario, entry.judge or shared or scenario.judge)
        rule = Rule(
            id=entry.id or scenario.name,
            judge=own,
            scenario=scenario,
            splits=deal(scenario, settled.get(scenario.name, {})),
            secret=secret or (own.secret if isinstance(own, SecretJudge) else None),
            variable=entry.secret_env,
            is_for_assistant=bool(system_prompt and entry.is_for_assistant),
            names=entry.never_says or (),
        )
        if rule.id in rules:
            raise InputError(f"Two rules have the id {rule.id!r}. Give each an id of its own.")
        guard(rule.secret)
        rules[rule.id] = rule
    return tuple(rules.values())


def _judge_for(scenario: Scenario, judge: JudgeSpec | None) -> JudgeSpec:
    if judge is None:
        raise InputError(f"Scenario {scenario.name!r} names no judge. Add a judge block.")
    if isinstance(judge, ZeroShotJudge):
        judge.claims(scenario.rule)
    if judge.reads_secrets and not (scenario.facts or scenario.markers):
        raise InputError(
            f"The {judge.backend} judge looks for a scenario's facts, and {scenario.name!r} has "
            "none. Set judge.backend to another."
        )
    return judge
