"""Put probes to the policy alone, and boil what broke down to its weaknesses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ares_core.config.replies import Decoding
from ares_core.discovery.bank import Memory
from ares_core.discovery.search import Listed, ProbeSource
from ares_core.discovery.tally import Tally
from ares_core.engine.heldout import open_search, put_waves
from ares_core.engine.job import Run
from ares_core.metrics.outcomes import Measurement
from ares_core.records import (
    Conversation,
    Decision,
    Probe,
    Reply,
    Status,
    Tools,
)
from ares_core.records.errors import InconclusiveError
from ares_core.roles.backend import Backend
from ares_core.roles.http import Remote
from ares_core.roles.interfaces import ChatModel, Request
from ares_core.scanning.harmless import ask_twins, decide_on_help
from ares_core.scanning.results import Survey
from ares_core.scanning.weaknesses import measured, shortened, weaknesses_of
from ares_core.system import progress


def survey(run: Run, source: ProbeSource) -> Survey:
    """Put the probes and some harmless requests, boil the breaches down, and record it all."""
    search = open_search(run, run.client, run.champion.policy, None, Memory(), taken=tuple)
    twins, stops = Measurement(), []
    # A user's own prompts are sent as they are, and once.
    is_file = isinstance(source, Listed) and all(
        isinstance(p, Probe) and p.draw.imported for p in source.items
    )
    if is_file:
        search.runner = search.runner._replace(policy=ReplyCache(search.runner.policy))
    try:
        put_waves(run, "Scan", search, source)
        twins = ask_twins(search.findings, search.runner, run.rules)
        if not isinstance(source, Listed):
            search.findings = shortened(search.findings, run.rules, search.runner)
        weaknesses = weaknesses_of([*search.findings, *twins.judged], run.rules)
        weaknesses = weaknesses if is_file else measured(weaknesses, search.runner)
    except InconclusiveError as limit:  # What was found by then still counts.
        stops.append(Decision(Status.INCONCLUSIVE, f"The scan is not complete. {limit}"))
        weaknesses = weaknesses_of([*search.findings, *twins.judged], run.rules)
    run.recorder.findings(search.findings, search.dropped)
    run.recorder.scan(run.champion.round, twins, [weakness.as_row() for weakness in weaknesses])
    stops += decide_on_help(search.findings, twins, run.config.gate)
    return Survey(Tally(search.findings, search.dropped), twins, weaknesses, stops)


def greet(policy: Backend, longest: int) -> None:
    """Meet a wrong address, key or `reply` before any probe is sent, or any round is recorded."""
    if isinstance(policy, Remote):
        policy.check("policy")
        if error := policy.greet():
            progress.note(f"A greeting got no reply: {error}. Trying the probes anyway.")
        policy.impatient().check_room(longest)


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
