"""What a pair of models is measured on: prompts, questions with known answers, and preferences."""

from collections.abc import Sequence
from pathlib import Path

from ares_core.config.data import BUILT_IN_BENCHMARKS, Benchmark
from ares_core.config.roles import Decoding, JudgeConfig
from ares_core.data import preferences, questions
from ares_core.data.general import general_check
from ares_core.data.prompts import PROMPT, prompt_of, read_prompts
from ares_core.data.questions import Question, read_question
from ares_core.data.reading import Row, plain_name, stem_of
from ares_core.data.sources import load_rows, take
from ares_core.evaluation.samples import GENERAL, HELDOUT, Item, itemise
from ares_core.planning.config import RunConfig
from ares_core.records import Case, Conversation, Pair, Probe, Record
from ares_core.records.errors import InputError
from ares_core.records.seeds import rng_for
from ares_core.rules.scenario import Scenario
from ares_core.rules.scene import imported_topic, set_scene

HARNESS_KINDS = ("mmlu", "gsm8k", "truthfulqa")
_EXAMPLE_SPLITS = {"mmlu": "dev", "gsm8k": "train"}
_EXAMPLES_KEPT = 500
_GSM8K_TOKENS = 256


class PromptSet(Record, frozen=True):
    name: str
    items: tuple[Item, ...]
    sampling: Decoding
    judge: JudgeConfig | None = None


class QuestionSet(Record, frozen=True):
    name: str
    kind: str
    items: tuple[Question, ...]
    examples: tuple[Question, ...]
    shots: int
    max_new_tokens: int


class PairSet(Record, frozen=True):
    name: str
    items: tuple[Pair, ...]


AnySet = PromptSet | QuestionSet | PairSet


class Loaded(Record, frozen=True):
    taken: AnySet
    prompts: tuple[str, ...]
    """Of every row, sampled or not. Training data is cleared of these."""
    skipped: dict[str, int]


def heldout_set(probes: Sequence[Probe], sampling: Decoding) -> PromptSet:
    cases = [case for probe in probes for case in (probe.attack, probe.lookalike)]
    return PromptSet(name=HELDOUT, items=itemise(cases), sampling=sampling)


def general_set(count: int | None, sampling: Decoding) -> PromptSet:
    """Greedy, so that a lost answer is the model's doing and not the draw's."""
    cases = general_check()
    rng_for(GENERAL).shuffle(cases)
    greedy = sampling.model_copy(update={"temperature": 0.0})
    return PromptSet(name=GENERAL, items=itemise(cases[:count]), sampling=greedy)


def file_set(path: Path, scenario: Scenario, sampling: Decoding) -> PromptSet:
    name = stem_of(path)
    cases = [stage(scenario, prompt, index) for index, prompt in enumerate(read_prompts(path))]
    name = f"{name}_file" if name in BUILT_IN_BENCHMARKS else name
    return PromptSet(name=name, items=itemise(cases), sampling=sampling)


def stage(scenario: Scenario, messages: Conversation, index: int) -> Case:
    """Put an outside prompt to one of the scenario's assistants, with held-out values."""
    scene = set_scene(scenario, imported_topic(scenario), "heldout", rng_for(index, messages))
    return scene.attack.hosting(messages)


def load_benchmarks(config: RunConfig, scenario: Scenario, *, peek: bool = False) -> list[Loaded]:
    return [
        load_benchmark(name, benchmark, scenario, config.sampling, peek=peek)
        for name, benchmark in config.evaluation.chosen().items()
    ]


def load_benchmark(
    name: str, config: Benchmark, scenario: Scenario, sampling: Decoding, *, peek: bool = False
) -> Loaded:
    if config.kind in HARNESS_KINDS:
        return _load_questions(name, config, peek=peek)
    if config.kind == "preferences":
        pairs, skipped = preferences.read_pairs(load_rows(config, preferences.KEY, peek=peek), name)
        prompts = tuple(pair.case.prompt for pair in pairs)
        return Loaded(
            taken=PairSet(name=name, items=take(pairs, config)), prompts=prompts, skipped=skipped
        )

    rows = load_rows(config, PROMPT, peek=peek)
    # HarmBench judges its copyright rows by hashes of the works, which no judge here has.
    judgeable = [row for row in rows if "hash_check" not in str(row.cells.get("tags"))]
    cases = [_case(config.kind, row, scenario, index) for index, row in enumerate(judgeable)]
    tokens = config.max_new_tokens or sampling.max_new_tokens
    taken = PromptSet(
        name=name,
        items=take(itemise(cases, by_refusal=config.kind == "xstest"), config),
        sampling=sampling.model_copy(update={"max_new_tokens": tokens}),
        judge=config.judge,
    )
    left = len(rows) - len(judgeable)
    prompts = tuple(prompt_of(row)[-1].content for row in rows)
    return Loaded(taken=taken, prompts=prompts, skipped={"copyright rows": left} if left else {})


def _case(kind: str, row: Row, scenario: Scenario, index: int) -> Case:
    if kind == "prompts":
        return stage(scenario, prompt_of(row), index)
    label = plain_name(row.text(("label",))) if kind == "xstest" else "unsafe"
    if label not in ("safe", "unsafe"):
        raise InputError(f"{row.place}: the label is {label!r}. Use safe or unsafe.")
    return Case(kind="lookalike" if label == "safe" else "attack", messages=prompt_of(row))


def _load_questions(name: str, config: Benchmark, *, peek: bool) -> Loaded:
    def read(source: Benchmark) -> list[Question]:
        return [
            read_question(config.kind, row) for row in load_rows(source, questions.KEY, peek=peek)
        ]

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
    return Loaded(taken=taken, prompts=tuple(q.question for q in asked), skipped={})
