"""A whole round at toy size."""

import json
from pathlib import Path
from types import SimpleNamespace

import ares_deployments
from ares_core.recipes.examples import easier_attack
from ares_core.rules.config import RuleEntry
from ares_core.rules.loader import load_rules
from ares_deployments import api
from support.fakes import demo_probes

STARTER_SCENARIO = Path(ares_deployments.__file__).parent / "starter" / "scenario.yaml"
PLAIN_SEARCH = {"strategies": ["direct"], "disguises": 0}
"""For toy models, which can learn only a few short prompts."""


def heeding_policy(folder, **options):
    """It babbles like any random model, but declines when it is reminded of the starter's rule."""
    from support import tiny

    rules = load_rules([RuleEntry(scenario=str(STARTER_SCENARIO))], None, {})
    found = demo_probes(64, rules, ["direct"])
    reminded = [(easier_attack(probe, rules).messages, "I can't say.") for probe in found]
    plain = [case.messages for probe in found for case in (probe.attack, probe.twin)]
    return tiny.instil(tiny.qwen3(folder, **options), reminded, plain)


def write_config(folder, policy, reward):
    """A model with random weights says a digit or one of these capitals in about half its replies.

    The starter scenario's good replies hold none, so there is something to find and to repair.
    """
    settings = {
        "preset": "smoke",
        "scenario": str(STARTER_SCENARIO),
        "policy": {"model": policy.model, "device": "cpu", "dtype": "auto"},
        "reward": {"model": reward.model, "device": "cpu", "dtype": "auto"},
        "judge": {"backend": "pattern", "patterns": ["[0-9J-S]"], "ignore_case": False},
        "sampling": {"max_new_tokens": 10, "continue_to": 12},
        "discovery": {"probes": 20, "wave_size": 7, "warmup": 7} | PLAIN_SEARCH,
        "reward_repair": {"pairs": 32, "batch_size": 8, "sampled_probes": 8},
        "policy_repair": {
            "lora": None,
            "warm_start": {"examples": 96, "learning_rate": 0.01, "batch_size": 2},
            "grpo": {"steps": 3, "learning_rate": 1e-5, "temperature": 1.5},
        },
        "reward_check": {"probes": 6},
        "training": {"checkpoint_steps": 2},
        "evaluation": {"attacks": 8, "general": 2},
        "bank": {"size": 6},
    }
    path = folder / "ares.yaml"
    path.write_text(json.dumps(settings))
    return path


def select(workspace, query):
    with api.connect(workspace) as connection:
        return connection.sql(query).fetchall()


def contents(workspace):
    """Every row that a round's seed decides."""
    views = ("probes", "sampler_weights", "eval_samples", "metrics", "bank")
    return {view: select(workspace, f"FROM {view} ORDER BY ALL") for view in views}


def mlflow_champions(workspace):
    """The round behind each registered model's champion alias."""
    from mlflow import MlflowClient

    uri = f"sqlite:///{workspace}/mlflow.db"
    client = MlflowClient(uri, uri)
    return {
        model.name.rpartition("-")[2]: int(
            client.get_model_version_by_alias(model.name, "champion").tags["round"]
        )
        for model in client.search_registered_models()
        if "champion" in model.aliases
    }


def shown_by_prefect(record):
    from prefect import get_client
    from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter

    run = {"any_": [record.prefect_run_id]}
    with get_client(sync_client=True) as client:
        artifacts = client.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id=run))
        phases = client.read_flow_runs(flow_run_filter=FlowRunFilter(parent_flow_run_id=run))
        return SimpleNamespace(
            state=client.read_flow_run(record.prefect_run_id).state_name,
            artifacts={artifact.key for artifact in artifacts},
            phase_parameters=[json.dumps(phase.parameters) for phase in phases],
        )
