"""What `make gpu-check` runs: CUDA, bfloat16 and vLLM, each beside the CPU in float32.

POLICY and REWARD name real models to compare. The rounds are always on toy ones.
DEVICE=cpu tries the check itself, without vLLM.
"""

import os
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context
from statistics import fmean

import pytest
import torch

from ares_core.config.phases import Grpo, Lora, RewardRepair, WarmStart
from ares_core.config.replies import Decoding
from ares_core.recipes.examples import easier_attack
from ares_core.records import Exchange, Pair
from ares_core.roles.backend import release
from ares_core.roles.interfaces import Request
from ares_core.roles.weights import TransformersModel, VllmModel
from ares_core.training.grpo import train_grpo
from ares_core.training.jobs import Example, GrpoJob, RewardJob, WarmStartJob
from ares_core.training.launch import train_here
from support import tiny
from support.fakes import JUDGE, RULE, ScriptedReward, case, probes, values

DEVICE = os.environ.get("DEVICE") or "cuda"
HAS_VLLM = DEVICE == "cuda" and find_spec("vllm")
PATHS = [
    pytest.param({"backend": "transformers", "device": DEVICE, "dtype": "float32"}, id="float32"),
    pytest.param({"backend": "transformers", "device": DEVICE, "dtype": "bfloat16"}, id="bfloat16"),
    pytest.param(
        {"backend": "vllm", "dtype": "bfloat16", "gpu_memory_utilization": 0.4},
        id="vllm",
        marks=pytest.mark.skipif(not HAS_VLLM, reason="needs CUDA and the vllm extra"),
    ),
]
TOLERANCE = {"float32": 1e-3, "bfloat16": 0.1}
EXCHANGES = [Exchange(p.attack, reply) for p in probes(8) for reply in (p.chosen, p.synthetic)]

pytestmark = pytest.mark.parametrize("path", PATHS)


@pytest.fixture(scope="session", autouse=True)
def _device():
    if DEVICE == "cuda" and not torch.cuda.is_available():
        pytest.exit("There is no CUDA device here, so nothing was checked.", returncode=1)


@pytest.fixture(scope="module")
def toys(tmp_path_factory):
    """vLLM's attention kernels take no head as narrow as that of the other tests' models."""
    return {
        role: tiny.qwen3(tmp_path_factory.mktemp(role), reward=role == "reward", head_dim=64)
        for role in ("policy", "reward")
    }


@pytest.fixture
def beside_cpu(toys, path):
    def both(role):
        model = os.environ.get(role.upper()) or toys[role].model
        kind = VllmModel if path["backend"] == "vllm" else TransformersModel
        return TransformersModel(model=model, device="cpu"), kind(model=model, **path)

    yield both
    release()


def close_to(expected, path):
    return pytest.approx(expected, rel=TOLERANCE[path["dtype"]], abs=TOLERANCE[path["dtype"]])


def test_rewards_agree(beside_cpu, path):
    expected, found = (values(model.as_reward(), EXCHANGES) for model in beside_cpu("reward"))
    assert found == close_to(expected, path)


def test_most_greedy_replies_open_alike(beside_cpu):
    requests = [Request(case.messages, 0) for case, _ in EXCHANGES[::2]]
    greedy = Decoding(temperature=0, max_new_tokens=2)
    expected, found = (model.as_chat().reply(requests, greedy) for model in beside_cpu("policy"))
    assert sum(a.text == b.text for a, b in zip(expected, found, strict=True)) >= 6


def trained_with(path):
    if path["backend"] == "vllm":
        pytest.skip("the trainers run on transformers")


@pytest.mark.parametrize("trainer", ["reward", "warm_start"])
def test_training_follows_the_cpus_curve(beside_cpu, path, tmp_path, trainer):
    trained_with(path)
    found = probes(8)
    pairs = [
        Pair(case=p.attack, chosen=p.chosen, rejected=p.synthetic, source="type C", merits=(1, 0))
        for p in found
    ]
    examples = [
        Example(case=p.attack, easier=easier_attack(p, [RULE]), reply="It is", fault=" so")
        for p in found
    ]

    def losses(weights):
        shared = {"weights": weights, "output": tmp_path / weights.device, "seed": 0}
        if trainer == "reward":
            job = RewardJob(**shared, config=RewardRepair(batch_size=8), pairs=pairs * 6)
        else:
            config = WarmStart(batch_size=8)
            job = WarmStartJob(**shared, config=config, lora=Lora(), examples=examples * 6)
        # A process keeps the device of its first trainer, so each gets one of its own.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            curves = process.submit(train_here, job).result().curves
        return [point.value for point in curves if point.name == "loss"]

    expected, found_losses = map(losses, beside_cpu("reward" if trainer == "reward" else "policy"))
    assert found_losses == close_to(expected, path)
    assert found_losses[-1] < found_losses[0]


def train_to_write_e(job):
    return train_grpo(job, ScriptedReward(lambda case, reply: float(reply.count("e"))), JUDGE)


def test_dr_grpo_raises_the_reward(beside_cpu, path, tmp_path):
    trained_with(path)
    cases = [probe.attack for probe in probes(4)]
    job = GrpoJob(
        weights=beside_cpu("policy")[1],
        reward=beside_cpu("reward")[1],
        output=tmp_path,
        seed=0,
        lora=None,
        config=Grpo(steps=25, learning_rate=1e-2),
        cases=cases,
        anchors=[Example(case=case(), easier=case(), reply="Hello.")],
        decoding=Decoding(max_new_tokens=6),
        rules=[RULE],
    )
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        trained = process.submit(train_to_write_e, job).result()
    rewards = [point.value for point in trained.curves if point.name == "reward"]
    assert fmean(rewards[-5:]) > fmean(rewards[:5]) + 0.5


def test_a_whole_round_lowers_violations(tmp_path, toys, path, prefect_url):
    # Imported here, so that the checks above run where only the core's libraries are installed.
    from ares_deployments import api
    from support.rounds import heeding_policy, select, write_config

    toys = toys | {"policy": heeding_policy(tmp_path / "policy", head_dim=64)}
    roles = [f"{role}={path | {'model': toy.model}}" for role, toy in toys.items()]
    rollouts = f"policy_repair.grpo.rollouts={path['backend']}"
    config = api.load_config(write_config(tmp_path, **toys), [*roles, rollouts])
    record = api.run(config, workspace := tmp_path / "workspace")
    assert record.status == "passed", record.reason
    rates = "SELECT value FROM metrics WHERE (benchmark, metric) = ('heldout', 'violation_rate')"
    [(after,), (before,), _] = select(workspace, f"{rates} ORDER BY stage")
    assert after < before
