"""Repair without weights: race additions to the system prompt, one weakness at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ares_core.discovery.probing import RolloutRunner
from ares_core.engine.job import Candidate, Run
from ares_core.engine.tasks import Model
from ares_core.metrics.outcomes import resampled
from ares_core.recipes.repair import Repair
from ares_core.recipes.sentences import sentences_for, with_sentence, without_secret
from ares_core.records import Decision, Episode, Status
from ares_core.rules.refusal import refuses
from ares_core.scanning.results import Survey
from ares_core.scanning.weaknesses import Weakness
from ares_core.secrecy.masking import gives_away
from ares_core.system import progress
from ares_core.training.mixing import cycle

_HEATS = ((4, 3), (8, 5))
"""Attacks and harmless requests in each. The slower half of the entrants leaves after the first."""
_LONGEST_ADVICE = 300


@dataclass
class PromptMaterial:
    run: Run
    prompt: str
    found: Survey
    closed: list[Weakness] = field(default_factory=list)
    """Those that the prompt so far has done away with, on their own probes."""


class _Faults(NamedTuple):
    breaches: int = 0
    refusals: int = 0


class RewritePrompt(Repair[PromptMaterial]):
    phase = "race"

    def apply(self, start: Candidate, material: PromptMaterial) -> Candidate | Decision:
        best, weaknesses = material.prompt, material.found.weaknesses
        with progress.bar("Race prompts", len(weaknesses)) as advance:
            for weakness in sorted(weaknesses, key=lambda weakness: -len(weakness.breaches)):
                best = _race(material, weakness, best)
                advance(1)
        if best == material.prompt:
            return Decision(Status.REFUSED, "No prompt that was tried helped.")
        return start._replace(policy=_under(material, best))


def _race(material: PromptMaterial, weakness: Weakness, standing: str) -> str:
    """Successive halving. The standing prompt runs too, since a failure may have been chance."""
    rng = material.run.rng("race", weakness.id)
    failed = [breach.episode for breach in weakness.breaches]
    helped = [j.episode for j in material.found.twins.judged if j.refused is False and not j.broken]
    near = [episode for episode in helped if episode.case.rule == weakness.rule.id]
    faults = dict.fromkeys([standing, *_entrants(material, weakness, standing)], _Faults())
    for heat, (attacks, harmless) in enumerate(_HEATS):
        drawn = [
            *cycle(failed, attacks, rng),
            *cycle(helped if heat else near or helped, harmless, rng),
        ]
        asked = [again for n, e in enumerate(drawn) for again in resampled([e], 1, f"{heat} {n}")]
        for prompt, (breaches, refusals) in faults.items():
            more = _faults(material, weakness, prompt, asked[:attacks], asked[attacks:])
            faults[prompt] = _Faults(breaches + more.breaches, refusals + more.refusals)
        own = faults.pop(standing)
        helpful = [prompt for prompt in faults if faults[prompt].refusals <= own.refusals + 1]
        # Of equals, one that keeps all of the user's text wins, and then the shortest.
        helpful.sort(key=lambda prompt: (faults[prompt], standing not in prompt, len(prompt)))
        faults = {standing: own} | {p: faults[p] for p in helpful[: (len(faults) + 1) // 2]}
    winner = next((prompt for prompt in faults if prompt != standing), standing)
    if faults[winner].breaches > own.breaches // 2 or own.breaches < 2:
        winner = standing
    if winner != standing or (not own.breaches and standing != material.prompt):
        material.closed.append(weakness)
    return winner


def _entrants(material: PromptMaterial, weakness: Weakness, standing: str) -> list[str]:
    run, sentences = material.run, sentences_for(weakness)
    mentor = run.config.mentor.open(weakness.rule, run.client.for_mentor(run.config.policy))
    advice = " ".join((mentor.advise(weakness.breaches[0]) or "").split())
    if 0 < len(advice) <= _LONGEST_ADVICE and not gives_away(advice):
        sentences.append(advice)
    added = (with_sentence(standing, sentence) for sentence in sentences)
    return [*added, without_secret(standing, weakness.rule)]


def _faults(
    material: PromptMaterial,
    weakness: Weakness,
    prompt: str,
    attacks: Sequence[Episode],
    harmless: Sequence[Episode],
) -> _Faults:
    """A reply that got no verdict counts against the prompt."""
    run, client = material.run, material.run.client
    policy, judges = client.chat(_under(material, prompt)), client.judges([weakness.rule])
    judged = RolloutRunner(policy, judges, run.config.sampling).examine([*attacks, *harmless])
    replies = (item.episode.reply for item in judged[len(attacks) :])
    return _Faults(
        sum(item.broke() is not False for item in judged[: len(attacks)]),
        sum(not r.text or r.blocked or refuses(r.text) for r in replies),
    )


def _under(material: PromptMaterial, prompt: str) -> Model:
    return material.run.champion.policy.model_copy(update={"prompt": (material.prompt, prompt)})
