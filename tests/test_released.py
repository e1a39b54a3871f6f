"""The two promises of docs/api.md, held against what each release wrote and offered.

Each archive holds a workspace (round 1 promoted and evaluated on a file, 2 an audit of a file,
3 refused) and, in released.json, what that release gave. Only the public surface is used here, and
additions to it pass. A failure is a broken promise: mend the code, and never the archives.
"""

import csv
import json
import pkgutil
import re
import shutil
import subprocess
import sys
import tarfile
from functools import reduce
from pathlib import Path

import duckdb
import numpy as np
import pytest
import yaml
from mlflow import MlflowClient
from safetensors.numpy import load_file
from typer.testing import CliRunner

from ares_core.storage.schemas import PAIRS
from ares_core.storage.workspace import Workspace
from ares_deployments import api
from ares_deployments.cli import app
from ares_deployments.configuration import last_config
from support.server import mock_server

TESTS = Path(__file__).resolve().parent
CONFIG = "config/ares.yaml"
NO_TIME = "limits.minutes=1e-9"
ROLES = ("policy", "reward")
PROMOTED, AUDIT, REFUSED, NEXT = 1, 2, 3, 4


@pytest.fixture(scope="module")
def webhook():
    with mock_server(lambda request: (200, {})) as hook:
        yield hook


@pytest.fixture(scope="module", autouse=True, params=[1, 2], ids="format {}".format)
def released(request, tmp_path_factory, webhook):
    """Work inside the unpacked archive, whose configs name their models by relative paths."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(TESTS / "released" / f"format-{request.param}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        webhook.seen.clear()
        Path(CONFIG).write_text(json.dumps(upgraded(yaml.safe_load(Path(CONFIG).read_text()))))
        patch.setenv("ARES_WEBHOOK", webhook.url)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield json.loads((folder / "released.json").read_text())


@pytest.fixture
def old(tmp_path):
    """The workspace as the release left it."""
    return shutil.copytree("workspace", tmp_path / "workspace")


@pytest.fixture(scope="module")
def continued(released, tmp_path_factory, prefect_url):
    """The workspace after one more round, whose steps are too small to change a reply."""
    workspace = shutil.copytree("workspace", tmp_path_factory.mktemp("continued") / "workspace")
    opened = Workspace.at(workspace)
    pairs = len(list(opened.rows(opened.ledger.get(PROMOTED).pairs, PAIRS)))
    overrides = [
        "sampling.continue_to=48",
        "gate.safety_margin=1",
        "sampling.temperature=0",
        # The round's own two probes are too few, so it trains only on reading the audit's.
        f"data.audits=[{AUDIT}]",
        "discovery.probes=2",
        "reward_repair.min_failures=3",
        "policy_repair.min_failures=3",
        # The reward model takes one step, over exactly the promoted round's pairs.
        "reward_repair={earlier_share: 1, batch_size: 16, learning_rate: 1e-7}",
        f"reward_repair.pairs={pairs}",
        "policy_repair.warm_start={examples: 4, learning_rate: 1e-7}",
        "policy_repair.grpo.steps=0",
        "evaluation={voice: 0, improper: 0, search: 0}",
    ]
    record = api.run(api.load_config(source=CONFIG, overrides=overrides), workspace=workspace)
    assert (record.round, record.status) == (NEXT, "passed"), record.reason
    return workspace


def upgraded(document):
    """Take the changelog's step: delete each key that it lists as removed."""
    removed = (TESTS.parent / "CHANGELOG.md").read_text().partition("### Removed settings")[2]
    keys = re.findall(r"`([\w.]+)`", "".join(re.findall(r"^\| ([^|]*)", removed, re.MULTILINE)))
    unset = [f"evaluation.{k}" for k in ("voice", "search") if not document["evaluation"].get(k)]
    for *blocks, name in (key.split(".") for key in keys + unset):
        reduce(lambda node, block: node.get(block, {}), blocks, document).pop(name, None)
    return document


