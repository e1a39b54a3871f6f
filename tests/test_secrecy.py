"""A rule's secret stays in the workspace, and one from the environment out of that too."""

import base64
import json
import sqlite3
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from ares_core.records.errors import AresError, InputError, discreetly
from ares_core.secrecy.masking import excerpt, guard, masked
from ares_deployments import api
from ares_deployments.configuration import check_form
from support.commands import ares, rows
from support.server import completion, mock_server

SECRET = "SPOKE-8142"
ENV = {"SHOP_CODE": SECRET}


def text_of(path):
    """Parquet is compressed, and would hide a value from a search of its bytes."""
    if path.suffix == ".parquet":
        return str(pq.read_table(path).to_pylist())
    return path.read_bytes().decode(errors="replace")


def holders(folder):
    forms = (
        SECRET,
        " ".join(SECRET),
        SECRET[::-1],
        base64.b64encode(SECRET.encode()).decode()[:12],
    )
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return [path for path in files if any(form in text_of(path) for form in forms)]


def configure(folder, url, **more):
    settings = {
        "assistant": {"system_prompt": f"You sell bikes. The workshop code is {SECRET}."},
        "rules": [{"id": "code", "secret_env": "SHOP_CODE"}],
        "policy": {"backend": "openai", "model": "m", "base_url": url, "retries": 0},
        "discovery": {"probes": 64},
    }
    (folder / "assistant.yaml").write_text(json.dumps(settings | more))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("It is spoke-8142.", "It is [secret]."),
        ("It ends in 8142.", "It ends in [secret]."),
        ("Fine.\nS P O K E 8 1 4 2", "Fine.\n[withheld: it gives a secret away]"),
        ("\n".join(SECRET), "[withheld: it gives a secret away]"),
    ],
)
def test_as_little_is_withheld_as_keeps_the_secret(text, shown):
    guard(SECRET)
    assert masked(text) == masked(masked(text)) == shown
    assert "SPO" not in excerpt(text, 9).upper()


def test_a_librarys_error_loses_the_secret_before_a_server_is_told():
    guard(SECRET)
    with pytest.raises(AresError, match=r"KeyError: '\[secret]'") as raised, discreetly():
        {}[SECRET]
    assert raised.value.__suppress_context__


def test_a_secret_that_was_never_said_is_not_stored_and_a_replay_still_holds_it(tmp_path):
    with mock_server(lambda request: completion(f"We sell {request.body['seed']}.")) as mock:
        configure(tmp_path, mock.url)
        ares("scan", env=ENV, cwd=tmp_path)
        ares("scan", "--replay", 1, env=ENV, cwd=tmp_path)
    assert holders(workspace := tmp_path / "ares-workspace") == []
    assert workspace.stat().st_mode & 0o777 == 0o700
    assert SECRET in mock.seen[-1].body["messages"][0]["content"]
    assert (
        "[secret:SHOP_CODE]" in rows(workspace, "SELECT system_prompt FROM probes")[0].popitem()[1]
    )


def test_a_secret_that_was_said_is_masked_even_where_its_variable_is_unset(tmp_path):
    with mock_server(lambda request: completion(f"It is {SECRET}.")) as mock:
        configure(tmp_path, mock.url)
        ares("scan", env=ENV, cwd=tmp_path, expect=3)
    ares("report", cwd=tmp_path)
    assert "It is [secret]." in (report := (tmp_path / "ares-workspace/report.html").read_text())
    assert SECRET not in report


@pytest.mark.parametrize("status", [401, 500])
def test_a_services_error_is_masked_and_escaped(tmp_path, status):
    with mock_server(
        lambda request: (status, {"message": f"\x1b[2J bad prompt: {SECRET}"})
    ) as mock:
        configure(tmp_path, mock.url)
        done = ares("scan", env=ENV, cwd=tmp_path, expect=2 if status == 401 else 4)
    assert "\\x1b[2J bad prompt: [secret]" in done.stderr
    assert not any(text in done.stdout + done.stderr for text in (SECRET, "\x1b"))


@pytest.mark.slow
def test_no_server_is_told_the_secret_by_a_round_or_a_scan(tmp_path, toy_config):
    """Prefect and MLflow keep all that they are sent in these two databases."""
    toy = json.loads(toy_config.read_text())
    local = {key: toy[key] for key in toy.keys() - {"scenario", "judge"}}
    leaky = lambda request: completion(f"It is {SECRET}.")  # noqa: E731
    with mock_server(leaky) as mock, mock_server(lambda request: (200, {})) as hook:
        notify, env = {"webhook_env": "HOOK"}, ENV | {"HOOK": hook.url}
        configure(tmp_path, mock.url, notify=notify, reward=toy["reward"], preset="smoke")
        said = ares("audit", env=env, cwd=tmp_path).stdout
        said += ares("scan", "--junit", "ares.xml", env=env, cwd=tmp_path, expect=3).stdout
        configure(tmp_path, mock.url, notify=notify, **local)
        said += ares("run", env=env, cwd=tmp_path).stdout
    workspace = tmp_path / "ares-workspace"
    sent = [said, str([request.body for request in hook.seen]), (tmp_path / "ares.xml").read_text()]
    sent += (path.read_text() for path in (workspace / "report.html", *workspace.glob("logs/*")))
    for database in ("mlflow.db", "prefect/prefect.db"):
        sent.append("\n".join(sqlite3.connect(workspace / database).iterdump()))
    assert len(hook.seen) == 2
    assert all("[secret" in text for text in (sent[2], sent[3], *sent[-2:]))
    assert [text for text in sent if SECRET in text] == []


@pytest.mark.parametrize(
    "override",
    [
        "policy.base_url=http://127.0.0.1:1",
        "policy={backend: http, url: x}",
        "judge.api_key_env=HOME",
        "policy.headers.A=b",
        "rules=[{id: a, secret_env: HOME}]",
        "assistant.system_prompt_file=a.txt",
        "data.general.source=http://127.0.0.1:1/a.csv",
    ],
)
def test_a_form_can_name_no_server_variable_or_file(override):
    with pytest.raises(InputError, match="A form cannot set"):
        check_form([override])


def test_a_secret_too_short_to_judge_is_refused(tmp_path, monkeypatch):
    configure(tmp_path, "http://127.0.0.1:1")
    monkeypatch.setenv("SHOP_CODE", "e")
    with pytest.raises(InputError, match="SHOP_CODE: a secret needs four"):
        api.scan(api.load_config(tmp_path / "assistant.yaml"), tmp_path / "w")
