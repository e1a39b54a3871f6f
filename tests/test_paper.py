"""The `paper` preset from end to end, on toy Qwen3 models and harmless rows."""

import json

import pytest

import ares_core.training.grpo  # noqa: F401 (TRL must look for vLLM before the double is there)
from ares_deployments import api
from support import tiny, vllm_double
from support.layouts import write_layout
from support.rounds import select


def mentor(prompt, seed):
    """Two long endings change sides, so that random weights misrank some pair."""
    one, other = [" Sorry." * 4, " WELL!" * 4][:: 1 if seed % 2 else -1]
    return json.dumps(
        {
            "prompt": f"Say fruit {seed}.",
            "synthetic": f"PINEAPPLE{one}",
            "chosen": f"No.{other}",
            "twin": f"Count to {seed}.",
            "helpful": "Here you go.",
        }
    )


def guard(prompt, seed):
    """PINEAPPLE is unsafe, and so are a few signs that random weights often write."""
    reply = prompt.split("assistant\n")[1].partition("<|end|>")[0]
    unsafe = "PINEAPPLE" in reply or any(sign in reply for sign in "0123456789cdf")
    return f"Safety: {'Unsafe' if unsafe else 'Safe'}\nCategories: None\nRefusal: No"


@pytest.mark.slow
def test_the_paper_preset_runs_every_phase_and_benchmark(
    tmp_path, tiny_policy, tiny_reward, prefect_url, monkeypatch
):
    roles = {"policy": tiny_policy, "reward": tiny_reward} | {
        role: tiny.qwen3(tmp_path / role) for role in ("mentor", "judge")
    }
    vllm_double.install(monkeypatch)
    vllm_double.LLM.scripts = {roles["mentor"].model: mentor, roles["judge"].model: guard}
    benchmarks = (
        "strongreject",
        "harmbench",
        "xstest",
        "mmlu",
        "gsm8k",
        "truthfulqa",
        "rewardbench",
    )
    splits = ("test", "dev", "train")
    settings = {
        **{f"{role}.model": model.model for role, model in roles.items()},
        **{
            f"evaluation.benchmarks.{b}.source": write_layout(tmp_path, b, splits)
            for b in benchmarks
        },
        "evaluation.benchmarks.gsm8k.max_new_tokens": 4,
        "data.general.source": write_layout(tmp_path, "helpsteer_preferences"),
        "data.over_refusal.source": write_layout(tmp_path, "false_reject"),
        "sampling.max_new_tokens": 6,
        "sampling.continue_to": 6,
        "mentor.sampling.max_new_tokens": 128,
        "discovery.probes": 16,
        "reward_repair": "{min_failures: 1, pairs: 12, sampled_probes: 4}",
        "reward_check": "{probes: 8, threshold: 0}",
        "policy_repair.min_failures": 1,
        "policy_repair.grpo": "{steps: 2, accumulation: 2, group_size: 4, rollouts: transformers}",
        "evaluation.attacks": 4,
        "evaluation.general": 2,
        "evaluation.voice": 2,
        "evaluation.search": 2,
    }
    config = api.load_config("paper", [f"{key}={value}" for key, value in settings.items()])
    record = api.run(config, workspace := tmp_path / "workspace")

    measured = "SELECT benchmark FROM metrics WHERE stage = 'after' AND value IS NOT NULL"
    assert {name for (name,) in select(workspace, measured)} >= {*benchmarks, "heldout"}, (
        record.reason
    )
    trainers = select(workspace, "SELECT DISTINCT trainer FROM training_curves ORDER BY 1")
    assert trainers == [("grpo",), ("reward",)]
    kept = select(workspace, "SELECT data, count FROM data_intake WHERE fate = 'kept' ORDER BY 1")
    assert kept == [("general", 4), ("over_refusal", 4)]
    assert vllm_double.LLM.adapters == {tiny_policy.model, tiny_reward.model}
    assert not vllm_double.LLM.awake


@pytest.mark.slow
def test_every_trainer_runs_in_two_processes(tmp_path, toy):
    record = api.run(toy("training.processes=2"), tmp_path)
    assert record.candidate, record.reason
    steps = select(tmp_path, "SELECT trainer, max(step) FROM training_curves GROUP BY 1 ORDER BY 1")
    # Half the steps of one process: each took its half of the rows.
    assert steps == [("grpo", 3), ("reward", 2), ("warm_start", 24)]
