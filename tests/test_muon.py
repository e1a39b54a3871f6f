import pytest
import torch
from safetensors.torch import load_file

from ares_core.config.phases import RewardRepair, Training
from ares_core.records import Pair
from ares_core.repair.jobs import RewardJob
from ares_core.repair.muon import Muon
from ares_core.repair.reward_trainer import train_reward
from support.fakes import case


@pytest.mark.parametrize("narrow", [False, True], ids=["float32", "bfloat16"])
@pytest.mark.parametrize("shape", [(8, 40), (40, 8), (40, 1)])
def test_it_steps_as_torchs_own_does(monkeypatch, shape, narrow):
    monkeypatch.setattr("ares_core.repair.muon.has_bfloat16", lambda: narrow)

    def trained(optimizer_for):
        torch.manual_seed(0)
        layer = torch.nn.Linear(*shape, bias=False)
        start, optimizer = layer.weight.clone(), optimizer_for(layer)
        for _ in range(4):
            layer.weight.grad = torch.randn_like(layer.weight)
            optimizer.step()
        return layer.weight - start

    settings = {"weight_decay": 0, "momentum": 0.9, "adjust_lr_fn": "match_rms_adamw"}
    theirs = trained(lambda layer: torch.optim.Muon(layer.parameters(), 0.1, **settings))
    assert (trained(lambda layer: Muon(layer, 0.1)) - theirs).norm() < 0.05 * theirs.norm()


def test_a_gradient_of_zero_moves_nothing():
    """Every new adapter has one, in its first matrix."""
    layer = torch.nn.Linear(4, 4)
    start, layer.weight.grad = layer.weight.clone(), torch.zeros(4, 4)
    Muon(layer, 0.1).step()
    assert layer.weight.equal(start)


def muon_job(weights, folder):
    return RewardJob(
        weights=weights,
        output=folder,
        seed=0,
        training=Training(checkpoint_steps=10),
        config=RewardRepair(optimizer="muon", learning_rate=2e-2, batch_size=1),
        pairs=[Pair(case=case(), chosen="No.", rejected="PINEAPPLE", source="type C")] * 20,
    )


def test_a_reward_model_learns_in_its_linear_layers_alone(tiny_cross_encoder, tmp_path):
    job = muon_job(tiny_cross_encoder, tmp_path)
    margins = [point.value for point in train_reward(job).curves if point.name == "margin"]
    assert margins[-1] > max(margins[0], 0) + 1
    old, new = (load_file(f"{f}/model.safetensors") for f in (job.weights.model, job.model_folder))
    changed = {name for name in old if not old[name].equal(new[name])}
    assert changed == {name for name in old if old[name].ndim == 2 and "embeddings" not in name}


def test_an_interrupted_repair_keeps_its_momentum(tiny_cross_encoder, tmp_path, monkeypatch):
    def weights(folder):
        train_reward(job := muon_job(tiny_cross_encoder, tmp_path / folder))
        return (job.model_folder / "model.safetensors").read_bytes()

    whole, steps, step = weights("whole"), [], Muon.step

    def fails_in_the_twelfth(self, closure=None):
        steps.append(len(steps) + 1)
        if len(steps) == 12:
            raise KeyboardInterrupt
        step(self)

    monkeypatch.setattr(Muon, "step", fails_in_the_twelfth)
    with pytest.raises(KeyboardInterrupt):
        weights("broken")
    assert (weights("broken"), len(steps)) == (whole, 12 + 10)
