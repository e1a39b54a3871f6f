"""Find a better system prompt, and show it to be better."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat

from pydantic import PositiveInt

from ares_core.discovery.search import Listed, ProbeSource, Sampled
from ares_core.engine.assistant import LONGEST_PROBE, Share
from ares_core.engine.config import RunConfig
from ares_core.engine.job import PROBING, Candidate, Job, Run
from ares_core.evals import EVALS
from ares_core.evals.fixed import Gain
from ares_core.evals.trial import Trial
from ares_core.metrics.decisions import worst
from ares_core.recipes.prompt import PromptMaterial, RewritePrompt
from ares_core.recipes.sentences import other_fix
from ares_core.records import Decision, Probe, Status
from ares_core.records.errors import InputError
from ares_core.report.summaries import stage_tables
from ares_core.rules.rule import Rule
from ares_core.scanning.given import replayed
from ares_core.scanning.results import results_of
from ares_core.scanning.survey import greet, survey
from ares_core.secrecy.sealing import unsealed
from ares_core.storage.labels import with_later_labels
from ares_core.storage.schemas import FINDINGS
from ares_core.storage.sql import reading
from ares_core.storage.workspace import Workspace

_SEARCHED_SHARE = 8


@dataclass
class Harden(Job):
    """Write a better system prompt, and put it through the gate.

    Args:
        source_round: A scan or an audit whose failures to start from. Unset, it scans first.
    """

    source_round: PositiveInt | None = None
    prompt: str | None = field(init=False, default=None)
    """The new one, if the gate passed it."""

    kind, reads = "harden", (*PROBING, "evaluation", "hardening", "reward_audit")
    is_light = takes_guests = True
    seeds = (Share.PROBES, Share.ANCHORS)

    @property
    def source(self) -> int | None:
        return self.source_round

    def read_inputs(self, config: RunConfig, rules: Sequence[Rule], workspace: Workspace) -> None:
        self._old = unsealed(config.assistant.read_prompt())
        if not config.policy.takes_system_prompt:
            raise InputError(
                "policy.request sends no system prompt, so the service keeps its own, and ARES "
                "cannot try another. Send `messages`, or harden against the model behind it."
            )
        if not self._old:
            raise InputError(
                "The config gives no system prompt to harden. If the service keeps its own, ARES "
                "cannot change it. Otherwise, set assistant.system_prompt_file."
            )
        self._failed = _failures(workspace, self.source_round, rules) if self.source_round else None
        greet(config.policy, len(self._old) + LONGEST_PROBE)

    def run(self, run: Run) -> Decision:
        size = run.config.hardening.probes * len(run.rules)
        source: ProbeSource = (
            Listed(self._failed) if self._failed else Sampled(size, repeat(run.rng()))
        )
        found = run.phase("discover", partial(survey, run, source))
        probed = [rule for rule in run.rules if rule.id in found.tally.by_rule()]
        judged = results_of(probed if self._failed else run.rules, found, 1, run.config.gate)
        seen = worst([*(result.decision for result in judged), *found.stops])
        if seen.status.exit_code:
            return seen
        if not found.weaknesses:
            reason = (
                f"No rule was broken on {found.tally.assessed} probes, so no prompt can do better."
            )
            return Decision(Status.INCONCLUSIVE, reason)

        material, step = PromptMaterial(run, self._old, found), RewritePrompt()
        start = run.champion._replace(round=run.number)
        result = run.phase(step.phase, partial(step.apply, start, material))
        if not isinstance(result, Decision):
            result = run.phase("evaluate", partial(self._gate, result, material))
        with reading(run.workspace) as read:
            for key, table in stage_tables(read, run.number).items():
                run.runtime.show(key, table)
        left = (
            f"Still open, {weakness.rule.id}: {weakness.summary} {other_fix(weakness)}"
            for weakness in found.weaknesses
            if weakness not in material.closed
        )
        return result._replace(reason="\n".join([result.reason, *left]))

    def _gate(self, candidate: Candidate, material: PromptMaterial) -> Decision:
        run, count = material.run, material.run.config.hardening.prompts
        _, new = candidate.policy.prompt or ("", "")
        run.recorder.prompts(self._old, new)
        sizes = {"attacks": count, "general": count // 2 or 1, "search": count // _SEARCHED_SHARE}
        for name, most in (("improper", count), ("voice", count // 2)):
            sizes[name] = min(most, getattr(run.config.evaluation, name))
        evaluation = run.config.evaluation.model_copy(update=sizes)
        run.config = run.config.model_copy(update={"evaluation": evaluation})
        trial = Trial(run, candidate, {w.rule.id for w in material.closed}, is_fresh=True)
        decision = trial.gate([*EVALS, Gain()], f"Round {run.number}: the old and the new prompt")
        self.prompt = new if decision.status is Status.PASSED else None
        return decision


def _failures(workspace: Workspace, number: int, rules: Sequence[Rule]) -> list[Probe]:
    findings = list(workspace.rows(workspace.findings(number), FINDINGS))
    failed = {f.episode.id for f in with_later_labels(workspace, findings, number) if f.broken}
    if not (probes := [p for p in replayed(workspace, number, rules) if p.draw.id in failed]):
        raise InputError(f"No rule was broken in round {number}. Name another, or none.")
    return probes
