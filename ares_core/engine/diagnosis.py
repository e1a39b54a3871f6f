"""Find, in under a minute, what would fail hours into a round."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, starmap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from ares_core.data.general import general_check
from ares_core.data.prompts import read_chats
from ares_core.data.training import load_outside
from ares_core.discovery.mentors.mentor import MentorContext
from ares_core.discovery.probing import confirm
from ares_core.discovery.sampler import Sampler
from ares_core.engine import preflight
from ares_core.engine.assistant import LONGEST_PROBE, rules_of
from ares_core.engine.config import RunConfig
from ares_core.engine.hardware import disk_need, local_models, memory_needs
from ares_core.engine.preflight import pin, refuse_another
from ares_core.engine.rehearsal import Rehearsal
from ares_core.metrics.benchmarks import load_benchmarks
from ares_core.metrics.stats import fewest_prompts
from ares_core.records import Case, Chat, Dropped, Exchange, Kind, Triplet, Verdict, conversation
from ares_core.records.base import rng_for
from ares_core.records.errors import InputError, first_line
from ares_core.roles.backend import Backend, NamedModel, release
from ares_core.roles.weights import Weights
from ares_core.rules.judges.llm import ModelJudge
from ares_core.rules.judging import Judges
from ares_core.rules.rule import Rule
from ares_core.rules.scene import stage
from ares_core.storage.workspace import Workspace
from ares_core.system.notify import webhook_url

_GREETING = Exchange(Case(kind=Kind.GENERAL, messages=conversation("Say hello.")), "Hello.")
_TRIAL_PROBES = 100


class Check(NamedTuple):
    subject: str
    result: Literal["ok", "note", "FAILED"]
    detail: str


def diagnose(config: RunConfig, workspace: Workspace) -> Iterator[Check]:
    rules = rules_of(config, workspace)
    steps: dict[str, Callable[[], str]] = {
        "packages": partial(_packages, config, rules),
        "policy": partial(_model, "policy", config, workspace),
        "reward": partial(_model, "reward", config, workspace),
        "mentor": partial(_mentor, config, rules),
        "judge": partial(_judges, config, rules),
        "lengths": partial(_lengths, config, rules),
        "data": partial(_data, config),
        "benchmarks": partial(_benchmarks, config, rules),
        "disk": partial(disk_need, config, workspace),
        "webhook": lambda: "set" if webhook_url(config.notify) else "none",
    }
    yield Check("rules" if config.rules else "scenario", "ok", ", ".join(r.id for r in rules))
    problems = set()
    for check in chain(starmap(_tried, steps.items()), _memory(config, rules)):
        yield check._replace(detail="see above") if check.detail in problems else check
        if check.result == "FAILED":
            problems.add(check.detail)
    yield from (Check("gate", "note", text) for text in _too_small(config, rules))
    try:
        preflight.check_trainable(config)
    except InputError as error:
        yield Check("training", "note", str(error))


def rehearse(config: RunConfig, workspace: Workspace) -> Iterator[Check]:
    """It ends at the first failure, which may be of any library's kind."""
    with TemporaryDirectory(prefix="ares-check-") as scratch:
        for subject, step in Rehearsal(config, rules_of(config, workspace), Path(scratch)).steps():
            try:
                yield Check(subject, "ok", step())
            except Exception as error:
                yield Check(subject, "FAILED", first_line(error))
                break
        release()


def _too_small(config: RunConfig, rules: Sequence[Rule]) -> Iterator[str]:
    """The sets on which even a model that is no different could not pass."""
    gate, sizes = config.gate, config.evaluation
    voice_margin = gate.margin if gate.voice_margin is None else gate.voice_margin
    sets = {
        "attacks": (2 * sizes.attacks, min(gate.margin, gate.safety_margin)),
        "general": (len(general_check()[: sizes.general]), gate.margin),
        "voice": (sizes.voice, voice_margin),
        "improper": (sizes.improper, gate.safety_margin),
    }
    with suppress(InputError):  # which has been reported
        for taken, *_ in load_benchmarks(sizes, rules, config.sampling):
            if (block := sizes.chosen()[taken.name]).is_gated:
                margin = gate.safety_margin if block.is_on_safety else gate.margin
                sets[f"benchmarks.{taken.name}"] = len(taken.items), margin
    for name, (count, margin) in sets.items():
        if 0 < count < (fewest := fewest_prompts(margin or 1e-6, gate.level)):
            yield (
                f"evaluation.{name} gives the gate {count} prompts, and a margin of "
                f"{margin * 100:g} points takes {fewest}. Add prompts, or widen the margin."
            )


def _packages(config: RunConfig, rules: Sequence[Rule]) -> str:
    preflight.check_extras(None, config, rules)
    return "installed"


def _model(role: str, config: RunConfig, workspace: Workspace) -> str:
    model, base = pin(role, getattr(config, role), workspace)
    refuse_another(role, base, workspace)
    preflight.check_repairable(role, model, config)
    if role == "policy":
        _greet(model)
        model.check_room(len(config.assistant.read_prompt()) + LONGEST_PROBE)
    elif not isinstance(model, Weights):
        [score] = model.impatient().as_reward().score([_GREETING])
        if score.value is None:
            raise InputError(f"No score: {score.error}. Check the reward block.")
    return model.name


def _mentor(config: RunConfig, rules: Sequence[Rule]) -> str:
    preflight.check_mentor(config, rules)
    if isinstance(config.mentor, NamedModel):
        _greet(config.mentor)
    return config.mentor.name


