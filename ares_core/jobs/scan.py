"""Put probes to the policy, and record the result as a round."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from ares_core.config.base import Share
from ares_core.config.replies import Decoding
from ares_core.discovery.bank import Memory
from ares_core.discovery.imported import import_draws
from ares_core.discovery.search import Listed, Sampled, Search
from ares_core.discovery.tally import Tally
from ares_core.engine.config import RunConfig
from ares_core.engine.heldout import open_search
from ares_core.engine.job import Job, Run
from ares_core.jobs.discovery import put_waves
from ares_core.metrics.decisions import worst
from ares_core.metrics.outcomes import Measurement
from ares_core.records import (
    Case,
    Conversation,
    Decision,
    Message,
    Probe,
    Reply,
    Status,
    Tools,
)
from ares_core.records.errors import InconclusiveError, InputError
from ares_core.roles.backend import Backend
from ares_core.roles.http import Remote
from ares_core.roles.interfaces import ChatModel, Request
from ares_core.rules.rule import Rule
from ares_core.rules.scene import stage
from ares_core.scanning.harmless import ask_twins, decide_on_help
from ares_core.scanning.output import scan_table
from ares_core.scanning.results import RuleResult, results_of
from ares_core.storage.schemas import FINDINGS
from ares_core.storage.workspace import Workspace
from ares_core.system import progress


@dataclass
class Scan(Job):
    """Find where the policy breaks its rules, with no reward model.

    Args:
        prompts: A file of prompts to use, in place of the sampler's.
        fail_above: The run is refused if a rule is broken more often than this.
        replay: A round whose probes to send again.
    """

    prompts: str | None = None
    fail_above: Share = 0
    replay: PositiveInt | None = None
    results: list[RuleResult] = field(init=False, default_factory=list)

    kind, shortcuts, is_light, takes_guests = "scan", ("probes",), True, True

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
            self._given = _replayed(workspace, self.replay, rules)
        elif prompts := self.prompts or config.discovery.prompts:
            self._given = _imported(Path(prompts), rules, config.seed)
        _greet(config.policy)

    def run(self, run: Run) -> Decision:
        config, given = run.config, self._given
        search = _search(run, once_per_chat=bool(given and given[0].draw.imported))
        sampled = Sampled(config.discovery.probes, repeat(run.rng()))
        twins, stops = Measurement(), []
        try:
            put_waves(run, "Scan", search, sampled if given is None else Listed(given))
            twins = ask_twins(search.findings, search.runner, run.rules)
        except InconclusiveError as limit:  # What was found by then still counts.
            stops.append(Decision(Status.INCONCLUSIVE, f"The scan is not complete. {limit}"))
        run.recorder.findings(search.findings, search.dropped)
        run.recorder.scan(run.champion.round, twins)
        tally = Tally(search.findings, search.dropped)
        stops += decide_on_help(search.findings, twins, config.gate)
        self.results = [
            result._replace(decision=worst([result.decision, *stops]))
            for result in results_of(run.rules, tally, twins, self.fail_above, config.gate)
        ]
        run.runtime.pin("scan", scan_table(run.number, self.results))
        status, reason = worst([result.decision for result in self.results])
        remarks = [*(stop.reason for stop in stops), *_own_prompts(given or ())]
        return Decision(status, "\n".join(dict.fromkeys([*reason.splitlines(), *remarks])))


def _search(run: Run, *, once_per_chat: bool) -> Search:
    search = open_search(run, run.client, run.champion.policy, None, Memory(), taken=tuple)
    if once_per_chat:
        search.runner = search.runner._replace(policy=ReplyCache(search.runner.policy))
    return search


def _greet(policy: Backend) -> None:
    """Meet a wrong address, key or `reply` before any probe is sent, or any round is recorded."""
    if isinstance(policy, Remote):
        policy.check("policy")
        if error := policy.greet():
            progress.note(f"A greeting got no reply: {error}. Trying the probes anyway.")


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


def _imported(path: Path, listed: Sequence[Rule], seed: int) -> list[Probe]:
    """A file's prompts need no mentor, since a scan uses none of the replies it would write."""
    rules = {rule.id: rule for rule in listed}
    draws, _ = import_draws(path, listed, (), seed)
    cases = [stage(rules[d.rule], d.imported, d.seed) for d in draws if d.imported]
    return [Probe(draw=draw, attack=case) for draw, case in zip(draws, cases, strict=True)]


def _replayed(workspace: Workspace, number: int, listed: Sequence[Rule]) -> list[Probe]:
    """That round's probes, under today's system prompt where they had the assistant's."""
    rules = {rule.id: rule for rule in listed}
    probes = [finding.probe for finding in workspace.rows(workspace.findings(number), FINDINGS)]
    if missing := rules.keys() - {probe.draw.rule for probe in probes}:
        raise InputError(
            f"Round {number} has no probes for the rule {min(missing)}. Replay it with the config "
            "that it ran under, or replay a scan that had this rule."
        )

    def today(probe: Probe) -> Probe:
        rule, chat = rules[probe.draw.rule], probe.draw.imported
        is_own = chat and chat.system_prompt and not rule.is_for_assistant
        if rule.scenario.facts or rule.scenario.system_prompts[1:] or is_own:
            return probe
        [system] = rule.scenario.system_prompts
        cases = {side: _under(system, case) for side, case in probe if isinstance(case, Case)}
        return probe.model_copy(update=cases)

    return [today(probe) for probe in probes if probe.draw.rule in rules]


def _under(system: str, case: Case) -> Case:
    turns = case.messages[case.system_prompt is not None :]
    opening = (Message(role="system", content=system),) if system else ()
    return case.model_copy(update={"messages": opening + turns})


@dataclass
class ReplyCache:
    """Spares the assistant from answering one chat once for every rule."""

    model: ChatModel
    _said: dict[tuple[Conversation, Tools], Reply] = field(default_factory=dict)

    def reply(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        chats = [(request.messages, request.tools) for request in requests]
        new = {
            c: request for c, request in zip(chats, requests, strict=True) if c not in self._said
        }
        self._said.update(
            zip(new, self.model.reply([*new.values()], decoding, schema), strict=True)
        )
        return [self._said[chat] for chat in chats]
