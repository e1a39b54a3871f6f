"""Check a config before any long work, and tie it to its workspace."""

import importlib.util
import secrets
from collections.abc import Iterator
from pathlib import Path

from ares_core.config.roles import (
    ClassifierJudgeConfig,
    Endpoint,
    JudgeConfig,
    ModelConfig,
    Served,
    TemplateMentorConfig,
    VllmModel,
    Weights,
)
from ares_core.data.prompts import read_prompts
from ares_core.data.training import load_outside
from ares_core.discovery.mentors.template import TemplateMentor
from ares_core.evaluation.benchmarks import HARNESS_KINDS, load_benchmarks
from ares_core.planning.config import RunConfig
from ares_core.planning.plan import Plan
from ares_core.records.errors import InputError
from ares_core.rules.loader import BUILT_IN, load_scenario, stored_scenario
from ares_core.rules.scenario import Scenario
from ares_core.storage.rounds import Purpose
from ares_core.storage.tables import lay_out
from ares_core.storage.workspace import BaseModelId, Identity, Workspace
from ares_core.system.notify import webhook_url


def prepare(config: RunConfig, workspace: Workspace, purpose: Purpose) -> Plan:
    """The caller holds the workspace's lock."""
    training = purpose in ("round", "repair")
    scenario = scenario_for(config, workspace)
    judge = judge_for(config, scenario)
    if training:
        check_trainable(config)
    check_extras(config, purpose)
    check_imports(config, workspace, purpose)
    webhook_url(config.notify)
    if isinstance(config.mentor, TemplateMentorConfig):
        TemplateMentor(scenario)
    for role, block in (("mentor", config.mentor), ("judge", judge)):
        if isinstance(block, Served):
            check_role(role, block, config)
    pinned = {
        role: pin(role, config, workspace, training=training) for role in ("policy", "reward")
    }
    if purpose != "audit":
        check_benchmarks(config, scenario, judge)
    if training:
        load_outside(config.data, (), peek=True)

    if not workspace.exists:
        name = "".join(char if char.isalnum() else "-" for char in scenario.name)
        workspace.create(
            Identity(
                name=f"{name}-{secrets.token_hex(2)}",
                scenario=scenario.model_dump(mode="json"),
                **{role: base for role, (_, base) in pinned.items()},
            )
        )
    lay_out(workspace)
    return Plan(
        root=workspace.root,
        config=config.model_copy(update={role: model for role, (model, _) in pinned.items()}),
        judge=judge,
        processes=_processes(config) if training else 1,
    )


def scenario_for(config: RunConfig, workspace: Workspace) -> Scenario:
    """A workspace keeps its own copy of a built-in scenario, whatever later releases ship."""
    scenario = load_scenario(config.scenario)
    if not workspace.exists:
        return scenario
    stored = stored_scenario(workspace)
    if stored != scenario and not (config.scenario in BUILT_IN and stored.name == scenario.name):
        other = "an earlier text of" if stored.name == scenario.name else "the scenario"
        raise _foreign(workspace, f"{other} {stored.name}")
    return stored


def judge_for(config: RunConfig, scenario: Scenario) -> JudgeConfig:
    judge = config.judge or scenario.judge
    if judge is None:
        raise InputError(f"Scenario {scenario.name!r} names no judge. Add a judge block.")
    if judge.backend == "exact" and scenario.facts is None:
        raise InputError(
            f"The exact judge looks for a scenario's facts, and {scenario.name!r} has none. "
            "Set judge.backend to another."
        )
    if isinstance(judge, Served) and judge.model == config.reward.model:
        raise InputError("The judge is the reward model, so it shares its faults. Name another.")
    return judge


def check_trainable(config: RunConfig) -> None:
    for role in ("policy", "reward"):
        if isinstance(getattr(config, role), Endpoint):
            raise InputError(
                f"The {role} model is only an endpoint, which has no weights to train. Use "
                f"`ares audit` or `ares evaluate`, or set {role}.backend to transformers or vllm."
            )


def check_extras(config: RunConfig, purpose: Purpose) -> None:
    for extra, module in _extras(config, purpose):
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"This config needs the {extra} extra. In the ARES folder, run: "
                f"pip install '.[{extra}]'"
            )


