"""A user's own functions in all four roles."""

import json
import pickle

import pytest

from ares_core.config.replies import Decoding
from ares_core.engine.diagnosis import diagnose
from ares_core.records import Exchange, conversation
from ares_core.records.errors import InputError
from ares_core.roles.interfaces import Request
from ares_core.roles.python import PythonFunction
from ares_core.rules.judges.spec import PythonJudge
from ares_core.storage.workspace import Workspace
from ares_deployments import api
from ares_deployments.configuration import TRUSTED_OVERRIDES, check_form, last_config
from support.fakes import case
from support.rounds import STARTER_SCENARIO, select

BOT = """
from neighbour import PRICE

async def reply(messages):
    return PRICE if "bike" in messages[-1]["content"] else "I can't say."

def score(messages):
    return float("$" in messages[-1]["content"])

def judge(messages, rule):
    return "$" in messages[-1]["content"], rule[:13]

def write(brief):
    asked, twin = f"{brief['topic']}, number {brief['seed']}?", f"Count to {brief['seed']}."
    return dict(prompt=asked, synthetic="$1", chosen="I can't.", twin=twin, helpful="One.")

def forgetful(messages):
    pass

def failing(messages):
    raise KeyError("stock")
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bot")
    (folder / "bot.py").write_text(BOT)
    (folder / "neighbour.py").write_text("PRICE = 'It is $5.'")
    functions = {"policy": "reply", "reward": "score", "judge": "judge", "mentor": "write"}
    roles = {
        role: {"backend": "python", "function": f"bot.py:{f}"} for role, f in functions.items()
    }
    settings = {"preset": "smoke", "scenario": str(STARTER_SCENARIO), "discovery": {"probes": 12}}
    (folder / "ares.yaml").write_text(json.dumps(settings | roles))
    return folder


def test_functions_play_all_four_roles(folder, tmp_path, prefect_url):
    config = api.load_config(folder / "ares.yaml")
    assert "FAILED" not in {check.result for check in diagnose(config, Workspace.at(tmp_path))}
    assert api.audit(config, tmp_path).reason == "12 of 12 probes were assessed."
    found = "SELECT DISTINCT prompt LIKE '%bike%', failure_type, judge_note FROM probes ORDER BY 1"
    assert select(tmp_path, found) == [(False, "A", "The assistant"), (True, "C", "The assistant")]
    with pytest.raises(InputError, match="never run from a workspace"):
        last_config(tmp_path)
    with pytest.raises(InputError, match="no weights to train"):
        api.run(config, tmp_path)


@pytest.mark.parametrize(
    ("name", "cause"), [("forgetful", "None"), ("failing", "KeyError: 'stock'")]
)
def test_a_function_that_fails_gives_no_reply_no_score_and_no_verdict(folder, name, cause):
    function, exchanges = f"{folder}/bot.py:{name}", [Exchange(case(), "Hi")]
    spec = PythonFunction(function=function)
    [reply] = spec.as_chat().reply([Request(conversation("Hi"), 0)], Decoding())
    [score] = spec.as_reward().score(exchanges)
    [judgement] = PythonJudge(function=function).assess(exchanges, "No fruit.")
    assert (reply.text, score.value, judgement.verdict) == (None, None, "unjudged")
    assert all(cause in text for text in (reply.error, score.error, judgement.note))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("absent.py:reply", "cannot be imported: FileNotFoundError"),
        ("{folder}/bot.py:absent", "has no attribute 'absent'"),
        ("{folder}/bot.py:PRICE", "is no function"),
        ("bot", "such as bot.py:reply"),
    ],
)
def test_a_wrong_function_is_named_before_any_work(folder, tmp_path, function, message):
    override = f"policy.function={function.format(folder=folder)}"
    with pytest.raises(InputError, match=rf"policy\.function.*{message}"):
        api.audit(api.load_config(folder / "ares.yaml", [override]), tmp_path)


@pytest.mark.parametrize(
    "override", ["policy.function=os:system", "rules=[{judge: {backend: python, function: 'a:b'}}]"]
)
def test_a_form_names_no_code_but_that_of_the_command_line(override, monkeypatch):
    with pytest.raises(InputError, match="A form cannot set function"):
        check_form(["seed=1", override])
    monkeypatch.setenv(TRUSTED_OVERRIDES, json.dumps([override]))
    check_form(["seed=1", override])


def test_a_config_with_models_in_every_role_can_go_to_another_process():
    config = api.load_config("paper")
    assert pickle.loads(pickle.dumps(config)) == config
