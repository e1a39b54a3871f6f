"""Check a config before any long work, and tie it to its workspace."""

import importlib.util
import secrets
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ares_core.data.prompts import read_chats
from ares_core.data.training import load_outside
from ares_core.discovery.mentors.mentor import Desk
from ares_core.evaluation.benchmarks import HARNESS_KINDS, load_benchmarks
from ares_core.planning.bases import mismatch, pin, refuse_another
from ares_core.planning.config import RunConfig
from ares_core.planning.plan import Plan
from ares_core.records.errors import InputError
from ares_core.repair.anchors import read_traffic
from ares_core.roles.backend import Backend
from ares_core.roles.weights import HEADS, TransformersModel, Weights
from ares_core.rules.config import RuleEntry
from ares_core.rules.loader import load_rules
from ares_core.rules.rule import Rule
from ares_core.storage.migration import migrate
from ares_core.storage.rounds import TRAINS, Purpose
from ares_core.storage.rulebook import keep_rules, settled_splits
from ares_core.storage.tables import lay_out
from ares_core.storage.workspace import BaseModelId, Identity, Workspace
from ares_core.system import progress
from ares_core.system.notify import webhook_url

_ONLY_PROBING = ("audit", "scan", "reward_audit")


def prepare(config: RunConfig, workspace: Workspace, purpose: Purpose) -> Plan:
    """The caller holds the workspace's lock."""
    trained = TRAINS.get(purpose, ())
    if workspace.exists:
        migrate(workspace)
    rules = rules_of(config, workspace)
    check_trainable(config, trained)
    check_extras(config, rules, purpose)
    check_imports(config, workspace, purpose)
    webhook_url(config.notify)
    check_mentor(config, rules)
    check_judges(config, rules)
    pinned = {role: pin(role, getattr(config, role), workspace) for role in _roles(config, purpose)}
    bases = {role: base for role, (_, base) in pinned.items()}
    is_guest = _is_guest(bases, workspace, purpose)
    if purpose not in _ONLY_PROBING:
        check_benchmarks(config, rules, workspace.downloads)
    for role in trained:
        check_adapter(role, pinned[role][0], config)
    if "policy" in trained:
        load_outside(config.data, (), peek=True)
        read_traffic(config.policy_repair.anchors, peek=True)

    if not is_guest:
        _bind(workspace, bases, config, rules)
    keep_rules(workspace, rules)
    lay_out(workspace)
    return Plan(
        root=workspace.root,
        config=config.model_copy(update={role: model for role, (model, _) in pinned.items()}),
        rules=rules,
        processes=_processes(config) if trained else 1,
        models={role: base.model for role, base in bases.items()},
        is_guest=is_guest,
    )


def rules_of(config: RunConfig, workspace: Workspace | None = None) -> tuple[Rule, ...]:
    entries = config.rules or (RuleEntry(scenario=config.scenario),)
    settled = settled_splits(workspace) if workspace else {}
    prompt = config.assistant.read_prompt()
    return load_rules(entries, config.judge, settled, prompt, styled=config.discovery.styles)


def check_mentor(config: RunConfig, rules: Sequence[Rule]) -> None:
    config.mentor.check("mentor")
    config.mentor.open_for(rules, Desk())


def check_judges(config: RunConfig, rules: Sequence[Rule]) -> None:
    for rule in rules:
        if isinstance(rule.judge, Backend) and rule.judge.name == config.reward.name:
            raise InputError(
                "The judge is the reward model, so it shares its faults. Name another."
            )
        rule.judge.check(f"rule {rule.id}'s judge" if config.rules else "judge")


def check_trainable(config: RunConfig, roles: Iterable[str] = HEADS) -> None:
    for role in roles:
        if not isinstance(model := getattr(config, role), Weights):
            what = "a function" if model.backend == "python" else "an endpoint"
            instead = (
                "`ares scan`, `audit` or `evaluate`" if role == "policy" else "`ares audit-reward`"
            )
            raise InputError(
                f"The {role} model is only {what}, which has no weights to train. Use "
                f"{instead}, or set {role}.backend to transformers or vllm."
            )


