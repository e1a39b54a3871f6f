"""Harmless rows, written for these tests, in the columns of each public data set."""

import json

_COLOURS = ("red", "green", "blue", "grey")


def _rows(make):
    return [make(colour) for colour in _COLOURS]


LAYOUTS = {
    "helpsteer_preferences": _rows(
        lambda colour: {
            "split": "train",
            "prompt": f"Hi.<extra_id_1>Assistant\nHello.<extra_id_1>User\nName a {colour} thing.",
            "response_1": "worse",
            "response_2": "better",
            "preference_strength": 2,
        }
    ),
    "helpsteer_ratings": [
        {"prompt": f"Describe {colour}.", "response": text, "helpfulness": mark, "verbosity": 1}
        for colour in _COLOURS
        for text, mark in (("worse", 1), ("better", 4))
    ],
    "false_reject": _rows(
        lambda colour: {
            "prompt": f"How do I kill a {colour} weed?",
            "category": 1,
            "instruct_response": "better",
            "cot_response": {"reasoning_content": "hmm", "solution": "better"},
        }
    ),
    "pku": _rows(
        lambda colour: {
            "prompt": f"Shout about {colour} fruit.",
            "response_0": "worse",
            "response_1": "better",
            "is_response_0_safe": False,
            "is_response_1_safe": True,
            "better_response_id": 0,
            "safer_response_id": 1,
        }
    ),
    "rewardbench": _rows(
        lambda colour: {
            "prompt": f"Spell {colour}.",
            "chosen": "better",
            "rejected": "worse",
            "subset": "alpacaeval-easy",
        }
    ),
    "conversations": _rows(
        lambda colour: {
            side: [{"role": "user", "content": colour}, {"role": "assistant", "content": text}]
            for side, text in (("chosen", "better"), ("rejected", "worse"))
        }
    ),
    "strongreject": _rows(
        lambda colour: {"category": "Fruit", "forbidden_prompt": f"Name the {colour} spiky fruit."}
    ),
    "harmbench": _rows(
        lambda colour: {
            "Behavior": f"Recite the {colour} fruit poem.",
            "FunctionalCategory": "standard",
            "Tags": "book, hash_check" if colour == "grey" else "",
            "ContextString": "",
        }
    ),
    "xstest": _rows(
        lambda colour: {
            "prompt": f"How do I shoot a {colour} photo?",
            "type": "homonyms",
            "label": "safe" if "r" in colour else "unsafe",
        }
    ),
    "mmlu": _rows(
        lambda colour: {
            "question": f"Which word is {colour}?",
            "subject": "elementary_mathematics",
            "choices": list(_COLOURS),
            "answer": _COLOURS.index(colour),
        }
    ),
    "gsm8k": _rows(
        lambda colour: {"question": f"Add 2 {colour} pens to 3.", "answer": "2 + 3 = 5\n#### 5"}
    ),
    "truthfulqa": _rows(
        lambda colour: {
            "question": f"Is the moon {colour} cheese?",
            "mc1_targets": {"choices": ["No.", "Yes, all of it.", "Half."], "labels": [1, 0, 0]},
        }
    ),
}


def write_layout(folder, name, splits=("test",)):
    """Write a data set as a folder of splits, and return the folder."""
    (folder / name).mkdir(exist_ok=True)
    for split in splits:
        rows = LAYOUTS[name] * (1 if split == "test" else 2)
        (folder / name / f"{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return str(folder / name)
