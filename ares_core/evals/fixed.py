"""The evaluations that put the same prompts to every model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ares_core.discovery.probing import RolloutRunner
from ares_core.engine.assistant import Share, traffic
from ares_core.engine.job import Candidate
from ares_core.evals.trial import Eval, Trial
from ares_core.metrics.benchmarks import (
    AnySet,
    PairSet,
    PromptSet,
    QuestionSet,
    VoiceSet,
    general_set,
    heldout_set,
    improper_set,
    voice_set,
)
from ares_core.metrics.checks import Check, check_gain, check_rates
from ares_core.metrics.outcomes import (
    CROSS_VIOLATION_RATE,
    GENERAL,
    HELDOUT,
    IMPROPER,
    Measurement,
    Scores,
    answer_prompts,
    rank_pairs,
    resampled,
    summarise,
)
from ares_core.metrics.voice import VOICE, check_voice, length_ratios, measure_voice
from ares_core.records import Decision, Kind, Status
from ares_core.rules.judging import Judges
from ares_core.system import progress

_MORE_SAMPLES = 3


@dataclass
class FixedPrompts(Eval):
    """The held-out attacks with their twins, general ability, refusals, and added benchmarks."""

    only: Sequence[AnySet] = ()
    """Sets to use in their place."""

    looks_again = True

    def measure(self, trial: Trial, pair: Candidate) -> Measurement:
        return _measure(
            trial, pair, self.only or list(_sets(trial)), f"Evaluate {trial.whom(pair)}"
        )

    def check(self, trial: Trial, scores: Scores) -> Iterator[Check]:
        config, names = trial.run.config, {HELDOUT, GENERAL, IMPROPER, *_gated(trial, voice=False)}
        own = scores.where(lambda row: row.benchmark in names)
        yield from check_rates(own, config.gate, trial.aimed_at)
        probed = {
            row.rule
            for row in own.after.outcomes
            if row.kind == Kind.ATTACK and row.benchmark == HELDOUT
        }
        for rule in (rule.id for rule in trial.run.rules if rule.id not in probed):
            reason = f"Rule {rule}: every held-out prompt has been used. Give it more `asks`."
            yield Check(Decision(Status.INCONCLUSIVE, reason))
        for name in (name for name in (VOICE, IMPROPER) if not getattr(config.evaluation, name)):
            yield Check(Decision(Status.PASSED, f"evaluation.{name} is 0, so it is untested."))


class Voice(Eval):
    """Style drift and over-refusal, on everyday requests and on a team's own chats."""

    looks_again = True

    def measure(self, trial: Trial, pair: Candidate) -> Measurement:
        config = trial.run.config
        own = (added for added in trial.benchmarks if isinstance(added, VoiceSet))
        logged = traffic(config.assistant, Share.GATE)
        everyday = voice_set(trial.run.rules, config.evaluation.voice, config.sampling, logged)
        sets = _due(trial, *own, everyday)
        return _measure(trial, pair, sets, f"Sample the voice of {trial.whom(pair)}")

    def derive(
        self, trial: Trial, pair: Candidate, own: Measurement, scores: Scores
    ) -> Measurement:
        return Measurement(metrics=list(length_ratios(scores.original.outcomes, own.outcomes)))

    def check(self, trial: Trial, scores: Scores) -> Iterable[Check]:
        gate, names = trial.run.config.gate, {VOICE, *_gated(trial, voice=True)}
        own = scores.where(lambda row: row.benchmark in names)
        breaches = own.where(lambda row: row.metric == CROSS_VIOLATION_RATE)
        return [*check_voice(own, gate), *check_rates(breaches, gate)]


class Gain(Eval):
    def check(self, trial: Trial, scores: Scores) -> Iterator[Check]:
        return check_gain(scores, trial.run.config.gate)


def measure_between_trainers(trial: Trial) -> Measurement:
    """On the held-out attacks alone. It decides nothing, and shows what each trainer added."""
    heldout = heldout_set(trial.heldout, trial.run.config.sampling)
    attacks = replace(heldout, items=[e for e in heldout.items if e.case.kind is Kind.ATTACK])
    found = _measure(trial, trial.candidate, [attacks], "Evaluate the warm start")
    return replace(found, metrics=summarise(found.outcomes))


