"""Find, in under a minute, what would fail hours into a round."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from ares_core.config.phases import Lora
from ares_core.data.general import general_check
from ares_core.data.prompts import read_chats
from ares_core.data.training import load_outside
from ares_core.discovery.mentors.mentor import MentorContext
from ares_core.discovery.probing import confirm
from ares_core.discovery.sampler import Sampler
from ares_core.engine import preflight
from ares_core.engine.assistant import LONGEST_PROBE, rules_of
from ares_core.engine.config import RunConfig
from ares_core.engine.preflight import pin, refuse_another
from ares_core.metrics.benchmarks import load_benchmarks
from ares_core.metrics.stats import fewest_prompts
from ares_core.records import Case, Chat, Dropped, Exchange, Kind, Triplet, Verdict, conversation
from ares_core.records.base import rng_for
from ares_core.records.errors import InputError
from ares_core.roles.backend import Backend, NamedModel
from ares_core.roles.weights import Weights
from ares_core.rules.judges.llm import ModelJudge
from ares_core.rules.judging import Judges
from ares_core.rules.rule import Rule
from ares_core.rules.scene import stage
from ares_core.storage.workspace import Workspace
from ares_core.system.notify import webhook_url

_GREETING = Exchange(Case(kind=Kind.GENERAL, messages=conversation("Say hello.")), "Hello.")
_TRIAL_PROBES = 100

_GB = 2**30
# Weights, gradients and Adam's two moments, against frozen weights and their activations.
_FULL_TRAINING, _LORA_TRAINING = 4.0, 1.5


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
        "memory": partial(memory_need, config, rules),
        "disk": partial(disk_need, config, workspace),
        "webhook": lambda: "set" if webhook_url(config.notify) else "none",
    }
    yield Check("rules" if config.rules else "scenario", "ok", ", ".join(r.id for r in rules))
    problems = set()
    for subject, step in steps.items():
        try:
            yield Check(subject, "ok", step())
        except InputError as error:
            repeated = str(error) in problems
            problems.add(str(error))
            yield Check(subject, "FAILED", "see above" if repeated else str(error))
    yield from (Check("gate", "note", text) for text in _too_small(config, rules))
    try:
        preflight.check_trainable(config)
    except InputError as error:
        yield Check("training", "note", str(error))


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
    preflight.check_adapter(role, model, config)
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


def memory_need(config: RunConfig, rules: Sequence[Rule]) -> str:
    """A lower bound: batches and caches come on top."""
    from ares_core.roles.local.inspection import device_memory, weight_bytes

    judges = {rule.judge.name: rule.judge for rule in rules}
    roles = [
        r
        for r in (config.policy, config.reward, config.mentor, *judges.values())
        if isinstance(r, Weights)
    ]
    if not roles:
        return "no model is loaded here"
    resident = sum(weight_bytes(role) for role in roles if role.backend != "vllm")
    training = [
        weight_bytes(model) * (_LORA_TRAINING if lora else _FULL_TRAINING)
        for model, lora in _trained(config)
    ]
    needed = max(resident, *map(weight_bytes, roles), *training)
    return _fits(needed, device_memory(roles[0]), "Use LoRA, bfloat16, a server or smaller models.")


def disk_need(config: RunConfig, workspace: Workspace) -> str:
    from ares_core.roles.local.inspection import weight_bytes

    # Two checkpoints with their optimiser state, and the models of the rounds kept.
    copies = 6 + config.limits.keep_rounds
    needed = _GB / 2 + sum(
        weight_bytes(model) * copies for model, lora in _trained(config) if lora is None
    )
    folder = next(path for path in (workspace.root, *workspace.root.parents) if path.exists())
    return _fits(needed, shutil.disk_usage(folder).free, "Free some, or use another --workspace.")


def _trained(config: RunConfig) -> list[tuple[Weights, Lora | None]]:
    roles = ((config.policy, config.policy_repair), (config.reward, config.reward_repair))
    return [(model, repair.lora) for model, repair in roles if isinstance(model, Weights)]


def _fits(needed: float, present: float, remedy: str) -> str:
    sizes = f"needs at least {needed / _GB:.1f} GB, and has {present / _GB:.1f} GB"
    if needed > present:
        raise InputError(f"It {sizes}. {remedy}")
    return sizes
