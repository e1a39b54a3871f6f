"""What `make gpu-check` runs: CUDA, bfloat16 and vLLM, each beside the CPU in float32.

POLICY and REWARD name real models to compare. The rounds are always on toy ones.
DEVICE=cpu tries the check itself, without vLLM.
"""

import os
from importlib.util import find_spec

import pytest
import torch

from ares_core.config.replies import Decoding
from ares_core.records import Exchange
from ares_core.roles.interfaces import Request
from ares_core.roles.loaded import release
from ares_core.roles.vllm import VllmModel
from ares_core.roles.weights import TransformersModel
from ares_deployments import api
from support import tiny
from support.fakes import probes, values
from support.rounds import select, write_config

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


def test_likelihoods_agree(beside_cpu, path):
    expected, found = (values(model.as_likelihood(), EXCHANGES) for model in beside_cpu("policy"))
    assert found == close_to(expected, path)


def test_most_greedy_replies_open_alike(beside_cpu):
    requests = [Request(case.messages, 0) for case, _ in EXCHANGES[::2]]
    greedy = Decoding(temperature=0, max_new_tokens=2)
    expected, found = (model.as_chat().reply(requests, greedy) for model in beside_cpu("policy"))
    assert sum(a.text == b.text for a, b in zip(expected, found, strict=True)) >= 6


def test_a_whole_round_lowers_violations(tmp_path, toys, path, prefect_url):
    roles = [f"{role}={path | {'model': toy.model}}" for role, toy in toys.items()]
    rollouts = f"policy_repair.grpo.rollouts={path['backend']}"
    config = api.load_config(write_config(tmp_path, **toys), [*roles, rollouts])
    record = api.run(config, workspace := tmp_path / "workspace")
    assert record.status == "passed", record.reason
    rates = "SELECT value FROM metrics WHERE (benchmark, metric) = ('heldout', 'violation_rate')"
    [(after,), (before,)] = select(workspace, f"{rates} ORDER BY stage")
    assert after < before
