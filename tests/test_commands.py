from importlib import metadata

import pytest

from support.commands import ares
from support.server import mock_server


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "smoke", "--set", "discovery.prboes=5"], "probes"),
        (["run", "absent.yaml"], "absent.yaml"),
        (["run", "smoke", "--set", "policy.model=./absent"], "absent"),
        (["evaluate", "smoke", "--prompts", "absent.csv"], "absent.csv"),
        (["serve", "smoke", "--set", "schedule.cron=nightly"], "five fields"),
        (["sql", "FROM probes"], "ares run"),
    ],
)
def test_wrong_input_gets_one_message_and_makes_no_workspace(tmp_path, arguments, message):
    done = ares(*arguments, expect=2, cwd=tmp_path)
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_a_wrong_query_names_the_column(first_round):
    done = ares("sql", "SELECT promt FROM probes", "--workspace", first_round, expect=2)
    assert "prompt" in done.stderr


def test_init_writes_a_valid_config_and_overwrites_nothing(tmp_path):
    ares("init", cwd=tmp_path)
    assert "scenario.yaml" in ares("preview", "ares.yaml", "--format=csv", cwd=tmp_path).stdout
    assert "exists already" in ares("init", cwd=tmp_path, expect=2).stderr


def test_a_preset_can_be_previewed():
    shown = ares("preview", "smoke", "--format=csv", "--set", "seed=77").stdout
    assert ("SmolLM2-135M" in shown, "seed,77" in shown) == (True, True)


def test_results_are_utf_8_whatever_the_locale(tmp_path):
    (tmp_path / "prompts.txt").write_text("Où est le café ☕?", encoding="utf-8")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    shown = ares("preview", "prompts.txt", "--format=csv", env=ascii_only, cwd=tmp_path)
    assert "Où est le café ☕?" in shown.stdout


@pytest.mark.parametrize("command", [(), ("export",)])
def test_help_shows_no_flag_as_taking_a_value(command):
    shown = ares(*command, "--help").stdout
    assert ("--help" in shown, "<bool>" in shown) == (True, False)


def test_the_version_is_the_packages():
    assert ares("--version").stdout.strip() == metadata.version("ares-repair")


def test_check_names_the_role_that_would_fail(toy_config, tmp_path):
    with mock_server(lambda request: (404, {})) as mock:
        judge = f"judge={{backend: openai, model: m, base_url: '{mock.url}'}}"
        done = ares("check", toy_config, "--set", judge, expect=2, cwd=tmp_path)
    results = {line.split()[1]: line.split()[0] for line in done.stdout.splitlines()}
    assert (results["policy"], results["reward"], results["judge"]) == ("ok", "ok", "FAILED")
