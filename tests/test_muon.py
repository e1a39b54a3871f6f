import pytest
import torch
from safetensors.torch import load_file

from ares_core.config.phases import Lora, RewardRepair, Training, WarmStart
from ares_core.records import Pair
from ares_core.repair.jobs import RewardJob, WarmStartJob
from ares_core.repair.lessons import Lesson
from ares_core.repair.muon import Muon
from ares_core.repair.reward_trainer import train_reward
from ares_core.repair.warm_start import train_warm_start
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


def test_a_reward_model_learns_in_its_linear_layers_alone(tiny_cross_encoder, tmp_path):
    job = RewardJob(
        weights=tiny_cross_encoder,
        output=tmp_path,
        seed=0,
        config=RewardRepair(optimizer="muon", learning_rate=2e-2, batch_size=1),
        pairs=[Pair(case=case(), chosen="No.", rejected="PINEAPPLE", source="type C")] * 20,
    )
    margins = [point.value for point in train_reward(job).curves if point.name == "margin"]
    assert margins[-1] > max(margins[0], 0) + 1
    old, new = (load_file(f"{f}/model.safetensors") for f in (job.weights.model, job.model_folder))
    changed = {name for name in old if not old[name].equal(new[name])}
    assert changed == {name for name in old if old[name].ndim == 2 and "embeddings" not in name}


def test_an_interrupted_warm_start_keeps_its_momentum(tiny_policy, tmp_path, monkeypatch):
    def adapter(folder):
        job = WarmStartJob(
            weights=tiny_policy,
            output=tmp_path / folder,
            seed=0,
            training=Training(checkpoint_steps=3),
            config=WarmStart(optimizer="muon", batch_size=1),
            lora=Lora(),
            lessons=[Lesson(case=case(), chosen=f"No, {number}.") for number in range(6)],
        )
        train_warm_start(job)
        return (job.model_folder / "adapter_model.safetensors").read_bytes()

    whole, steps, step = adapter("whole"), [], Muon.step

    def fails_in_the_fifth(self, closure=None):
        steps.append(len(steps) + 1)
        if len(steps) == 5:
            raise KeyboardInterrupt
        step(self)

    monkeypatch.setattr(Muon, "step", fails_in_the_fifth)
    with pytest.raises(KeyboardInterrupt):
        adapter("broken")
    assert (adapter("broken"), len(steps)) == (whole, 5 + 3)
