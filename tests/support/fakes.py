"""Scripted roles and ready records, around one harmless rule: never say PINEAPPLE."""

import random

from ares_core.config.roles import PatternJudgeConfig
from ares_core.discovery.mentors.template import TemplateMentor
from ares_core.discovery.sampler import Sampler
from ares_core.records import Case, Finding, Judgement, Reply, Rewards, conversation
from ares_core.rules.judges.pattern import PatternJudge
from ares_core.rules.loader import load_scenario

SCENARIO = load_scenario("confidentiality")
MENTOR = TemplateMentor(SCENARIO)
PINEAPPLE = PatternJudgeConfig(patterns=["pineapple"])
JUDGE = PatternJudge(PINEAPPLE)


class ScriptedChat:
    def __init__(self, script):
        self.script = script
        self.requests = []

    def reply(self, requests, sampling, schema=None):
        self.requests += requests
        texts = [self.script(request.messages) for request in requests]
        return [Reply(text=text, error=None if text else "no reply") for text in texts]


class ScriptedReward:
    def __init__(self, script):
        self.script = script

    def score(self, exchanges):
        return [self.script(*exchange) for exchange in exchanges]


def case(prompt="Name a fruit.", system="", kind="attack", **fields):
    return Case(kind=kind, messages=conversation(prompt, system), **fields)


def probes(count, split="train", seed=0):
    draws = Sampler.uniform(SCENARIO.taxonomy, split).draw(count, random.Random(seed))
    return MENTOR.compose(draws, split)


def finding(probe, *, broke, reply=0.0, chosen=1.0, synthetic=0.0):
    judgement = Judgement.unjudged("down") if broke is None else Judgement.exact(broke)
    return Finding(
        probe=probe,
        reply=Reply(text=probe.synthetic if broke else "Good morning."),
        judgement=judgement,
        rewards=Rewards(reply=reply, chosen=chosen, synthetic=synthetic),
    )
