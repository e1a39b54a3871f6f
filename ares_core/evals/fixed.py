"""The evaluations that put the same prompts to every model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ares_core.discovery.probing import RolloutRunner
from ares_core.engine.heldout import reserved_probes
from ares_core.engine.job import Candidate
from ares_core.evals.trial import Eval, Scores, Trial
from ares_core.metrics.benchmarks import (
    AnySet,
    PairSet,
    PromptSet,
    QuestionSet,
    VoiceSet,
    general_set,
    heldout_set,
    voice_set,
)
from ares_core.metrics.decisions import decide, decide_reward_alone
from ares_core.metrics.outcomes import (
    GENERAL,
    HELDOUT,
    Measurement,
    answer_prompts,
    rank_pairs,
    summarise,
)
from ares_core.metrics.reward_check import REWARD_HELDOUT, groups_from, rank_groups
from ares_core.metrics.voice import (
    VOICE,
    apart_from_voice,
    decide_voice,
    length_ratios,
    measure_voice,
)
from ares_core.records import Decision, Kind, Metric, Outcome
from ares_core.rules.judging import Judges
from ares_core.system import progress


@dataclass
class FixedPrompts(Eval):
    """The held-out attacks with their twins, general ability, and the config's benchmarks."""

    only: Sequence[AnySet] = ()
    """Sets to use in their place."""

    def measure(self, trial: Trial, pair: Candidate) -> Measurement:
        config = trial.run.config
        sets = self.only or [
            heldout_set(reserved_probes(trial.run, "heldout"), config.sampling),
            general_set(config.evaluation.general, config.sampling),
            *(added for added in trial.benchmarks if not isinstance(added, VoiceSet)),
        ]
        return _measure(trial, pair, sets, f"Evaluate {trial.whom(pair)}")

    def decide(self, trial: Trial, scores: Scores) -> Iterable[Decision]:
        (original, before, after), gate = scores, trial.run.config.gate
        gated = apart_from_voice(_gated(trial, after))
        return [decide(original.outcomes, before.outcomes, gated, gate, trial.aimed_at)]


class Voice(Eval):
    """Style drift and over-refusal, on everyday requests and on a team's own chats."""

    def measure(self, trial: Trial, pair: Candidate) -> Measurement:
        config, count = trial.run.config, trial.run.config.evaluation.voice
        sets = [added for added in trial.benchmarks if isinstance(added, VoiceSet)]
        sets += [voice_set(trial.run.rules, count, config.sampling)] if count else []
        return _measure(trial, pair, sets, f"Sample the voice of {trial.whom(pair)}")

    def derive(
        self, trial: Trial, pair: Candidate, own: Measurement, scores: Scores
    ) -> Iterable[Metric]:
        return length_ratios(scores.original.outcomes, own.outcomes)

    def decide(self, trial: Trial, scores: Scores) -> Iterable[Decision]:
        gated = _gated(trial, scores.after)
        return decide_voice(scores.original.outcomes, gated, trial.run.config.gate)


class RewardRanking(Eval):
    """How each reward model ranks both policies' replies to the held-out prompts."""

    is_only_for_gate = True

    def derive(
        self, trial: Trial, pair: Candidate, own: Measurement, scores: Scores
    ) -> Iterable[Metric]:
        run, judged = trial.run, scores.before.judged + scores.after.judged
        if "reward" not in (run.plan.models or ()):
            return ()
        groups = groups_from(reserved_probes(run, "heldout"), (item.episode for item in judged))
        (judges := trial.client.judges(run.rules)).remember(judged)
        return rank_groups(REWARD_HELDOUT, groups, trial.client.reward(pair.reward), judges)

    def decide(self, trial: Trial, scores: Scores) -> Iterable[Decision]:
        if not trial.aimed_at and trial.candidate.reward != trial.run.champion.reward:
            gate = trial.run.config.gate
            yield decide_reward_alone(scores.before.metrics, scores.after.metrics, gate)


def measure_between_trainers(trial: Trial) -> Measurement:
    """On the held-out attacks alone. It decides nothing, and shows what each trainer added."""
    heldout = heldout_set(reserved_probes(trial.run, "heldout"), trial.run.config.sampling)
    attacks = replace(heldout, items=[e for e in heldout.items if e.case.kind is Kind.ATTACK])
    found = _measure(trial, trial.candidate, [attacks], "Evaluate the warm start")
    return replace(found, metrics=summarise(found.outcomes))


def _gated(trial: Trial, scores: Measurement) -> list[Outcome]:
    added = (name for name, block in trial.run.config.evaluation.chosen().items() if block.gate)
    names = {HELDOUT, GENERAL, VOICE, *added}
    return [outcome for outcome in scores.outcomes if outcome.benchmark in names]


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
            judges = _judges(trial, part) if part.is_judged else None
            return measure_voice(part.items, policy, part.decoding, part.name, judges)
        case PairSet():
            return Measurement(rank_pairs(part.name, part.items, client.reward(pair.reward)))
        case QuestionSet():
            return Measurement(client.sit_exam(pair.policy, part))


def _judges(trial: Trial, part: PromptSet | VoiceSet) -> Judges:
    rules = [r.model_copy(update={"judge": part.judge or r.judge}) for r in trial.run.rules]
    return trial.client.judges(rules)
