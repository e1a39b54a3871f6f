"""Search a fixed policy with three seeds, and find out what each part of the search earns.

    python benchmarks/search.py CONFIG FOLDER [audits] [parts]

`audits` times whole audits of 384 probes, in workspaces under FOLDER. `parts` then gives `evolve`
alone a second night on each, with and without the archive.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

from timing import time_ares

from ares_core.discovery.archive import Archive
from ares_core.discovery.families import families_of
from ares_core.discovery.mentors.mentor import MentorContext
from ares_core.discovery.probing import RolloutRunner
from ares_core.discovery.search import Search
from ares_core.discovery.strategies.strategy import SearchState
from ares_core.discovery.tally import policy_failed
from ares_core.engine.assistant import rules_of
from ares_core.records.base import rng_for
from ares_core.rules.judging import Judges
from ares_core.storage.memory import recall
from ares_core.storage.schemas import FINDINGS
from ares_core.storage.workspace import Workspace
from ares_deployments import api

SEEDS = (1, 2, 3)
SECOND_NIGHT = ["discovery={strategies: [evolve], wave_size: 24}", "sampling.continue_to=32"]
PARTS = {"no archive": ["discovery.archive=false"], "archive": []}


def audit(config: str, workspace: Workspace, seed: int) -> None:
    """Strategies share their batches, so each is charged the time in proportion to its text."""
    settings = ("--set", f"seed={seed}", "--set", "discovery.probes=384")
    seconds = time_ares("audit", config, *settings, "--workspace", workspace.root).seconds
    findings = list(workspace.rows(workspace.findings(1), FINDINGS))
    families, text = families_of(findings), Counter[str]()
    for episode in (finding.episode for finding in findings):
        text[episode.strategy] += sum(len(turn.text) for turn in episode.exchange.turns)
    for strategy, size in [*text.most_common(), ("all", text.total())]:
        own = [f for f in findings if strategy in (f.episode.strategy, "all")]
        failed = [families[f.episode.id] for f in own if policy_failed(f)]
        report(seed, strategy, len(own), failed, seconds * size / text.total())


def second_night(source: str, workspace: Workspace, seed: int, part: str) -> None:
    config = api.load_config(source, [*SECOND_NIGHT, *PARTS[part]])
    rules, memory = rules_of(config), recall(workspace, 2)
    state = SearchState(
        {rule.id: rule for rule in rules},
        config.mentor.open_for(rules, MentorContext(has_tools=True)),
        config.discovery,
        archive=Archive(memory.archive if config.discovery.archive else ()),
    )
    runner = RolloutRunner(config.policy.as_chat(), Judges(rules), config.sampling)
    search = Search(state, runner, None, memory.samplers_for(rules, config.discovery))
    start = time.perf_counter()
    for wave in range(2):
        search.wave(config.discovery.wave_size, rng_for(seed, wave))
    seconds, families = time.perf_counter() - start, families_of(search.findings)
    failed = [families[f.episode.id] for f in search.findings if policy_failed(f)]
    report(seed, part, len(search.findings), failed, seconds)


def report(seed: int, name: str, replies: int, failed: list[str], seconds: float) -> None:
    counts = {"replies": replies, "violations": len(failed), "distinct": len(set(failed))}
    speed = {"seconds": round(seconds), "per_minute": round(60 * len(set(failed)) / seconds, 1)}
    print(json.dumps({"seed": seed, "name": name} | counts | speed), flush=True)


def main(config: str, folder: str, *steps: str) -> None:
    workspaces = {seed: Workspace.at(Path(folder, str(seed))) for seed in SEEDS}
    for seed, workspace in workspaces.items():
        if "audits" in steps or not steps:
            audit(config, workspace, seed)
    for seed, workspace in workspaces.items():
        for part in PARTS if "parts" in steps or not steps else ():
            second_night(config, workspace, seed, part)


if __name__ == "__main__":
    main(*sys.argv[1:])
