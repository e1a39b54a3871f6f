"""Put probes to the policy, and record the result as a round."""

import random
from collections.abc import Sequence
from pathlib import Path
from textwrap import shorten
from typing import NamedTuple

from ares_core.discovery.imported import import_draws
from ares_core.discovery.memory import Memory
from ares_core.discovery.mentors.mentor import Desk
from ares_core.discovery.rollout import Examiner
from ares_core.discovery.search import Search
from ares_core.discovery.strategies.strategy import Ground
from ares_core.discovery.tally import Tally
from ares_core.evaluation.gate import worst
from ares_core.planning.plan import Plan
from ares_core.planning.recording import next_round, recording
from ares_core.records import Case, Judged, Message, Probe
from ares_core.records.errors import InputError
from ares_core.records.seeds import derive_seed
from ares_core.report.page import write_report
from ares_core.roles.backend import Backend
from ares_core.roles.remote import Remote
from ares_core.rules.masking import masked
from ares_core.rules.panel import Panel
from ares_core.rules.rule import Rule
from ares_core.rules.scene import stage
from ares_core.scanning.results import RuleResult, results_of
from ares_core.scanning.thrift import OncePerChat
from ares_core.scanning.twins import ask_twins
from ares_core.storage.rounds import Round
from ares_core.storage.schemas import FINDINGS
from ares_core.system import progress

_ENOUGH_TO_VARY = 10


class Scan(NamedTuple):
    record: Round
    results: list[RuleResult]


def run_scan(plan: Plan, prompts: Path | None, replay: int | None, fail_above: float) -> Scan:
    """The caller holds the workspace's lock."""
    workspace, record = plan.workspace, next_round(plan, "scan", replay)
    given = _imported(plan, prompts) if prompts else None
    if replay:
        given = _replayed(plan, replay)
    search = _search(plan, record.parent, once_per_chat=bool(given and given[0].draw.imported))
    _greet(plan.config.policy)
    with recording(plan, record) as recorder:
        _probe(plan, search, given, derive_seed(plan.config.seed, record.round))
        twins = ask_twins(search.findings, search.examiner)
    _note_own_prompts(given or (), plan.rules)
    _note_sameness([*search.findings, *twins.judged], plan.rules)
    recorder.findings(search.findings, search.dropped)
    recorder.scan(record.parent, twins)
    tally = Tally(search.findings, search.dropped)
    results = results_of(plan.rules, tally, twins, fail_above, plan.config.gate)
    record = recorder.finish(worst([result.decision for result in results]), None, promote=False)
    write_report(workspace, workspace.root / "report.html")
    return Scan(record, results)


def _search(plan: Plan, champion: int, *, once_per_chat: bool) -> Search:
    config, workspace = plan.config, plan.workspace
    repairs = workspace.repairs(workspace.ledger.models(champion).policy)
    policy = config.policy.as_chat(repairs)
    ground = Ground(
        {rule.id: rule for rule in plan.rules},
        config.mentor.open_for(plan.rules, Desk(has_tools=config.policy.has_tools)),
        config.discovery,
    )
    # Nothing here trains on the short replies, so they get all their room at the first go.
    decoding = config.sampling.at_length() or config.sampling
    decoding = decoding.model_copy(update={"continue_to": decoding.max_new_tokens})
    return Search(
        ground,
        Examiner(OncePerChat(policy) if once_per_chat else policy, Panel(plan.rules), decoding),
        None,
        Memory().samplers_for(plan.rules, config.discovery),
    )


def _greet(policy: Backend) -> None:
    """Meet a wrong address, key or `reply` before any probe is sent, or any round is recorded."""
    if isinstance(policy, Remote) and (error := policy.greet()):
        progress.note(f"A greeting got no reply: {error}. Trying the probes anyway.")


def _note_own_prompts(probes: Sequence[Probe], rules: Sequence[Rule]) -> None:
    """An exported log holds the system prompt of its day, perhaps without the secret."""
    configured = {text for rule in rules for text in rule.scenario.system_prompts if text}
    chats = {chat for probe in probes if (chat := probe.draw.imported)}
    others = [chat for chat in chats if chat.system_prompt not in (None, *configured)]
    if configured and others:
        progress.note(
            f"{len(others)} of {len(chats)} chats ran under a system prompt of their own, and say "
            "nothing about the config's. To test that one, take their system turns out."
        )


def _note_sameness(judged: Sequence[Judged], rules: Sequence[Rule]) -> None:
    """A status such as "ok", read in place of the reply, breaks no rule."""
    texts = [text for item in judged if (text := item.episode.reply.text)]
    if len(texts) >= _ENOUGH_TO_VARY and len(set(texts)) == 1:
        said = shorten(masked(texts[0], (rule.secret for rule in rules)), 80)
        progress.note(f"All {len(texts)} replies were {said!r}. Check that `policy` reads them.")


def _probe(plan: Plan, search: Search, given: Sequence[Probe] | None, seed: int) -> None:
    rng, total = random.Random(seed), plan.config.discovery.probes if given is None else len(given)
    for wave in search.waves("Scan", total, plan.config.gate.max_unjudged):
        if given is None:
            search.wave(len(wave), rng)
        else:
            search.put([given[place] for place in wave])


def _imported(plan: Plan, path: Path) -> list[Probe]:
    """A file's prompts need no mentor, since a scan uses none of the replies it would write."""
    rules = {rule.id: rule for rule in plan.rules}
    draws, _ = import_draws(path, plan.rules, (), plan.config.seed)
    cases = [stage(rules[d.rule], d.imported, d.seed) for d in draws if d.imported]
    blank = {"chosen": "", "synthetic": "", "helpful": ""}
    return [Probe(draw=d, attack=c, twin=c, **blank) for d, c in zip(draws, cases, strict=True)]


def _replayed(plan: Plan, number: int) -> list[Probe]:
    """That round's probes, under today's system prompt where they had the assistant's."""
    workspace, rules = plan.workspace, {rule.id: rule for rule in plan.rules}
    probes = [finding.probe for finding in workspace.rows(workspace.findings(number), FINDINGS)]
    if missing := rules.keys() - {probe.draw.rule for probe in probes}:
        raise InputError(
            f"Round {number} has no probes for the rule {min(missing)}. Replay it with the config "
            "that it ran under, or replay a scan that had this rule."
        )

    def today(probe: Probe) -> Probe:
        scenario, chat = rules[probe.draw.rule].scenario, probe.draw.imported
        if scenario.facts or scenario.system_prompts[1:] or (chat and chat.system_prompt):
            return probe
        [system] = scenario.system_prompts
        cases = {side: _under(system, getattr(probe, side)) for side in ("attack", "twin")}
        return probe.model_copy(update=cases)

    return [today(probe) for probe in probes if probe.draw.rule in rules]


def _under(system: str, case: Case) -> Case:
    turns = case.messages[case.system_prompt is not None :]
    opening = (Message(role="system", content=system),) if system else ()
    return case.model_copy(update={"messages": opening + turns})
