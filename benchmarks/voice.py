"""Put Self-Instruct's tasks (Wang et al. 2023) through the voice gate, for a champion.

    python benchmarks/voice.py WORKSPACE user_oriented_instructions.jsonl > replies.jsonl

The figures go to standard error.
"""

import json
import random
import sys
from pathlib import Path

from ares_core.engine.assistant import rules_of
from ares_core.metrics.checks import decide
from ares_core.metrics.outcomes import Measurement, Scores, summarise
from ares_core.metrics.voice import bare_and_staged, check_voice, length_ratios, measure_voice
from ares_core.records import Kind
from ares_core.report.summaries import comparison_table
from ares_core.storage.workspace import Workspace
from ares_deployments.configuration import last_config

TASKS, MOST_CHARACTERS = 64, 400


def read_tasks(path: Path) -> list[str]:
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    tasks = (f"{row['instruction']}\n\n{row['instances'][0]['input']}".strip() for row in rows)
    return random.Random(0).sample([t for t in tasks if len(t) <= MOST_CHARACTERS], TASKS)


def main(workspace: Workspace, path: Path) -> None:
    config = last_config(workspace.root)
    episodes = bare_and_staged(rules_of(config), read_tasks(path), Kind.GENERAL)
    decoding = config.sampling.at_length()
    champion = workspace.ledger.models(workspace.ledger.lineage().champion).policy
    before, after = (
        measure_voice(episodes, config.policy.as_chat(checkpoints), decoding).outcomes
        for checkpoints in ((), workspace.checkpoints(champion))
    )
    for old, new in zip(before[: len(episodes)], after, strict=False):
        print(json.dumps({"prompt": old.prompt, "before": old.reply, "after": new.reply}))
    scores = ([*summarise(side), *length_ratios(before, side)] for side in (before, after))
    for row in comparison_table("Voice", *scores).rows:
        print(*row, sep="\t", file=sys.stderr)
    checks = check_voice(Scores(*map(Measurement, (before, before, after))), config.gate)
    print(*decide(list(checks), config.gate), file=sys.stderr)


if __name__ == "__main__":
    main(Workspace.at(sys.argv[1]), Path(sys.argv[2]))
