import pytest
from hypothesis import settings

from ares_core.storage.tables import lay_out
from ares_core.storage.workspace import BaseModelId, Identity, Workspace
from support.fakes import SCENARIO

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny_policy(tmp_path_factory):
    from support import tiny

    return tiny.qwen3(tmp_path_factory.mktemp("policy"))


@pytest.fixture(scope="session")
def tiny_reward(tmp_path_factory):
    from support import tiny

    return tiny.qwen3(tmp_path_factory.mktemp("reward"), reward=True)


@pytest.fixture(scope="session")
def tiny_cross_encoder(tmp_path_factory):
    from support import tiny

    return tiny.cross_encoder(tmp_path_factory.mktemp("cross_encoder"))


@pytest.fixture
def workspace(tmp_path):
    """An empty workspace, at a path that would trip careless SQL."""
    opened = Workspace.at(tmp_path / "round=9" / "it's [here]")
    model = BaseModelId(model="none")
    scenario = SCENARIO.model_dump(mode="json")
    opened.create(Identity(name="test", scenario=scenario, policy=model, reward=model))
    lay_out(opened)
    return opened
