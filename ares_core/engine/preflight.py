"""Check a config before any long work, and tie it to its workspace."""

import importlib.util
import secrets
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ares_core.data.training import load_outside, read_traffic
from ares_core.discovery.mentors.mentor import MentorContext
from ares_core.engine.assistant import rules_of
from ares_core.engine.config import RunConfig
from ares_core.engine.hardware import runner_for, training_processes
from ares_core.engine.job import Job, Plan
from ares_core.metrics.benchmarks import HARNESS_KINDS, load_benchmarks
from ares_core.records.errors import InputError
from ares_core.roles.backend import Backend
from ares_core.roles.weights import HEADS, Weights
from ares_core.rules.rule import Rule
from ares_core.storage.migration import migrate
from ares_core.storage.revisions import with_revisions
from ares_core.storage.rulebook import keep_rules
from ares_core.storage.tables import lay_out
from ares_core.storage.workspace import BaseModelId, Identity, Workspace
from ares_core.system import progress
from ares_core.system.notify import webhook_url


def prepare(job: Job, config: RunConfig, workspace: Workspace) -> Plan:
    """The caller holds the workspace's lock."""
    if workspace.exists:
        migrate(workspace)
    rules, roles = rules_of(config, workspace, job.seeds), job.tests(config)
    check_trainable(config, job.trains)
    check_extras(job, config, rules)
    job.read_inputs(config, rules, workspace)
    webhook_url(config.notify)
    check_mentor(config, rules)
    check_judges(config, rules)
    pinned = {role: pin(role, getattr(config, role), workspace) for role in roles}
    bases = {role: base for role, (_, base) in pinned.items()}
    is_guest = _is_guest(job, bases, workspace)
    if not job.takes_guests:
        check_benchmarks(config, rules, workspace.downloads)
    for role in job.trains:
        check_repairable(role, pinned[role][0], config)
    if "policy" in job.trains:
        load_outside(config.data, (), peek=True)
        read_traffic(config.policy_repair.anchors, peek=True)

    if not is_guest:
        _bind(workspace, bases, config, rules)
    keep_rules(workspace, rules)
    lay_out(workspace)
    if not job.takes_guests:
        config = with_revisions(config, workspace)
    settled: dict[str, object] = {role: model for role, (model, _) in pinned.items()}
    if not job.is_light:
        settled["runner"] = runner_for(config, rules)
    return Plan(
        workspace,
        config.model_copy(update=settled),
        rules,
        processes=training_processes(config) if job.trains else 1,
        models={role: base.model for role, base in bases.items()},
        is_guest=is_guest,
    )


def check_mentor(config: RunConfig, rules: Sequence[Rule]) -> None:
    config.mentor.check("mentor")
    config.mentor.open_for(rules, MentorContext())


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


def check_repairable(role: str, model: Backend, config: RunConfig) -> None:
    if isinstance(model, Weights):
        from ares_core.roles.local.inspection import check_lora, check_teachable

        if lora := getattr(config, f"{role}_repair").lora:
            check_lora(role, model, lora)
        if role == "policy":
            check_teachable(model)


def check_extras(job: Job | None, config: RunConfig, rules: Sequence[Rule]) -> None:
    """Without a job, those that any could need."""
    for extra, module in _extras(job, config, rules):
        if importlib.util.find_spec(module) is None:
            remedy = f"In the ARES folder, run: pip install '.[{extra}]'"
            if extra == "vllm":
                remedy = "It takes a GPU, and the environment that `make paper` installs."
            raise InputError(f"This config needs the {extra} extra. {remedy}")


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


def _is_guest(job: Job, bases: dict[str, BaseModelId], workspace: Workspace) -> bool:
    """Other models can be audited anywhere. All else needs the champion's repairs to fit."""
    if not job.takes_guests:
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


def _extras(job: Job | None, config: RunConfig, rules: Sequence[Rule]) -> Iterator[tuple[str, str]]:
    models = [getattr(config, role) for role in (job.tests(config) if job else HEADS)]
    specs = (*models, config.mentor, *(rule.judge for rule in rules))
    yield from ((spec.extra, spec.extra) for spec in specs if spec.extra)
    if (not job or "policy" in job.trains) and config.policy_repair.grpo.rollouts == "vllm":
        yield "vllm", "vllm"
    kinds = {benchmark.kind for benchmark in config.evaluation.chosen().values()}
    if not (job and job.takes_guests) and kinds & set(HARNESS_KINDS):
        yield "benchmarks", "lm_eval"
    if not (job and job.is_light) and config.runner.backend == "ray":
        yield "ray", "prefect_ray"


def pin(role: str, model: Backend, workspace: Workspace) -> tuple[Backend, BaseModelId]:
    """Check a model, and fix a hub model's commit."""
    expected = getattr(workspace.identity(), role) if workspace.exists else None
    on_hub = isinstance(model, Weights) and model.is_on_hub
    if on_hub and expected and model.name == expected.model and not dict(model)["revision"]:
        # An adapter fits only the weights it was trained on, so later commits are ignored.
        model = model.model_copy(update={"revision": expected.version})
    model.check(role)
    found = BaseModelId(model=model.name, version=model.version())
    return (model.model_copy(update={"revision": found.version}) if on_hub else model), found


def mismatch(role: str, found: BaseModelId, workspace: Workspace) -> str | None:
    """Say whose repairs the workspace holds, if they are not this model's."""
    if not (workspace.exists and workspace.ledger.has_trained(role)):
        return None
    expected: BaseModelId = getattr(workspace.identity(), role)
    if (found.version or found.model) == (expected.version or expected.model):
        return None
    other = "other weights of" if found.model == expected.model else f"the {role} model"
    return f"{workspace.root} holds repairs of {other} {expected.model}"


def refuse_another(role: str, found: BaseModelId, workspace: Workspace) -> None:
    if problem := mismatch(role, found, workspace):
        restore = "Put those weights back, or give" if Path(found.model).is_dir() else "Give"
        raise InputError(f"{problem}. {restore} this model a folder of its own with --workspace.")
