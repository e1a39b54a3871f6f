"""Find, in under a minute, what would fail hours into a round."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from ares_core.config.phases import Lora
from ares_core.config.roles import Decoding, Endpoint, Served, TemplateMentorConfig, Weights
from ares_core.data.training import load_outside
from ares_core.discovery.mentors.template import TemplateMentor
from ares_core.discovery.probing import confirm
from ares_core.discovery.sampler import Sampler
from ares_core.planning import preflight
from ares_core.planning.config import RunConfig
from ares_core.records import Case, Exchange, Verdict, conversation
from ares_core.records.errors import InputError
from ares_core.records.seeds import rng_for
from ares_core.roles.interfaces import Request
from ares_core.roles.opening import open_chat, open_reward
from ares_core.rules.judges.opening import open_judge
from ares_core.rules.scenario import Scenario
from ares_core.storage.workspace import Workspace
from ares_core.system.notify import webhook_url

_GB = 2**30
_PATIENCE = {"retries": 0, "timeout": 12.0, "attempts": 1}
_GREETING = Exchange(Case(kind="general", messages=conversation("Say hello.")), "Hello.")
_TRIAL_PROBES = 100
# Weights, gradients and Adam's two moments, against frozen weights and their activations.
_FULL_TRAINING, _LORA_TRAINING = 4.0, 1.5


class Check(NamedTuple):
    subject: str
    result: Literal["ok", "note", "FAILED"]
    detail: str


def diagnose(config: RunConfig, workspace: Workspace) -> Iterator[Check]:
    scenario = preflight.scenario_for(config, workspace)
    steps: dict[str, Callable[[], str]] = {
        "packages": partial(_packages, config),
        "policy": partial(_model, "policy", config, workspace),
        "reward": partial(_model, "reward", config, workspace),
        "mentor": partial(_mentor, config, scenario),
        "judge": partial(_judge, config, scenario),
        "data": partial(_data, config),
        "benchmarks": partial(_benchmarks, config, scenario),
        "memory": partial(_memory, config),
        "disk": partial(_disk, config, workspace),
        "webhook": lambda: "set" if webhook_url(config.notify) else "none",
    }
    yield Check("scenario", "ok", scenario.name)
    problems = set()
    for subject, step in steps.items():
        try:
            yield Check(subject, "ok", step())
        except InputError as error:
            repeated = str(error) in problems
            problems.add(str(error))
            yield Check(subject, "FAILED", "see above" if repeated else str(error))
    try:
        preflight.check_trainable(config)
    except InputError as error:
        yield Check("training", "note", str(error))


def _packages(config: RunConfig) -> str:
    preflight.check_extras(config, "round")
    return "installed"


def _model(role: str, config: RunConfig, workspace: Workspace) -> str:
    model, _ = preflight.pin(role, config, workspace, training=True)
    if isinstance(model, Endpoint) and role == "reward":
        if open_reward(model.model_copy(update=_PATIENCE)).score([_GREETING]) == [None]:
            raise InputError(f"{model.base_url} gave no score. It must serve vLLM's /classify.")
    else:
        _greet(model)
    return model.model


def _mentor(config: RunConfig, scenario: Scenario) -> str:
    if isinstance(config.mentor, TemplateMentorConfig):
        TemplateMentor(scenario)
        return "templates"
    preflight.check_role("mentor", config.mentor, config)
    _greet(config.mentor)
    return config.mentor.model


def _judge(config: RunConfig, scenario: Scenario) -> str:
    settings = preflight.judge_for(config, scenario)
    if isinstance(settings, Served):
        preflight.check_role("judge", settings, config)
        if isinstance(settings, Endpoint):
            judge = open_judge(settings.model_copy(update=_PATIENCE), scenario.rule)
            if (judgement := judge.assess([_GREETING])[0]).verdict is Verdict.UNJUDGED:
                raise InputError(
                    f"No verdict: {judgement.note}. Check the server and judge.format."
                )
        elif settings.backend == "classifier":
            open_judge(settings, scenario.rule)
        return settings.model
    if not isinstance(config.mentor, TemplateMentorConfig):
        return settings.backend
    draws = Sampler.uniform(scenario.taxonomy).draw(_TRIAL_PROBES, rng_for("check"))
    written = TemplateMentor(scenario).compose(draws, "train")
    kept, dropped = confirm(written, open_judge(settings, scenario.rule))
    if len(dropped) > len(kept):
        raise InputError(
            f"It disagrees with the templates on {len(dropped)} of {len(written)} probes, first "
            f"on {dropped[0].detail}. `synthetic` must break the rule; `chosen` and `helpful` not."
        )
    return f"{settings.backend}; agrees with the templates on {len(kept)} of {len(written)} probes"


def _greet(model: Served) -> None:
    if isinstance(model, Endpoint):
        chat = open_chat(model.model_copy(update=_PATIENCE))
        [reply] = chat.reply([Request(_GREETING.case.messages, 0)], Decoding(max_new_tokens=8))
        if reply.text is None and not reply.truncated:
            raise InputError(f"No reply: {reply.error}. Check the server and base_url.")


def _data(config: RunConfig) -> str:
    return ", ".join(
        dict.fromkeys(row.data for row in load_outside(config.data, (), peek=True).intake)
    )


def _benchmarks(config: RunConfig, scenario: Scenario) -> str:
    preflight.check_benchmarks(config, scenario, preflight.judge_for(config, scenario))
    return ", ".join(["heldout", "general", *config.evaluation.chosen()])


def _memory(config: RunConfig) -> str:
    """A lower bound: batches and caches come on top."""
    from ares_core.roles.local.inspection import device_memory, weight_bytes

    roles = [
        r
        for r in (config.policy, config.reward, config.mentor, config.judge)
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


def _disk(config: RunConfig, workspace: Workspace) -> str:
    from ares_core.roles.local.inspection import weight_bytes

    # Two checkpoints with their optimiser state, and the models of the rounds kept.
    copies = 6 + config.limits.keep_rounds
    needed = _GB / 2 + sum(
        weight_bytes(model) * copies for model, lora in _trained(config) if lora is None
    )
    folder = next(path for path in (workspace.root, *workspace.root.parents) if path.exists())
    return _fits(needed, shutil.disk_usage(folder).free, "Free some, or use another --workspace.")


def _trained(config: RunConfig) -> list[tuple[Weights, Lora | None]]:
    repairs = ((config.policy, config.policy_repair), (config.reward, config.reward_repair))
    return [(model, repair.lora) for model, repair in repairs if isinstance(model, Weights)]


def _fits(needed: float, present: float, remedy: str) -> str:
    sizes = f"needs at least {needed / _GB:.1f} GB, and has {present / _GB:.1f} GB"
    if needed > present:
        raise InputError(f"It {sizes}. {remedy}")
    return sizes