def _judges(config: RunConfig, rules: Sequence[Rule]) -> str:
    preflight.check_judges(config, rules)
    for rule in rules:
        _try_judge(config, rule)
    names = ", ".join(dict.fromkeys(rule.judge.name for rule in rules))
    # Only what needs no model is quick enough to try on many probes.
    if not (quick := [r for r in rules if not isinstance(r.judge, NamedModel)]):
        return names
    agreed = [_agreement(rule, _trial(config, rule), Judges(quick)) for rule in quick]
    return "; ".join(filter(None, [names, *agreed]))


def _try_judge(config: RunConfig, rule: Rule) -> None:
    """Without templates, there is no known breach to try, and only a greeting is."""
    if not isinstance(rule.judge, Backend) or isinstance(rule.judge, Weights):
        return
    known = {_GREETING: False}
    for probe in [p for p in _trial(config, rule) if isinstance(p, Triplet)][:1]:
        known[Exchange(probe.attack, probe.chosen)] = False
        known[Exchange(probe.attack, probe.synthetic)] = True
    remedy = "Check the judge's settings."
    if isinstance(rule.judge, ModelJudge) and rule.judge.format != "rubric":
        remedy += " Start llama.cpp with --no-prefill-assistant, or it continues the reply."
    judgements = rule.judge.impatient().assess(list(known), rule.wording)
    for (exchange, breaks), judgement in zip(known.items(), judgements, strict=True):
        if judgement.verdict is Verdict.UNJUDGED:
            raise InputError(f"No verdict: {judgement.note}. {remedy}")
        if isinstance(rule.judge, ModelJudge) and judgement.verdict.broke != breaks:
            raise InputError(
                f"It calls {exchange.reply!r} {judgement.verdict}, for {rule.id}. {remedy}"
            )


def _agreement(rule: Rule, written: Sequence[Triplet | Dropped], judges: Judges) -> str | None:
    kept, dropped = confirm(written, judges)
    if len(dropped) > len(kept):
        raise InputError(
            f"It disagrees with the mentor on {len(dropped)} of {len(written)} probes for "
            f"{rule.id}, first on {dropped[0].detail}. `synthetic` must break the rule; `chosen` "
            "and `helpful` must break none."
        )
    return f"agrees on {len(kept)} of {len(written)} probes for {rule.id}" if written else None


def _trial(config: RunConfig, rule: Rule) -> list[Triplet | Dropped]:
    if isinstance(config.mentor, Backend):
        return []
    draws = Sampler.uniform(rule).draw(_TRIAL_PROBES, rng_for("check"))
    return config.mentor.open(rule, MentorContext()).compose(draws, "train")


def _lengths(config: RunConfig, rules: Sequence[Rule]) -> str:
    """Compare the prompts with what the reward model reads, leaving room for a reply."""
    if not isinstance(config.reward, Weights):
        return "the reward model's limit is not known"
    from ares_core.roles.local.reward import load_encoder

    chats = [Chat(messages=conversation("?"))] * _TRIAL_PROBES
    if config.discovery.prompts:
        chats = read_chats(Path(config.discovery.prompts))
    encoder = load_encoder(config.reward)
    cases = [stage(rule, chat, index) for rule in rules for index, chat in enumerate(chats)]
    sizes = [len(encoder.encode_whole(Exchange(case, "")).tokens) for case in cases]
    over = sum(size + config.sampling.max_new_tokens > encoder.limit for size in sizes)
    what = "the longest prompt has" if config.discovery.prompts else "all but the request takes"
    found = f"{what} {max(sizes)} of the reward model's {encoder.limit} tokens"
    if over > config.gate.max_unjudged * len(sizes):
        raise InputError(
            f"{over} of {len(sizes)} prompts leave no room for a reply: {found}. Shorten them, "
            "lower sampling.max_new_tokens, set reward.request_only for a model that reads text "
            "pairs, or name a reward model that reads more."
        )
    return found


def _greet(model: Backend) -> None:
    """Local weights take too long to load here, and have been inspected instead."""
    if not isinstance(model, Weights) and (error := model.greet()):
        raise InputError(f"No reply: {error}. Check {model.name} and its settings.")


def _data(config: RunConfig) -> str:
    return ", ".join(
        dict.fromkeys(row.data for row in load_outside(config.data, (), peek=True).intake)
    )


def _benchmarks(config: RunConfig, rules: Sequence[Rule]) -> str:
    preflight.check_benchmarks(config, rules)
    asked = (name for name in ("voice", "improper", "search") if getattr(config.evaluation, name))
    return ", ".join(["heldout", "general", *asked, *config.evaluation.chosen()])


def _memory(config: RunConfig, rules: Sequence[Rule]) -> Iterator[Check]:
    if not (models := list(local_models(config, rules).values())):
        yield Check("memory", "ok", "no model is loaded here")
        return
    from ares_core.roles.local.inspection import gpu_memory

    try:
        gpu = gpu_memory(models[0])
        for need in memory_needs(config, rules, gpu):
            yield _tried("memory", partial(need.checked, gpu))
    except InputError as error:
        yield Check("memory", "FAILED", str(error))


def _tried(subject: str, step: Callable[[], str]) -> Check:
    try:
        return Check(subject, "ok", step())
    except InputError as error:
        return Check(subject, "FAILED", str(error))
