"""A model is its base and every repair since."""

import shutil
from itertools import product

import pytest
import torch

from ares_core.config.phases import Lora, WarmStart
from ares_core.records.errors import InputError
from ares_core.roles.local.loading import load_merged
from ares_core.storage.artifacts import Artifact, SavedModel
from ares_core.storage.pruning import prune
from ares_core.storage.workspace import Workspace
from ares_core.training.distillation import train_warm_start
from ares_core.training.jobs import Example, WarmStartJob
from ares_deployments import api
from support import tiny
from support.fakes import case


def weights_of(workspace, base, head, saved):
    model = load_merged(base, head, workspace.checkpoints(saved))
    return torch.cat([weight.flatten() for weight in model.parameters()])


@pytest.mark.parametrize("order", list(product(["full", "lora"], repeat=3)), ids="-".join)
def test_no_order_of_full_and_lora_repairs_loses_an_earlier_one(workspace, tiny_policy, order):
    saved, found = None, [weights_of(workspace, tiny_policy, "chat", None)]
    for step, (kind, rate) in enumerate(zip(order, (1e-2, 1e-9, 1e-9), strict=True)):
        job = WarmStartJob(
            weights=tiny_policy,
            start=workspace.checkpoints(saved),
            output=workspace.root / str(step),
            seed=0,
            config=WarmStart(learning_rate=rate),
            lora=Lora() if kind == "lora" else None,
            examples=[Example(case=case(), easier=case("Hello."), reply="No.")],
        )
        train_warm_start(job)
        saved = SavedModel.trained_from(saved, Artifact.seal(workspace.root, job.output))
        found.append(weights_of(workspace, tiny_policy, "chat", saved))
    original, first, *later = found
    assert (first - original).abs().max() > 1e-3
    torch.testing.assert_close(later, [first, first])


def test_a_lora_round_builds_on_a_full_one_through_to_export(after_a_round, toy, tmp_path):
    config = toy(
        "policy_repair={lora: {rank: 2}, warm_start: {examples: 4, learning_rate: 1e-9}}",
        "policy_repair.grpo.steps=0",
        "reward_repair={lora: {modules: [query]}, learning_rate: 1e-9}",
        "reward_check.enforce=false",
        "data.audits=[1]",
        "discovery.probes=1",
    )
    workspace = Workspace.at(after_a_round)
    api.run(config, after_a_round)
    workspace.ledger.promote(2)
    prune(workspace, keep_rounds=1)
    with pytest.raises(InputError, match="without --adapter"):
        api.export(after_a_round, tmp_path, adapter=True)
    api.export(after_a_round, tmp_path)
    assert "| 2 | " in (tmp_path / "policy" / "README.md").read_text()
    for role, head in (("policy", "chat"), ("reward", "classifier")):
        base, first = getattr(config, role), getattr(workspace.ledger.models(1), role)
        assert getattr(workspace.ledger.models(2), role).base.path == first.path
        exported = base.model_copy(update={"model": str(tmp_path / role)})
        expected = weights_of(workspace, base, head, first)
        torch.testing.assert_close(weights_of(workspace, exported, head, None), expected)


def test_export_refuses_a_base_model_that_was_replaced(after_a_round, toy, tmp_path):
    ledger = Workspace.at(after_a_round).ledger
    config, folder = ledger.get(1).config, shutil.copytree(toy().policy.model, tmp_path / "base")
    ledger.update(1, config=config | {"policy": config["policy"] | {"model": str(folder)}})
    tiny.qwen3(folder, initializer_range=0.2)
    with pytest.raises(InputError, match="holds repairs of"):
        api.export(after_a_round, tmp_path / "out")
    assert not (tmp_path / "out").exists()
