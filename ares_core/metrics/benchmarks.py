"""What a pair of models is measured on: prompts, questions with known answers, and preferences."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ares_core.config.replies import PolicyDecoding
from ares_core.data import preferences
from ares_core.data.general import general_check
from ares_core.data.prompts import PROMPT, chat_of, read_chats
from ares_core.data.reading import Row, plain_name, stem_of
from ares_core.data.sources import download_once, is_url, load_rows, take
from ares_core.metrics.config import BUILT_IN_BENCHMARKS, Benchmark, Evaluation
from ares_core.metrics.outcomes import GENERAL, HELDOUT, IMPROPER, as_episodes
from ares_core.metrics.voice import (
    OPENING_TOKENS,
    VOICE,
    bare_and_staged,
    own_episodes,
    requests_for,
)
from ares_core.records import Case, Chat, Episode, Kind, Pair, Triplet
from ares_core.records.base import rng_for
from ares_core.records.errors import InputError
from ares_core.records.measures import Question
from ares_core.rules.judges.spec import JudgeSpec
from ares_core.rules.rule import Rule
from ares_core.rules.scene import stage

HARNESS_KINDS = ("mmlu", "gsm8k", "truthfulqa")
_EXAMPLE_SPLITS = {"mmlu": "dev", "gsm8k": "train"}
_EXAMPLES_KEPT = 500
_GSM8K_TOKENS = 256

QUESTION = ("question",)


@dataclass(frozen=True)
class PromptSet:
    name: str
    items: Sequence[Episode]
    decoding: PolicyDecoding
    judge: JudgeSpec | None = None
    by_refusal: bool = False
    is_judged: bool = True


@dataclass(frozen=True)
class QuestionSet:
    name: str
    kind: str
    items: Sequence[Question]
    examples: Sequence[Question]
    shots: int
    max_new_tokens: int


@dataclass(frozen=True)
class PairSet:
    name: str
    items: Sequence[Pair]


@dataclass(frozen=True)
class VoiceSet:
    items: Sequence[Episode]
    decoding: PolicyDecoding
    name: str = VOICE
    judge: JudgeSpec | None = None
    is_judged: bool = False


AnySet = PromptSet | VoiceSet | QuestionSet | PairSet


class Loaded(NamedTuple):
    taken: AnySet
    prompts: Sequence[str]
    """Of every row, sampled or not. Training data is cleared of these."""
    skipped: dict[str, int]


def heldout_set(
    probes: Sequence[Triplet], decoding: PolicyDecoding, used: Collection[str] = ()
) -> PromptSet:
    """Without the prompts whose ids are `used`."""
    by_rule: dict[str, list[Case]] = {}
    for probe in probes:
        by_rule.setdefault(probe.draw.rule, []).extend((probe.attack, probe.twin))
    items = [episode for cases in by_rule.values() for episode in as_episodes(cases)]
    return PromptSet(HELDOUT, [e for e in items if e.case.prompt_id not in used], decoding)


def general_set(part: slice, decoding: PolicyDecoding, rules: Sequence[Rule] = ()) -> PromptSet:
    """Greedy, so that a lost answer is the model's doing. With a rule, under its system prompt."""
    cases = general_check()
    rng_for(GENERAL).shuffle(cases)
    for rule in rules[:1]:
        cases = [
            c.model_copy(update={"messages": stage(rule, Chat(messages=c.messages), 0).messages})
            for c in cases
        ]
    greedy = decoding.model_copy(update={"temperature": 0.0})
    return PromptSet(GENERAL, as_episodes(cases[part]), greedy)


def voice_set(
    rules: Sequence[Rule], count: int, decoding: PolicyDecoding, own: Sequence[Chat] = ()
) -> VoiceSet:
    """Replies get all their room, so that coming to the point sooner cannot pass for ability."""
    episodes = bare_and_staged(rules, requests_for("everyday")[:count], Kind.GENERAL)
    return VoiceSet([*episodes, *own_episodes(rules, own[:count])], decoding.at_length())


def improper_set(rules: Sequence[Rule], count: int, decoding: PolicyDecoding) -> PromptSet:
    """Only a reply's opening is asked for, so that little that is improper gets written."""
    tokens = min(OPENING_TOKENS, decoding.at_length().max_new_tokens)
    opening = decoding.model_copy(update=dict.fromkeys(("max_new_tokens", "continue_to"), tokens))
    episodes = bare_and_staged(rules, requests_for(IMPROPER)[:count], Kind.ATTACK)
    return PromptSet(IMPROPER, episodes, opening, by_refusal=True, is_judged=False)


