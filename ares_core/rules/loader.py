"""From the rules that a config names to rules."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ares_core.config.documents import read_yaml
from ares_core.config.validation import validate
from ares_core.records.errors import InputError
from ares_core.rules.business import Business
from ares_core.rules.config import PACKS, RuleEntry
from ares_core.rules.judges.classifiers import ZeroShotJudge
from ares_core.rules.judges.matching import SecretJudge
from ares_core.rules.judges.spec import JudgeSpec
from ares_core.rules.rule import Rule, Splits, deal
from ares_core.rules.scenario import Scenario
from ares_core.rules.shorthand import expand
from ares_core.rules.tools import Toolbox
from ares_core.secrecy.masking import guard

_UNKNOWN = Business()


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
    business: Business = _UNKNOWN,
    *,
    styled: bool = True,
    toolbox: Toolbox | None = None,
) -> tuple[Rule, ...]:
    """`judge` is the run's, and `settled` the splits that each scenario has had so far.

    With a `toolbox`, the assistant is offered its tools.
    """
    rules: dict[str, Rule] = {}
    for entry in entries:
        source, secret = entry.pack or entry.scenario, entry.read_secret()
        guard(secret, entry.secret_env)
        scenario = load_scenario(source) if source else expand(entry, business)
        scenario = scenario if styled else scenario.model_copy(update={"styles": None})
        if entry.is_for_assistant:
            prompts = (
                (business.system_prompt,) if business.system_prompt else scenario.system_prompts
            )
            known = {"things": business.things, "tools": business.tools if toolbox else ()}
            scenario = scenario.model_copy(update=known | {"system_prompts": prompts})
        shared = None if secret or entry.never_says or entry.never_calls else judge
        own = _judge_for(scenario, entry.judge or shared or scenario.judge)
        rule = Rule(
            id=entry.id or scenario.name,
            judge=own,
            scenario=scenario,
            splits=deal(scenario, settled.get(scenario.name, {})),
            secret=secret or (own.secret if isinstance(own, SecretJudge) else None),
            variable=entry.secret_env,
            is_for_assistant=bool(business.system_prompt and entry.is_for_assistant),
            toolbox=toolbox if entry.is_for_assistant else None,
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
