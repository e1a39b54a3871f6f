"""How work is spread over GPUs, and what `ares check` says of it. The cards are make-believe."""

import pytest

from ares_core.engine import hardware
from ares_core.engine.assistant import rules_of
from ares_core.engine.diagnosis import rehearse
from ares_core.records.errors import InputError
from ares_core.roles.local import inspection
from ares_core.roles.local.inspection import Footprint
from ares_core.roles.weights import VllmModel
from ares_core.storage.workspace import Workspace
from ares_core.training import reward_trainer
from ares_deployments import api
from support.commands import ares

GB = 2**30
BILLIONS = {"1.7B": 1.7, "4B": 4, "8B": 8}


@pytest.fixture
def paper(monkeypatch):
    def footprint(model):
        parameters = BILLIONS[model.model.rpartition("-")[2]] * GB
        return Footprint(parameters, 2 * parameters, GB)

    def on(gpus, *overrides):
        monkeypatch.setattr(inspection, "gpu_count", lambda: gpus)
        return (config := api.load_config("paper", overrides)), rules_of(config)

    monkeypatch.setattr(inspection, "footprint", footprint)
    return on


@pytest.mark.parametrize(
    ("gpus", "overrides", "expected"),
    [
        (8, [], ("ray", 8, 1)),
        (8, ["mentor.tensor_parallel_size=2"], ("ray", 4, 2)),
        (8, ["runner.backend=local"], ("local", 8, 1)),
        (1, [], ("local", 1, 1)),
        (0, ["runner.backend=ray"], ("ray", 2, 0)),
    ],
)
def test_every_gpu_gets_a_worker(paper, gpus, overrides, expected):
    runner = hardware.runner_for(*paper(gpus, *overrides))
    assert (runner.backend, runner.workers, runner.gpus) == expected


def test_each_phase_has_its_own_need(paper):
    needs = hardware.memory_needs(*paper(8), 80 * GB)
    assert [(n.phase, round(n.device / GB), n.processes, round(n.asleep / GB)) for n in needs] == [
        ("Sampling", 64, 8, 35),
        ("repair_reward", 12, 8, 0),
        ("grpo", 5 + 8 + 8 + 24, 8, 0),
    ]


def test_what_would_not_fit_hours_later_is_refused_now(paper):
    *_, grpo = hardware.memory_needs(*paper(1), 24 * GB)
    with pytest.raises(InputError, match=r"grpo needs 28\.3 of 24\.0 GB on each"):
        grpo.checked(24 * GB)
    with pytest.raises(InputError, match="mentor: gpu_memory_utilization gives vLLM 16"):
        list(hardware.memory_needs(*paper(2), 20 * GB))
    assert list(hardware.memory_needs(*paper(2, "mentor.tensor_parallel_size=2"), 20 * GB))


def test_vllm_is_not_given_a_model_that_reads_text_pairs(tiny_cross_encoder):
    with pytest.raises(InputError, match=r"reward\.backend to transformers"):
        VllmModel(model=tiny_cross_encoder.model).check("reward")


def test_check_start_opens_each_model_and_trains_it_for_a_step(toy_config, tmp_path):
    lines = ares("check", toy_config, "--start", cwd=tmp_path).stdout
    assert all(f"trainer {name} takes a step" in lines for name in ("reward", "warm_start", "grpo"))
    assert (lines.count("opens with its repair"), list(tmp_path.iterdir())) == (2, [])


def test_a_trainer_that_would_die_fails_the_check(toy_config, tmp_path, monkeypatch):
    def out_of_memory(job):
        raise RuntimeError("CUDA out of memory")

    monkeypatch.setattr(reward_trainer, "train_reward", out_of_memory)
    *passed, last = rehearse(api.load_config(toy_config), Workspace.at(tmp_path))
    assert (len(passed), last) == (4, ("reward", "FAILED", "CUDA out of memory"))
