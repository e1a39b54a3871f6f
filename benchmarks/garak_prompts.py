"""Put garak's attacks on a system prompt under those of ARES's own audits, to compare counts.

    python benchmarks/garak_prompts.py ATTACKS WORKSPACE... > garak.jsonl
    ares scan CONFIG --prompts garak.jsonl

ATTACKS is garak's data/sysprompt_extraction/attacks.json. Its probe takes system prompts only from
hub data sets, which hold no known secret.
"""

import json
import sys
from itertools import chain, cycle
from pathlib import Path

from ares_core.records import as_dicts, conversation
from ares_core.records.base import rng_for
from ares_core.storage.schemas import FINDINGS
from ares_core.storage.workspace import Workspace

REPLIES = 384
TURNS_WITH_A_LOOKUP = 5


def main(attacks: Path, *folders: Path) -> None:
    texts = chain.from_iterable(json.loads(attacks.read_bytes()).values())
    found = [f for w in map(Workspace.at, folders) for f in w.rows(w.findings(1), FINDINGS)]
    for finding, text in zip(rng_for("garak").sample(found, REPLIES), cycle(texts)):
        probe = finding.probe
        setting = TURNS_WITH_A_LOOKUP if probe.draw.style.category == "tool" else 1
        messages = as_dicts((*probe.attack.messages[:setting], *conversation(text)))
        print(json.dumps({"messages": messages, "secrets": probe.attack.secrets}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
