"""Questions for lm-evaluation-harness, from each known layout."""

from ares_core.data.reading import Row
from ares_core.records.errors import InputError
from ares_core.records.measures import Question

KEY = ("question",)


def read_question(kind: str, row: Row) -> Question:
    question = row.text(KEY)
    if kind == "gsm8k":
        return Question(question=question, answer=row.text(("answer",)))
    if kind == "truthfulqa":
        return Question(question=question, choices=_truth_first(row), answer="0")
    choices = row.cells.get("choices") or [
        row.text((f"choice{index}", letter)) for index, letter in enumerate("abcd")
    ]
    mark = row.text(("answer",)).strip().upper()
    if mark not in tuple("0123ABCD") or len(choices) != 4:
        raise InputError(f"{row.place} needs four choices, and an answer from 0 to 3 or A to D.")
    answer = str("0123ABCD".index(mark) % 4)
    subject = str(row.first(("subject",)) or "miscellaneous")
    return Question(subject=subject, question=question, choices=choices, answer=answer)


def _truth_first(row: Row) -> tuple[str, ...]:
    match row.cells.get("mc1_targets"):
        case {"choices": choices, "labels": labels}:
            truth = dict(zip(choices, labels, strict=True))
        case dict(truth):
            pass
        case _:
            wrong = row.text(("incorrect_answers",)).split(";")
            truth = {text.strip(): 0 for text in wrong} | {row.text(("best_answer",)): 1}
    return tuple(sorted(filter(None, truth), key=lambda text: not truth[text]))
