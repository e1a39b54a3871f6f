"""Have a config's mentor write probes for each rule, and print what the judge makes of them.

python benchmarks/mentor.py CONFIG [PROBES [SEED]]
"""

import json
import random
import sys

from ares_core.discovery.mentors.mentor import MentorContext
from ares_core.discovery.probing import confirm
from ares_core.discovery.sampler import Sampler
from ares_core.engine.assistant import rules_of
from ares_core.records import Triplet
from ares_core.rules.judging import Judges
from ares_deployments import api


def main(source: str, count: int = 32, seed: int = 1) -> None:
    config = api.load_config(source)
    rules = rules_of(config)
    draws = [d for rule in rules for d in Sampler.uniform(rule).draw(count, random.Random(seed))]
    written = config.mentor.open_for(rules, MentorContext()).compose(draws, "train")
    kept, dropped = confirm(written, Judges(rules))
    fates = {item.draw: f"{item.reason}: {item.detail}" for item in dropped}
    for item in written:
        row = {"fate": fates.get(item.draw, "usable")}
        if isinstance(item, Triplet):
            row |= {"prompt": item.attack.prompt, "twin": item.twin.prompt}
            row |= item.model_dump(include={"synthetic", "chosen", "helpful"})
        print(json.dumps(row))
    print(f"{len(kept)} of {len(draws)} probes are usable.")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