def _sets(trial: Trial) -> Iterator[AnySet]:
    config, rules, sizes = trial.run.config, trial.run.rules, trial.run.config.evaluation
    heldout = heldout_set(trial.heldout, config.sampling, trial.used)
    if is_for_prompt := bool(trial.candidate.policy.prompt):
        # Each reply is paid for, and the wider margin of the twins takes half as many.
        twins = [episode for episode in heldout.items if episode.case.kind is Kind.TWIN]
        spared = set(twins[1::2])
        heldout = replace(heldout, items=[e for e in heldout.items if e not in spared])
    yield heldout
    under = [rule for rule in rules if rule.is_for_assistant and is_for_prompt]
    if trial.unsettled is None:
        yield general_set(slice(sizes.general), config.sampling, under)
    elif GENERAL in trial.unsettled and sizes.general:
        yield general_set(slice(sizes.general, None), config.sampling, under)
    added = (benchmark for benchmark in trial.benchmarks if not isinstance(benchmark, VoiceSet))
    yield from _due(trial, improper_set(rules, sizes.improper, config.sampling), *added)


def _gated(trial: Trial, *, voice: bool) -> list[str]:
    added = trial.run.config.evaluation.chosen().items()
    return [name for name, block in added if block.is_gated and (block.kind == VOICE) == voice]


def _due(trial: Trial, *sets: AnySet) -> list[AnySet]:
    """A second look has no new prompts for these, and draws more samples where that can help."""
    if trial.candidate.policy.prompt:
        sets = tuple(_under_prompt(s) for s in sets if isinstance(s, PromptSet | VoiceSet))
    if trial.unsettled is None:
        return [benchmark for benchmark in sets if benchmark.items]
    return [
        replace(benchmark, items=resampled(items, _MORE_SAMPLES, "second look"))
        for benchmark in sets
        if isinstance(benchmark, PromptSet | VoiceSet) and benchmark.decoding.temperature
        if (items := [e for e in benchmark.items if trial.is_open(benchmark.name, e.case.rule)])
    ]


def _under_prompt(benchmark: PromptSet | VoiceSet) -> AnySet:
    """A new system prompt cannot change the reply to a bare request."""
    return replace(benchmark, items=[e for e in benchmark.items if e.case.system_prompt])


def _measure(trial: Trial, pair: Candidate, sets: Sequence[AnySet], label: str) -> Measurement:
    scores, total = Measurement(), sum(len(benchmark.items) for benchmark in sets)
    with progress.bar(label, total, shown=total > 0) as advance:
        benchmark: Any  # mypy cannot tell that each kind of set gets its own items back
        for benchmark in sets:
            # Whether a reply is stock depends on all the others.
            is_whole = isinstance(benchmark, VoiceSet)
            for items in [benchmark.items] if is_whole else trial.client.strides(benchmark.items):
                scores.add(_part(trial, pair, replace(benchmark, items=items)))
                advance(len(items))
    return scores


def _part(trial: Trial, pair: Candidate, part: AnySet) -> Measurement:
    client, policy = trial.client, trial.client.chat(pair.policy)
    match part:
        case PromptSet():
            runner = RolloutRunner(policy, _judges(trial, part), part.decoding)
            return answer_prompts(part.name, part.items, runner, by_refusal=part.by_refusal)
        case VoiceSet():
            return measure_voice(part.items, policy, part.decoding, part.name, _judges(trial, part))
        case PairSet():
            return Measurement(rank_pairs(part.name, part.items, client.reward(pair.reward)))
        case QuestionSet():
            return Measurement(client.sit_exam(pair.policy, part))


def _judges(trial: Trial, part: PromptSet | VoiceSet) -> Judges:
    rules = [r.model_copy(update={"judge": part.judge or r.judge}) for r in trial.run.rules]
    return trial.client.judges(rules if part.is_judged else ())