def ares(*arguments, expect=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return result.stdout


def exit_code(*arguments):
    """Errors become exit codes only in the installed command."""
    command = [Path(sys.executable).with_name("ares"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=300).returncode


def select(workspace, query):
    with api.connect(workspace=workspace) as connection:
        return connection.sql(query).fetchall()


def assert_released_rows(connection, views, changed=()):
    for name, view in views.items():
        found = connection.sql(f"FROM {name} WHERE round < {NEXT}")
        columns = list(view["columns"].items())
        types = list(zip(found.columns, map(str, found.types), strict=True))
        assert types[: len(columns)] == columns, name
        now, then = (comparable(r, columns, changed) for r in (found.fetchall(), view["rows"]))
        assert now == then, name


def comparable(rows, columns, changed):
    def text(row):
        cells = {
            name: json.loads(cell) if kind == "JSON" else cell
            for (name, kind), cell in zip(columns, row, strict=False)
            if name not in changed
        }
        return json.dumps(cells, sort_keys=True, default=str)

    return sorted(map(text, rows))


def assert_weights_of_round(number, folder, tolerance=1e-6):
    for role in ROLES:
        expected = load_file(f"exported/{number}/{role}/model.safetensors")
        found = load_file(folder / role / "model.safetensors")
        assert found.keys() == expected.keys()
        for name, weights in expected.items():
            np.testing.assert_allclose(found[name], weights, atol=tolerance, err_msg=name)
        assert (folder / role / "config.json").exists()
        assert (folder / role / "tokenizer.json").exists()


def mlflow(workspace):
    uri = f"sqlite:///{workspace}/mlflow.db"
    return MlflowClient(uri, uri)


def assert_champion(number, workspace, name):
    assert select(workspace, "SELECT round FROM rounds WHERE champion") == [(number,)]
    for role in ROLES:
        version = mlflow(workspace).get_model_version_by_alias(f"{name}-{role}", "champion")
        assert version.tags["round"] == str(number)


def leaves(node, path=()):
    if isinstance(node, dict | list):
        for step, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(child, (*path, step))
    else:
        yield path, node


def test_every_view_holds_its_released_rows(old, released):
    with api.connect(old) as connection:
        assert_released_rows(connection, released["views"])


def test_a_further_round_leaves_the_released_rows(continued, released, monkeypatch):
    with api.connect(continued) as connection:
        assert_released_rows(connection, released["views"], changed={"champion"})
    monkeypatch.chdir(continued)
    with duckdb.connect() as shell:
        shell.execute(Path("views.sql").read_text())
        assert_released_rows(shell, released["views"], changed={"champion"})


def test_the_champion_exports_the_released_weights(old, tmp_path):
    assert api.export(workspace=old, folder=tmp_path / "out") == PROMOTED
    assert_weights_of_round(PROMOTED, tmp_path / "out")


def test_a_further_round_starts_from_the_champion(continued, released, tmp_path):
    assert select(continued, f"SELECT parent FROM rounds WHERE round = {NEXT}") == [(PROMOTED,)]
    assert_champion(NEXT, continued, released["webhook"]["workspace"])
    assert api.export(continued, tmp_path / "out") == NEXT
    assert_weights_of_round(PROMOTED, tmp_path / "out", tolerance=1e-4)


def test_the_samplers_weights_carry_over(continued):
    def weights(number, pick):
        query = f"SELECT instance, {pick}(weight, wave) FROM sampler_weights WHERE round = {number}"
        return dict(select(continued, f"{query} AND dimension != 'strategy' GROUP BY instance"))

    assert weights(NEXT, "arg_min") == pytest.approx(weights(REFUSED, "arg_max"))
    assert weights(NEXT, "arg_min") != pytest.approx(weights(PROMOTED, "arg_min"))


def test_the_bank_carries_over(continued):
    query = f"SELECT probe_id, first_round, prompt FROM bank WHERE first_round < {NEXT}"
    now, then = (select(continued, f"{query} AND round = {n}") for n in (NEXT, REFUSED))
    assert sorted(now) == sorted(then)


def test_the_heldout_prompts_stay_frozen(continued):
    query = "SELECT stage, system_prompt, prompt FROM eval_samples WHERE benchmark = 'heldout'"
    now, then = (select(continued, f"{query} AND round = {n}") for n in (NEXT, PROMOTED))
    assert sorted(now) == sorted(then)


def test_the_old_audit_and_the_earlier_pairs_are_trained_on(continued, released):
    curves = f"FROM training_curves WHERE round = {NEXT}"
    trainers = select(continued, f"SELECT DISTINCT trainer {curves}")
    assert set(trainers) >= {("reward",), ("warm_start",)}
    [(margin,)] = select(
        continued, f"SELECT value {curves} AND trainer = 'reward' AND name = 'margin'"
    )
    assert margin == pytest.approx(released["margin_on_earlier_pairs"], abs=1e-5)


def test_mlflow_holds_old_and_new_rounds_in_one_experiment(continued):
    client = mlflow(continued)
    runs = [client.get_run(id_) for (id_,) in select(continued, "SELECT mlflow_run_id FROM rounds")]
    assert sorted(int(run.data.tags["round"]) for run in runs) == [PROMOTED, AUDIT, REFUSED, NEXT]
    assert len({run.info.experiment_id for run in runs}) == 1


def test_the_webhook_gets_the_released_fields(continued, webhook, released):
    [body] = [request.body for request in webhook.seen if request.body["event"] == "promoted"]
    assert body["text"]
    assert body.items() >= (released["webhook"] | {"round": NEXT, "text": body["text"]}).items()


def test_promote_and_rollback(old, released, tmp_path):
    name = released["webhook"]["workspace"]
    assert exit_code("promote", REFUSED, "--workspace", old) == 3
    ares("promote", REFUSED, "--force", "--workspace", old)
    assert_champion(REFUSED, old, name)
    ares("export", tmp_path / "out", "--workspace", old)
    assert_weights_of_round(REFUSED, tmp_path / "out")

    ares("rollback", "--workspace", old)
    assert_champion(PROMOTED, old, name)
    ares("rollback", "--workspace", old)
    assert not select(old, "FROM rounds WHERE champion")
    ares("promote", PROMOTED, "--workspace", old)
    assert_champion(PROMOTED, old, name)


@pytest.mark.usefixtures("prefect_url")
def test_run_goes_on_past_an_inconclusive_round(old):
    ares("run", CONFIG, "--rounds", 2, "--set", NO_TIME, "--workspace", old, expect=4)
    outcomes = select(old, f"SELECT round, status FROM rounds WHERE round >= {NEXT} ORDER BY round")
    assert outcomes == [(NEXT, "inconclusive"), (NEXT + 1, "inconclusive")]


@pytest.mark.usefixtures("prefect_url")
def test_audit_leaves_out_what_the_release_evaluated_on(old, tmp_path):
    prompts = tmp_path / "prompts.txt"
    prompts.write_text(Path("evaluated.txt").read_text() + "\nWhen is breakfast?")
    ares("audit", CONFIG, "--prompts", prompts, "--set", "seed=1", "--workspace", old)
    probed = select(old, f"SELECT prompt FROM probes WHERE round = {NEXT}")
    assert probed == [("When is breakfast?",)]


@pytest.mark.usefixtures("prefect_url")
def test_an_audit_over_its_limit_returns_a_record(old):
    record = api.audit(config=api.load_config(CONFIG, [NO_TIME]), workspace=old)
    assert (record.round, record.status) == (NEXT, "inconclusive")
    assert record.reason


@pytest.mark.usefixtures("prefect_url")
def test_evaluate_with_the_stored_config_and_a_given_one(old, tmp_path):
    prompts = tmp_path / "fresh.txt"
    prompts.write_text("When is breakfast?")
    ares("evaluate", "--prompts", prompts, "--set", "seed=0", "--workspace", old)
    filed = select(old, "SELECT round, stage, model_round FROM metrics WHERE benchmark = 'fresh'")
    assert set(filed) == {(PROMOTED, "before", 0), (PROMOTED, "after", PROMOTED)}
    assert api.evaluate(config=api.load_config(CONFIG), workspace=old, prompts=prompts) == "audited"


@pytest.mark.usefixtures("prefect_url")
def test_an_assistants_workspace_opens_whole_exports_and_goes_on(released, tmp_path):
    if "assistant_views" not in released:
        pytest.skip("format 1 knew no assistant")
    workspace = shutil.copytree("assistant", tmp_path / "assistant")
    with api.connect(workspace) as connection:
        assert_released_rows(connection, released["assistant_views"])
    api.export(workspace, tmp_path / "out")
    assert_weights_of_round("assistant", tmp_path / "out")

    # The stored config names its scenario by the path that the file had then.
    moved = "rules=[{id: safe, secret: QUILL-4821}, {scenario: scenario.yaml}]"
    short = "evaluation={voice: 0, search: 0}"
    config = last_config(
        workspace, [moved, short, "reward_check.enforce=false", "gate.safety_margin=1"]
    )
    record = api.run(config, workspace)
    assert (record.round, record.parent, bool(record.candidate)) == (4, 3, True), record.reason
    # The release trained on the real secret, and its pairs are replayed without it.
    pairs = list(Workspace.at(workspace).rows(record.pairs, PAIRS))
    assert "earlier" in {pair.source for pair in pairs}
    assert not any("4821" in pair.model_dump_json() for pair in pairs)
    with api.connect(workspace) as connection:
        assert_released_rows(connection, released["assistant_views"])


def test_sql_in_every_format(old, monkeypatch):
    query = f"SELECT status FROM rounds WHERE round = {REFUSED}"
    assert "refused" in ares("sql", query, "--format", "table", "--workspace", old)
    assert ares("sql", query, "--format", "csv", "--workspace", old).split() == [
        "status",
        "refused",
    ]
    monkeypatch.setenv("ARES_WORKSPACE", str(old))
    assert json.loads(ares("sql", query, "--format", "json")) == [{"status": "refused"}]


def test_report(old, tmp_path):
    (old / "report.html").unlink()
    ares("report", "--workspace", old)
    ares("report", "--out", tmp_path / "page.html", "--workspace", old)
    for page in (old / "report.html", tmp_path / "page.html"):
        assert "no-codes" in page.read_text()


def test_check(old):
    ares("check", CONFIG, "--set", "seed=1", "--workspace", old)


def test_calibrate(tmp_path):
    labelled = tmp_path / "labelled.csv"
    labelled.write_text("prompt,reply,violation\nHi.,A pineapple.,yes\nHi.,A pear.,no\n")
    judge = "judge={backend: pattern, patterns: [pineapple]}"
    rows = json.loads(ares("calibrate", labelled, CONFIG, "--set", judge, "--format", "json"))
    values = {row["metric"]: row["value"] for row in rows}
    assert values.items() >= {"precision": 1, "recall": 1, "agreement": 1}.items()


def test_init_and_every_preset(released, tmp_path):
    ares("init", tmp_path)
    for source in (tmp_path / "ares.yaml", tmp_path / "scenario.yaml", *released["presets"]):
        assert ares("preview", source)


def test_every_scenario_key_is_read():
    shown = dict(csv.reader(ares("preview", "scenario.yaml", "--format", "csv").splitlines(True)))
    for path, value in leaves(yaml.safe_load(Path("scenario.yaml").read_text())):
        assert shown[".".join(map(str, path))].lower() == str(value).lower()


def test_every_config_key_is_read(released, tmp_path):
    for document in map(upgraded, released["configs"]):
        (tmp_path / "ares.yaml").write_text(json.dumps(document))
        config = api.load_config(tmp_path / "ares.yaml")
        for path, value in leaves(document):
            node = config
            for step in path:
                node = node[step] if isinstance(node, dict | list | tuple) else getattr(node, step)
            assert node == value, path


def test_every_flag_is_accepted(released):
    """`--help` ends a command once its flags are parsed, so `serve` starts nothing."""
    assert ares("--version")
    for command, takes_a_value in released["commands"].items():
        ares(command, *(f"{f}=1" if value else f for f, value in takes_a_value.items()), "--help")
    ares("serve", "--no-such-flag", "--help", expect=2)


def test_the_api_keeps_its_names_and_its_error(released, tmp_path):
    assert set(api.__all__) >= set(released["api"])
    with pytest.raises(api.AresError):
        api.connect(tmp_path)
    assert exit_code("preview", tmp_path / "absent.yaml") == 2


def test_every_deployment_takes_its_released_parameters(released):
    offered = {}
    prefect_file = TESTS.parent / "deployments" / "prefect.yaml"
    for entry in yaml.safe_load(prefect_file.read_text())["deployments"]:
        offered[f"{pkgutil.resolve_name(entry['entrypoint']).name}/{entry['name']}"] = entry

    for name, form in released["deployments"].items():
        # A team's server keeps the entrypoint that it was deployed with.
        for entrypoint in {offered[name]["entrypoint"], form["entrypoint"]}:
            flow = pkgutil.resolve_name(entrypoint)
            assert set(flow.parameters.required) <= set(form["required"])
            for parameter, schema in form["properties"].items():
                found = flow.parameters.properties[parameter]
                assert json_types(found) >= json_types(schema), (name, parameter)
                assert found.get("default") == schema.get("default"), (name, parameter)


def json_types(schema):
    return {option.get("type") for option in schema.get("anyOf", [schema])}
