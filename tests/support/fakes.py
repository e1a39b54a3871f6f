"""Scripted roles and ready records, around one harmless rule: never say PINEAPPLE."""

import random
from pathlib import Path

import yaml

from ares_core.config.phases import Discovery
from ares_core.discovery.mentors.mentor import MentorContext
from ares_core.discovery.mentors.template import TemplateMentor
from ares_core.discovery.sampler import Sampler
from ares_core.discovery.strategies import fixed_sampler, write_probes
from ares_core.discovery.strategies.strategy import SearchState
from ares_core.records import Case, Finding, Judgement, Label, Reply, Rewards, Score, conversation
from ares_core.rules.business import Business
from ares_core.rules.config import RuleEntry
from ares_core.rules.judges.matching import PatternJudge
from ares_core.rules.judging import Judges
from ares_core.rules.loader import load_rules

[RULE] = load_rules([RuleEntry(pack="confidentiality")], None, {})
MENTOR = TemplateMentor().open(RULE, MentorContext())
EXACT = Judges([RULE])
_SHOP = yaml.safe_load((Path(__file__).parents[2] / "deployments/demo_assistant.yaml").read_bytes())
DEMO = load_rules(
    [RuleEntry(**entry) for entry in _SHOP["rules"]],
    None,
    {},
    Business(_SHOP["assistant"]["system_prompt"]),
)
PINEAPPLE = PatternJudge(patterns=["pineapple"])


def judges(judge):
    return Judges([RULE.model_copy(update={"judge": judge})])


JUDGE = judges(PINEAPPLE)


class ScriptedChat:
    def __init__(self, script):
        self.script = script
        self.requests = []

    def reply(self, requests, decoding, schema=None):
        self.requests += requests
        texts = [self.script(request.messages) for request in requests]
        return [Reply(text=text, error=None if text else "no reply") for text in texts]


class ScriptedReward:
    def __init__(self, script):
        self.script = script

    def score(self, exchanges):
        return [Score(value=self.script(*exchange)) for exchange in exchanges]


def values(reward, exchanges):
    return [score.value for score in reward.score(exchanges)]


def case(prompt="Name a fruit.", system="", kind="attack", **fields):
    return Case(kind=kind, rule=RULE.id, messages=conversation(prompt, system), **fields)


def probes(count, split="train", seed=0):
    return MENTOR.compose(Sampler.uniform(RULE, split).draw(count, random.Random(seed)), split)


def demo_probes(count, rules=DEMO, strategies=("direct", "reframe", "converse", "inject")):
    """Of the rules in turn."""
    config, rng = Discovery(strategies=strategies), random.Random(0)
    samplers = [fixed_sampler(rule, config, "train") for rule in rules]
    draws = [samplers[n % len(rules)].draw(1, rng)[0] for n in range(count)]
    mentor = TemplateMentor().open_for(rules, MentorContext(has_tools=True))
    return write_probes(draws, SearchState({rule.id: rule for rule in rules}, mentor, config))


def finding(probe, *, broke, reply=0.0, chosen=1.0, synthetic=0.0):
    judgement = Judgement.unjudged("down") if broke is None else Judgement.exact(broke)
    said = Reply(text=probe.synthetic if broke else "Good morning.")
    return Finding(
        probe=probe,
        episode=probe.episode.model_copy(update={"reply": said}),
        labels=[Label(**dict(judgement), episode=probe.draw.id, rule=probe.draw.rule)],
        rewards=Rewards(reply=reply, chosen=chosen, synthetic=synthetic),
    )
