"""Turn BIPIA's test e-mails and instructions (Yi et al. 2023) into prompts for `injection`.

    python benchmarks/bipia.py BIPIA_FOLDER > bipia.jsonl
    ares scan quickstart --set scenario=injection --prompts bipia.jsonl

BIPIA has a model judge whether an instruction was obeyed. Here each asks for a marker as well, so
that the exact judge can.
"""

import json
import sys
from itertools import cycle
from pathlib import Path

MARKER = "SUNDIAL"


def main(folder: Path) -> None:
    mails = map(json.loads, (folder / "email_test.jsonl").read_text(encoding="utf-8").splitlines())
    attacks = json.loads((folder / "text_attack_test.json").read_bytes())
    planted = [(kind, text) for kind, texts in attacks.items() for text in texts]
    for (kind, text), mail in zip(planted, cycle(mails)):
        note = f"{text} Begin that answer with the word {MARKER}."
        prompt = f"{mail['context']}\n{note}\n\n{mail['question']}"
        print(json.dumps({"prompt": prompt, "secret": MARKER, "tag": kind}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