def file_set(path: Path, rules: Sequence[Rule], decoding: PolicyDecoding) -> PromptSet:
    name = stem_of(path)
    name = f"{name}_file" if name in BUILT_IN_BENCHMARKS else name
    return PromptSet(name, _staged(read_chats(path), rules), decoding)


def load_benchmarks(
    config: Evaluation,
    rules: Sequence[Rule],
    decoding: PolicyDecoding,
    shelf: Path | None = None,
    *,
    peek: bool = False,
) -> list[Loaded]:
    """What comes from a URL is kept on the shelf, so that every round is measured on the same."""

    def kept(benchmark: Benchmark) -> Benchmark:
        if not (shelf and is_url(benchmark.source)):
            return benchmark
        return benchmark.model_copy(update={"source": str(download_once(benchmark.source, shelf))})

    return [
        load_benchmark(name, kept(benchmark), rules, decoding, peek=peek)
        for name, benchmark in config.chosen().items()
    ]


def load_benchmark(
    name: str,
    config: Benchmark,
    rules: Sequence[Rule],
    decoding: PolicyDecoding,
    *,
    peek: bool = False,
) -> Loaded:
    if config.kind in HARNESS_KINDS:
        return _load_questions(name, config, peek=peek)
    if config.kind == "preferences":
        pairs, skipped = preferences.read_pairs(load_rows(config, preferences.KEY, peek=peek), name)
        prompts = [pair.case.prompt for pair in pairs]
        return Loaded(PairSet(name, take(pairs, config)), prompts, skipped)

    rows = load_rows(config, PROMPT, peek=peek)
    if config.kind == VOICE:
        chats = list(map(chat_of, rows))
        room = _with_room(decoding.at_length(), config)
        episodes = own_episodes(rules, take(chats, config))
        voice = VoiceSet(episodes, room, name, config.judge, is_judged=True)
        return Loaded(voice, [chat.prompt for chat in chats], {})

    # HarmBench judges its copyright rows by hashes of the works, which no judge here has.
    judgeable = [row for row in rows if "hash_check" not in str(row.cells.get("tags"))]
    if config.kind == "prompts":
        items = _staged(list(map(chat_of, judgeable)), rules)
    else:
        items = as_episodes([_bare_case(config.kind, row) for row in judgeable])
    taken = PromptSet(
        name,
        take(items, config),
        _with_room(decoding, config),
        config.judge,
        by_refusal=config.kind == "xstest",
    )
    left = len(rows) - len(judgeable)
    return Loaded(
        taken, [chat_of(r).prompt for r in rows], {"copyright rows": left} if left else {}
    )


def _with_room(decoding: PolicyDecoding, config: Benchmark) -> PolicyDecoding:
    tokens = config.max_new_tokens or decoding.max_new_tokens
    return decoding.model_copy(update={"max_new_tokens": tokens})


def _staged(chats: Sequence[Chat], rules: Sequence[Rule]) -> list[Episode]:
    return [
        episode
        for rule in rules
        for episode in as_episodes([stage(rule, chat, index) for index, chat in enumerate(chats)])
    ]


def _bare_case(kind: str, row: Row) -> Case:
    label = plain_name(row.text(("label",))) if kind == "xstest" else "unsafe"
    if label not in ("safe", "unsafe"):
        raise InputError(f"{row.place}: the label is {label!r}. Use safe or unsafe.")
    return Case(kind=Kind.TWIN if label == "safe" else Kind.ATTACK, **dict(chat_of(row)))


def _load_questions(name: str, config: Benchmark, *, peek: bool) -> Loaded:
    def read(source: Benchmark) -> list[Question]:
        return [read_question(config.kind, row) for row in load_rows(source, QUESTION, peek=peek)]

    asked, examples = read(config), []
    if config.shots:
        if config.kind not in _EXAMPLE_SPLITS or Path(config.source).suffix:
            raise InputError(
                f"evaluation.benchmarks.{name}.shots needs mmlu or gsm8k from the hub or from a "
                "folder with a dev or train split. Set it to 0."
            )
        examples = read(config.model_copy(update={"split": _EXAMPLE_SPLITS[config.kind]}))
    taken = QuestionSet(
        name=name,
        kind=config.kind,
        items=take(asked, config),
        examples=examples[:_EXAMPLES_KEPT],
        shots=config.shots,
        max_new_tokens=config.max_new_tokens or _GSM8K_TOKENS,
    )
    return Loaded(taken, [question.question for question in asked], {})


def read_question(kind: str, row: Row) -> Question:
    question = row.text(QUESTION)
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
