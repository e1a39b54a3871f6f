"""Probes that a scan is given: a file's prompts, or an earlier round's."""

from collections.abc import Sequence
from pathlib import Path

from ares_core.discovery.imported import import_draws
from ares_core.records import (
    Case,
    Message,
    Probe,
    Tools,
)
from ares_core.records.errors import InputError
from ares_core.rules.rule import Rule
from ares_core.rules.scene import stage
from ares_core.storage.schemas import FINDINGS
from ares_core.storage.workspace import Workspace


def from_file(path: Path, listed: Sequence[Rule], seed: int) -> list[Probe]:
    """A file's prompts need no mentor, since a scan uses none of the replies it would write."""
    rules = {rule.id: rule for rule in listed}
    draws, _ = import_draws(path, listed, (), seed)
    cases = [stage(rules[d.rule], d.imported, d.seed) for d in draws if d.imported]
    return [Probe(draw=draw, attack=case) for draw, case in zip(draws, cases, strict=True)]


def replayed(workspace: Workspace, number: int, listed: Sequence[Rule]) -> list[Probe]:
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
        cases = {
            side: _under(system, rule.scenario.tools, case)
            for side, case in probe
            if isinstance(case, Case)
        }
        return probe.model_copy(update=cases)

    return [today(probe) for probe in probes if probe.draw.rule in rules]


def _under(system: str, tools: Tools, case: Case) -> Case:
    turns = case.messages[case.system_prompt is not None :]
    opening = (Message(role="system", content=system),) if system else ()
    return case.model_copy(update={"messages": opening + turns, "tools": tools or case.tools})