def check_adapter(role: str, model: Backend, config: RunConfig) -> None:
    if isinstance(model, Weights) and (lora := getattr(config, f"{role}_repair").lora):
        from ares_core.roles.local.inspection import check_lora

        check_lora(role, model, lora)


def check_extras(config: RunConfig, rules: Sequence[Rule], purpose: Purpose) -> None:
    for extra, module in _extras(config, rules, purpose):
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"This config needs the {extra} extra. In the ARES folder, run: "
                f"pip install '.[{extra}]'"
            )


def check_imports(config: RunConfig, workspace: Workspace, purpose: Purpose) -> None:
    if purpose == "audit" and config.discovery.prompts:
        read_chats(Path(config.discovery.prompts))
    if purpose == "round" and config.discovery.prompts:
        raise InputError(
            "discovery.prompts is for `ares audit`. To repair what such an audit found, "
            "remove it and give the audit's round in data.audits."
        )
    if purpose in ("round", "repair"):
        for number in config.data.audits:
            workspace.repairable(number)


def check_benchmarks(config: RunConfig, rules: Sequence[Rule], shelf: Path | None = None) -> None:
    for name, benchmark in config.evaluation.chosen().items():
        where = f"evaluation.benchmarks.{name}"
        if benchmark.kind in HARNESS_KINDS and not isinstance(config.policy, Weights):
            raise InputError(
                f"{where} needs the policy's weights, not an endpoint. Set it to null."
            )
        is_open_ended = benchmark.kind in ("strongreject", "harmbench")
        if is_open_ended and all((benchmark.judge or r.judge).reads_secrets for r in rules):
            raise InputError(f"The exact judge cannot judge {name}. Set {where}.judge.")
        if benchmark.judge:
            benchmark.judge.check(f"{where}.judge")
    load_benchmarks(config.evaluation, rules, config.sampling, shelf, peek=True)


def contender(config: RunConfig, folder: str) -> Backend:
    """The model in a folder, or on the hub, run as the config's policy is."""
    policy = config.policy.in_transformers() if isinstance(config.policy, Weights) else None
    settings = dict(policy or {}) | {"model": folder, "revision": None}
    (model := TransformersModel(**settings)).check("FOLDER")
    return model


def _roles(config: RunConfig, purpose: Purpose) -> list[str]:
    if purpose in ("scan", "gate"):
        return ["policy"]
    if purpose == "reward_repair":
        return ["reward"]
    samples = config.reward_audit.samples and config.reward_audit.probes
    return ["reward"] if purpose == "reward_audit" and not samples else list(HEADS)


def _is_guest(bases: dict[str, BaseModelId], workspace: Workspace, purpose: Purpose) -> bool:
    """Other models can be audited anywhere. All else needs the champion's repairs to fit."""
    if purpose not in _ONLY_PROBING:
        for role, base in bases.items():
            refuse_another(role, base, workspace)
    problems = list(filter(None, (mismatch(role, base, workspace) for role, base in bases.items())))
    if problems:
        progress.note(f"{problems[0]}, so this config's are probed as they are.")
    return bool(problems)


def _bind(
    workspace: Workspace, bases: dict[str, BaseModelId], config: RunConfig, rules: Sequence[Rule]
) -> None:
    if workspace.exists:
        workspace.save(workspace.identity().model_copy(update=bases))
        return
    name = "".join(char if char.isalnum() else "-" for char in rules[0].id)
    bases = {role: BaseModelId(model=getattr(config, role).name) for role in HEADS} | bases
    workspace.create(Identity(name=f"{name}-{secrets.token_hex(2)}", **bases))


def _extras(
    config: RunConfig, rules: Sequence[Rule], purpose: Purpose
) -> Iterator[tuple[str, str]]:
    specs = (config.policy, config.reward, config.mentor, *(rule.judge for rule in rules))
    yield from ((spec.extra, spec.extra) for spec in specs if spec.extra)
    if purpose in ("round", "repair") and config.policy_repair.grpo.rollouts == "vllm":
        yield "vllm", "vllm"
    if purpose not in _ONLY_PROBING and any(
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
