"""The mirror, against the real MLflow."""

import multiprocessing
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mlflow import MlflowClient
from mlflow.entities import Metric

from ares_core.records import Status
from ares_core.storage import tracking
from ares_core.storage.artifacts import Models, SavedModel
from ares_core.storage.mirror import mirror
from ares_core.storage.rounds import Round
from ares_core.storage.tracking import key, local_uri
from ares_deployments.prefect_server import free_port
from support.server import mock_server


@pytest.fixture(scope="module")
def empty_database(tmp_path_factory):
    """Making one takes seconds, so most tests start from a copy."""
    path = tmp_path_factory.mktemp("mlflow") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def client(workspace, empty_database, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    shutil.copy(empty_database, workspace.root / "mlflow.db")
    return MlflowClient(local_uri(workspace), local_uri(workspace))


@pytest.fixture
def notes(monkeypatch):
    said = []
    monkeypatch.setattr("ares_core.system.progress.note", said.append)
    return said


def publish(workspace, table, number, rows):
    path = workspace.root / "tables" / table / f"{number:05}-all.parquet"
    pq.write_table(pa.Table.from_pylist([{"round": number} | row for row in rows]), path)


def curve(steps):
    return [{"trainer": "grpo", "name": "loss", "step": n, "value": 0.5} for n in range(steps)]


def score(**changes):
    return {"stage": "after", "benchmark": "heldout", "metric": "rate", "value": 0.25} | changes


def add_round(workspace, number, status=Status.PASSED, **fields):
    folder = workspace.root / "artifacts" / f"train_{number}"
    (folder / "model").mkdir(parents=True)
    (folder / "model" / "weights").write_text(str(number))
    model = SavedModel.seal(workspace.root, folder)
    config, parent = {"grpo": {"steps": 3}}, workspace.ledger.lineage().champion
    fields |= {"candidate": Models(policy=model, reward=model), "config": config, "parent": parent}
    workspace.ledger.save(Round(round=number, kind="round", status=status, **fields))
    publish(workspace, "training_curves", number, curve(3))
    publish(workspace, "metrics", number, [score()])


def run_of(client, workspace, number):
    return client.get_run(workspace.ledger.get(number).mlflow_run_id)


def steps(client, workspace, number, name="grpo/loss"):
    history = client.get_metric_history(workspace.ledger.get(number).mlflow_run_id, name)
    return sorted(point.step for point in history)


def champion(client):
    return int(client.get_registered_model("test-policy").aliases.get("champion", 0))


def test_a_round_is_followed_from_start_to_end(workspace, client, notes):
    add_round(workspace, 1, Status.RUNNING)
    mirror(workspace)
    assert run_of(client, workspace, 1).info.status == "RUNNING"
    scored = {"verdict": "safe", "reward_chosen": 1.0, "reward_synthetic": 0.0}
    probes = [scored | {"reward_synthetic": 2.0}, scored, {"verdict": "unjudged"}]
    publish(workspace, "probes", 1, probes)
    publish(workspace, "dropped_probes", 1, [{"reason": "duplicate"}])
    for status, shown in [
        ("crashed", "FAILED"),
        ("running", "RUNNING"),
        ("passed", "FINISHED"),
        ("refused", "FAILED"),
    ]:
        workspace.ledger.update(1, status=Status(status), reason="Why.")
        mirror(workspace)
        run = run_of(client, workspace, 1)
        assert (run.info.status, run.data.tags["status"]) == (shown, status)
    counts = {"A": 1, "B": 0, "C": 0, "none": 1, "unjudged": 1, "duplicate": 1, "requested": 4}
    found = {f"discovery/{name}": count for name, count in counts.items()}
    assert run.data.metrics == found | {"grpo/loss": 0.5, "after/heldout/rate": 0.25}
    assert run.data.params == {"grpo.steps": "3"}
    assert steps(client, workspace, 1) == [0, 1, 2]
    assert steps(client, workspace, 1, "discovery/A") == [1]
    assert client.get_model_version("test-policy", 1).tags["status"] == "refused"
    assert not notes


def test_metrics_are_named_by_rule_only_when_there_are_several(workspace, client):
    for number, rules in [(1, ["a"]), (2, ["a", "b?"])]:
        add_round(workspace, number)
        rows = [score(rule=rule) for rule in rules]
        rows += [score(benchmark="../my (1).csv"), score(metric="none", value=None)]
        publish(workspace, "metrics", number, rows)
    mirror(workspace)
    one, two = (set(run_of(client, workspace, number).data.metrics) for number in (1, 2))
    assert one & two == {"grpo/loss", "after/my _1_.csv/rate"}
    assert one - two == {"after/heldout/rate"}
    assert two - one == {"after/heldout/a/rate", "after/heldout/b_/rate"}
    assert len(key("after", "x" * 999, "rate")) <= 250


def test_versions_have_parents_and_the_alias_follows_the_champion(workspace, client):
    for number in (1, 2):
        add_round(workspace, number)
        workspace.ledger.promote(number)
    add_round(workspace, 3)
    shutil.rmtree(workspace.root / "artifacts" / "train_3")
    for expected in (2, 1, 0):
        mirror(workspace)
        assert champion(client) == expected
        workspace.ledger.roll_back()
    versions = client.search_model_versions("name = 'test-reward'")
    parents = {version.tags["round"]: version.tags["parent_version"] for version in versions}
    assert parents == {"1": "original", "2": "1"}


def test_what_an_earlier_release_logged_is_completed_and_not_repeated(workspace, client, notes):
    run_id = client.create_run(client.create_experiment("test"), tags={"round": "1"}).info.run_id
    points = [Metric("after/heldout/rate", 0.25, 1, 1), Metric("grpo/loss", 0.5, 1, 0)]
    client.log_batch(run_id, metrics=points)
    add_round(workspace, 1, mlflow_run_id=run_id)
    mirror(workspace)
    assert workspace.ledger.get(1).mlflow_run_id == run_id
    assert steps(client, workspace, 1) == [0, 1, 2]
    assert steps(client, workspace, 1, "after/heldout/rate") == [1]
    assert not notes


def test_unchanged_rounds_are_not_read_again(workspace, client, notes, monkeypatch):
    add_round(workspace, 1)
    mirror(workspace)
    old = workspace.root / "tables" / "metrics" / "00001-all.parquet"
    stat = old.stat()
    old.write_bytes(bytes(stat.st_size))
    os.utime(old, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    add_round(workspace, 2)
    mirror(workspace)
    assert steps(client, workspace, 2, "after/heldout/rate") == [2]
    monkeypatch.delattr("ares_core.storage.mirror.reading")
    monkeypatch.delattr("ares_core.storage.rounds.Ledger.get")
    mirror(workspace)
    assert not notes


def test_a_database_restored_from_a_backup_is_made_up(workspace, client, notes):
    database = workspace.root / "mlflow.db"
    add_round(workspace, 1)
    mirror(workspace)
    backup = database.read_bytes()
    add_round(workspace, 2)
    mirror(workspace)
    database.write_bytes(backup)
    mirror(workspace)
    assert steps(client, workspace, 2) == [0, 1, 2]
    assert not notes


@pytest.mark.parametrize("table", ["rounds/00001.json", "tables/metrics/00001-all.parquet"])
def test_a_damaged_file_in_the_workspace_does_not_hold_up_the_rest(workspace, client, notes, table):
    add_round(workspace, 1)
    add_round(workspace, 2)
    workspace.ledger.promote(2)
    sound = (workspace.root / table).read_bytes()
    (workspace.root / table).write_bytes(sound[:20])
    mirror(workspace)
    assert champion(client)
    assert run_of(client, workspace, 2).info.status == "FINISHED"
    (workspace.root / table).write_bytes(sound)
    mirror(workspace)
    assert steps(client, workspace, 1) == steps(client, workspace, 2) == [0, 1, 2]
    assert len(notes) == 1


def test_a_damaged_database_is_set_aside_and_rebuilt(workspace, client, notes):
    add_round(workspace, 1)
    workspace.ledger.promote(1)
    mirror(workspace)
    shutil.rmtree(workspace.root / "mirror")  # An earlier release made none.
    os.truncate(workspace.root / "mlflow.db", 20_000)
    mirror(workspace)
    mirror(workspace)
    [note], [aside] = notes, workspace.root.glob("mlflow.db.damaged*")
    assert aside.name in note
    assert (champion(client), steps(client, workspace, 1)) == (1, [0, 1, 2])


def die_while_migrating(workspace):
    from alembic.runtime.migration import HeadMaintainer

    update, left = HeadMaintainer.update_to_step, iter(range(10))
    HeadMaintainer.update_to_step = lambda *step: (
        os.kill(os.getpid(), signal.SIGKILL) if next(left, None) is None else update(*step)
    )
    tracking._open_local = tracking._open_local.__wrapped__  # not from conftest's copy
    mirror(workspace)


def test_a_kill_while_the_database_is_made_blocks_nothing(workspace, client, notes):
    (workspace.root / "mlflow.db").unlink()
    add_round(workspace, 1)
    child = multiprocessing.get_context("fork").Process(
        target=die_while_migrating, args=[workspace], daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == -signal.SIGKILL
    assert (workspace.root / "mlflow.db").stat().st_size
    mirror(workspace)
    assert steps(client, workspace, 1) == [0, 1, 2]
    assert not notes


def test_a_deleted_experiment_and_a_deleted_model_come_back(workspace, client, notes):
    add_round(workspace, 1)
    workspace.ledger.promote(1)
    mirror(workspace)
    client.delete_experiment(run_of(client, workspace, 1).info.experiment_id)
    client.delete_registered_model("test-policy")
    add_round(workspace, 2, Status.REFUSED)
    mirror(workspace)
    mirror(workspace)
    assert len(notes) == 1
    assert steps(client, workspace, 1) == steps(client, workspace, 2) == [0, 1, 2]
    assert client.get_model_version("test-policy", champion(client)).tags["round"] == "1"


def test_a_round_from_another_server_keeps_its_run_and_is_warned_of(workspace, client, notes):
    add_round(workspace, 1, mlflow_run_id="f" * 32)
    mirror(workspace)
    mirror(workspace)
    workspace.ledger.promote(1)
    mirror(workspace)
    assert ["MLFLOW_TRACKING_URI" in note for note in notes] == [True, True]
    assert (workspace.ledger.get(1).mlflow_run_id, champion(client)) == ("f" * 32, 1)


def test_an_outage_is_made_up_over_http(workspace, empty_database, tmp_path, notes, monkeypatch):
    from mlflow.server import app
    from werkzeug.serving import make_server

    port, database = free_port(), shutil.copy(empty_database, tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url := f"http://127.0.0.1:{port}")
    add_round(workspace, 1)
    workspace.ledger.promote(1)
    mirror(workspace)
    mirror(workspace)
    assert len(notes) == 1

    monkeypatch.setenv("_MLFLOW_SERVER_FILE_STORE", f"sqlite:///{database}")
    monkeypatch.setenv("_MLFLOW_SERVER_ARTIFACT_ROOT", "mlflow-artifacts:/")
    monkeypatch.setenv("_MLFLOW_SERVER_ARTIFACT_DESTINATION", str(tmp_path / "uploads"))
    monkeypatch.setenv("_MLFLOW_SERVER_SERVE_ARTIFACTS", "true")
    server = make_server("127.0.0.1", port, app)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        with mock_server(lambda request: (503, {})) as proxy, monkeypatch.context() as patch:
            patch.setenv("http_proxy", proxy.url)
            patch.setenv("no_proxy", "")
            mirror(workspace)
        client = MlflowClient(url, url)
        assert (champion(client), steps(client, workspace, 1)) == (1, [0, 1, 2])
    finally:
        server.shutdown()
    assert (len(notes), proxy.seen) == (1, [])


def test_a_silent_server_is_waited_for_once(workspace, notes, monkeypatch):
    for module in ("mirror", "tracking"):
        monkeypatch.setattr(f"ares_core.storage.{module}.WAIT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        mirror(workspace)
        monkeypatch.setattr("ares_core.storage.mirror.tracking", (again := []).append)
        mirror(workspace)
    assert not again
    assert len(notes) == 1


def test_a_warning_holds_no_credentials(workspace, notes, monkeypatch):
    with mock_server(lambda request: (401, {"message": "canary is wrong"})) as mock:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", mock.url.replace("//", "//me:canary@"))
        mirror(workspace)
    [note] = notes
    assert mock.url in note
    assert "canary" not in note


def test_a_database_that_cannot_be_opened_gives_one_warning(workspace, notes, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workspace.root / 'rounds'}")
    mirror(workspace)
    assert len(notes) == 1


def test_importing_the_mirror_does_not_import_mlflow():
    code = "import sys, ares_core.storage.mirror; sys.exit('mlflow' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
