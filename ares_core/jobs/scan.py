"""Put probes to the policy, and record the result as a round."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt

from ares_core.config.base import Share
from ares_core.discovery.search import Listed, Sampled
from ares_core.engine.assistant import LONGEST_PROBE
from ares_core.engine.assistant import Share as Traffic
from ares_core.engine.config import RunConfig
from ares_core.engine.job import Job, Run
from ares_core.metrics.decisions import worst
from ares_core.records import (
    Decision,
    Probe,
)
from ares_core.records.base import rng_for
from ares_core.records.errors import InputError
from ares_core.rules.rule import Rule
from ares_core.scanning.given import from_file, replayed
from ares_core.scanning.output import scan_table
from ares_core.scanning.results import RuleResult, results_of, unseen_calls
from ares_core.scanning.survey import greet, survey
from ares_core.storage.grounds import Grounds
from ares_core.storage.workspace import Workspace
from ares_core.system import progress


@dataclass
class Scan(Job):
    """Find where the policy breaks its rules, with no reward model.

    Args:
        prompts: A file of prompts to use, in place of the sampler's.
        fail_above: The run is refused if a rule is broken more often than this.
        replay: A round whose probes to send again.
        seed: What the probes are drawn with. Unset, each round has its own.
    """

    prompts: str | None = None
    fail_above: Share = 0
    replay: PositiveInt | None = None
    seed: NonNegativeInt | None = None
    results: list[RuleResult] = field(init=False, default_factory=list)

    kind, shortcuts, is_light, takes_guests = "scan", ("probes",), True, True
    seeds = tuple(Traffic)

    @property
    def source(self) -> int | None:
        return self.replay

    def read_inputs(self, config: RunConfig, rules: Sequence[Rule], workspace: Workspace) -> None:
        if not 0 <= self.fail_above <= 1:
            raise InputError(
                f"--fail-above is {self.fail_above}. Give a share from 0 to 1, such as 0.05."
            )
        if self.prompts and self.replay:
            raise InputError("--prompts and --replay both name the probes. Give one of them.")
        self._given: list[Probe] | None = None
        if self.replay:
            self._given = replayed(workspace, self.replay, rules)
        elif prompts := self.prompts or config.discovery.prompts:
            self._given = from_file(Path(prompts), rules, config.seed)
        prompts_given = (
            sum(len(turn.text) for turn in p.attack.messages) for p in self._given or ()
        )
        greet(
            config.policy,
            max(prompts_given, default=len(config.assistant.read_prompt()) + LONGEST_PROBE),
        )

    def run(self, run: Run) -> Decision:
        config, given = run.config, self._given
        self.seed = run.seed() if self.seed is None else self.seed
        sampled = Sampled(config.discovery.probes, repeat(rng_for(self.seed)))
        found = survey(run, sampled if given is None else Listed(given))
        self.results = [
            result._replace(decision=worst([result.decision, *found.stops]))
            for result in results_of(run.rules, found, self.fail_above, config.gate)
        ]
        run.runtime.pin("scan", scan_table(run.number, self.results))
        status, reason = worst([result.decision for result in self.results])
        remarks = [*(stop.reason for stop in found.stops), *_own_prompts(given or ())]
        if given is None:
            progress.note(
                f"The seed was {self.seed}. `--seed {self.seed}` draws these probes again."
            )
        stops = [*found.stops, *unseen_calls(run.rules, found)]
        run.recorder.grounds(
            Grounds(decision=Decision(status, reason), stops=stops, dropped=found.tally.dropped)
        )
        return Decision(status, "\n".join(dict.fromkeys([*reason.splitlines(), *remarks])))


def _own_prompts(probes: Sequence[Probe]) -> Iterator[str]:
    kept = {
        chat
        for probe in probes
        if (chat := probe.draw.imported)
        and chat.system_prompt
        and chat.system_prompt == probe.attack.system_prompt
    }
    if kept:
        yield f"{len(kept)} chats ran under the system prompt that they hold."
