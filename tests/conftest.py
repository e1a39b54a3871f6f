import gc
import pickle
import shutil
from functools import wraps
from pathlib import Path
from tempfile import mkdtemp

import pytest
from filelock import FileLock
from hypothesis import settings

from ares_core.secrecy.masking import guarded
from ares_core.storage import tracking
from ares_core.storage.tables import lay_out
from ares_core.storage.workspace import BaseModelId, Identity, Workspace
from ares_core.system.environment import collect_seldom
from ares_deployments import api
from ares_deployments.prefect_server import (
    LOOPBACK,
    PRIVATE,
    free_port,
    prefect_server,
    wait_until_recorded,
)
from support.rounds import heeding_policy, shown_by_prefect, write_config

collect_seldom()

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Start the slowest files first, so that parallel workers finish together."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: (item.path.name != "test_smoke.py", item.path not in slow))


@pytest.fixture(autouse=True)
def _libraries_set_aside():
    """A round collects garbage a dozen times, and would walk every library's objects each time."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _secrets_forgotten():
    yield
    guarded.clear()


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """Have one of the parallel workers fill a folder, and give them all its result."""
    own = tmp_path_factory.getbasetemp()
    shared = own if worker_id == "master" else own.parent

    def result(name, fill):
        with FileLock(shared / f"{name}.lock"):
            if not (saved := shared / f"{name}.pickle").exists():
                saved.write_bytes(pickle.dumps(fill(Path(mkdtemp(prefix=name, dir=shared)))))
            return pickle.loads(saved.read_bytes())

    return result


@pytest.fixture(scope="session", autouse=True)
def _mlflow_migrated_once(once):
    """MLflow takes seconds to make its tables, so new workspaces start from a copy of them."""
    open_local = tracking._open_local

    def empty_database(folder):
        open_local(Workspace.at(folder))
        return folder / "mlflow.db"

    @wraps(open_local)
    def open_a_copy(workspace):
        if not (path := workspace.root / "mlflow.db").exists():
            shutil.copy(once("mlflow", empty_database), path)
        open_local(workspace)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tracking, "_open_local", open_a_copy)
        yield


@pytest.fixture(scope="session")
def tiny_policy(once):
    from support import tiny

    return once("policy", tiny.qwen3)


@pytest.fixture(scope="session")
def tiny_reward(tmp_path_factory):
    from support import tiny

    return tiny.qwen3(tmp_path_factory.mktemp("reward"), reward=True)


@pytest.fixture(scope="session")
def tiny_cross_encoder(once):
    from support import tiny

    return once("cross_encoder", tiny.cross_encoder)


@pytest.fixture
def workspace(tmp_path):
    """An empty workspace, at a path that would trip careless SQL."""
    opened = Workspace.at(tmp_path / "round=9" / "it's [here]")
    model = BaseModelId(model="none")
    opened.create(Identity(name="test", policy=model, reward=model))
    lay_out(opened)
    return opened


@pytest.fixture(scope="session")
def prefect_url(tmp_path_factory):
    """One real Prefect server for every flow that runs in this process."""
    from prefect.settings import temporary_settings

    home = Workspace.at(tmp_path_factory.mktemp("server"))
    unread = ("EVENT_PERSISTER", "TRIGGERS")
    settings = PRIVATE | {f"PREFECT_SERVER_SERVICES_{name}_ENABLED": "false" for name in unread}
    with (
        prefect_server(home, LOOPBACK, free_port(), settings) as (url, _),
        temporary_settings({"api.url": url, "home": home.root / "client"}),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("PREFECT_API_URL", url)
        yield url
        wait_until_recorded()


@pytest.fixture(scope="session")
def toy_config(tmp_path_factory, once, tiny_cross_encoder):
    policy = once("heeding_policy", heeding_policy)
    return write_config(tmp_path_factory.mktemp("config"), policy, tiny_cross_encoder)


@pytest.fixture(scope="session")
def toy(toy_config, prefect_url):
    """Load the toy config, with overrides."""
    return lambda *overrides: api.load_config(toy_config, overrides)


@pytest.fixture(scope="session")
def first_run(once, toy):
    """One unbroken, promoted round: its workspace, and what Prefect showed when it ended."""

    def run(folder):
        record = api.run(toy(), folder)
        assert record.status == "passed", record.reason
        return folder, shown_by_prefect(record)

    return once("first_round", run)


@pytest.fixture(scope="session")
def first_round(first_run, tmp_path_factory):
    """This worker's copy of that workspace. Read it, and change only `after_a_round`."""
    return shutil.copytree(first_run[0], tmp_path_factory.mktemp("first_round") / "workspace")


@pytest.fixture
def after_a_round(first_round, tmp_path):
    return shutil.copytree(first_round, tmp_path / "copy")