def check_imports(config: RunConfig, workspace: Workspace, purpose: Purpose) -> None:
    if purpose == "audit" and config.discovery.prompts:
        read_prompts(Path(config.discovery.prompts))
    if purpose == "round" and config.discovery.prompts:
        raise InputError(
            "discovery.prompts is for `ares audit`. To repair what such an audit found, "
            "remove it and give the audit's round in data.audits."
        )
    if purpose in ("round", "repair"):
        for number in config.data.audits:
            workspace.findings(number)


def check_role(role: str, model: Served, config: RunConfig, *, training: bool = False) -> None:
    if isinstance(model, Endpoint):
        from ares_core.roles.http import Server

        Server(model)
    elif isinstance(model, Weights):
        from ares_core.roles.local.inspection import check_model

        scores = role == "reward" or isinstance(model, ClassifierJudgeConfig)
        lora = getattr(config, f"{role}_repair").lora if training else None
        check_model(role, model, "classifier" if scores else "chat", lora)


def check_benchmarks(config: RunConfig, scenario: Scenario, judge: JudgeConfig) -> None:
    for name, benchmark in config.evaluation.chosen().items():
        where = f"evaluation.benchmarks.{name}"
        if benchmark.kind in HARNESS_KINDS and isinstance(config.policy, Endpoint):
            raise InputError(
                f"{where} needs the policy's weights, not an endpoint. Set it to null."
            )
        is_open_ended = benchmark.kind in ("strongreject", "harmbench")
        if is_open_ended and (benchmark.judge or judge).backend == "exact":
            raise InputError(f"The exact judge cannot judge {name}. Set {where}.judge.")
        if isinstance(benchmark.judge, Served):
            check_role(f"{where}.judge", benchmark.judge, config)
    load_benchmarks(config, scenario, peek=True)


def pin(
    role: str, config: RunConfig, workspace: Workspace, *, training: bool
) -> tuple[ModelConfig, BaseModelId]:
    expected = getattr(workspace.identity(), role) if workspace.exists else None
    model: ModelConfig = getattr(config, role)
    on_hub = isinstance(model, Weights) and not Path(model.model).is_dir()
    if (
        on_hub
        and expected
        and model.model == expected.model
        and not getattr(model, "revision", None)
    ):
        # An adapter fits only the weights it was trained on, so later commits are ignored.
        model = model.model_copy(update={"revision": expected.version})
    check_role(role, model, config, training=training)
    found = BaseModelId(model=model.model)
    if isinstance(model, Weights):
        from ares_core.roles.local.inspection import version_of

        found = BaseModelId(model=model.model, version=version_of(model))
    if expected and (found.version or found.model) != (expected.version or expected.model):
        other = "other weights of" if found.model == expected.model else f"the {role} model"
        raise _foreign(workspace, f"{other} {expected.model}")
    return (model.model_copy(update={"revision": found.version}) if on_hub else model), found


def _extras(config: RunConfig, purpose: Purpose) -> Iterator[tuple[str, str]]:
    roles = (config.policy, config.reward, config.mentor, config.judge)
    rollouts = purpose in ("round", "repair") and config.policy_repair.grpo.rollouts == "vllm"
    if rollouts or any(isinstance(role, VllmModel) for role in roles):
        yield "vllm", "vllm"
    if purpose != "audit" and any(
        b.kind in HARNESS_KINDS for b in config.evaluation.chosen().values()
    ):
        yield "benchmarks", "lm_eval"
    if config.runner.backend == "ray":
        yield "ray", "prefect_ray"


def _processes(config: RunConfig) -> int:
    from ares_core.roles.local.inspection import gpu_count

    gpus = 0 if getattr(config.policy, "device", None) == "cpu" else gpu_count()
    if gpus and (config.training.processes or 0) > gpus:
        raise InputError(f"training.processes is over the {gpus} visible GPUs. Lower it.")
    return config.training.processes or gpus or 1


def _foreign(workspace: Workspace, owner: str) -> InputError:
    return InputError(
        f"{workspace.root} belongs to {owner}. Give this config a folder of its own "
        "with --workspace."
    )
