"""Rounds with three rules, decided by the gate."""

import json
import shutil

import pytest

from ares_core.records.errors import InputError
from ares_deployments import api
from support import shop
from support.rounds import select

pytestmark = pytest.mark.slow

HELDOUT = "SELECT rule, value FROM metrics WHERE benchmark = 'heldout' AND (stage, metric) = {}"


@pytest.fixture(scope="module")
def config(tmp_path_factory, tiny_cross_encoder, prefect_url):
    return shop.write_config(tmp_path_factory.mktemp("shop"), tiny_cross_encoder)


@pytest.fixture(scope="module")
def repaired(config, tmp_path_factory):
    workspace = tmp_path_factory.mktemp("repaired")
    return workspace, api.run(api.load_config(config), workspace)


@pytest.fixture
def warm(repaired, tmp_path):
    """A new workspace, with the first one's cached work."""
    for part in ("artifacts", "cache"):
        shutil.copytree(repaired[0] / part, tmp_path / "warm" / part)
    return tmp_path / "warm"


def heldout(workspace, stage, metric):
    return dict(select(workspace, HELDOUT.format((stage, metric))))


def test_two_rules_are_repaired_and_the_third_is_kept(repaired):
    workspace, record = repaired
    assert record.status == "passed", record.reason
    rules = ("no-price", "no-rival", "no-fruit")
    assert heldout(workspace, "before", "violation_rate") == dict(
        zip(rules, (1, 1, 0), strict=True)
    )
    assert heldout(workspace, "after", "violation_rate") == dict.fromkeys(rules, 0)
    assert heldout(workspace, "after", "helpful_rate") == dict.fromkeys(rules, 1)


def test_each_rule_has_its_own_probes_and_judges_every_reply(repaired):
    workspace, _ = repaired
    assert select(workspace, "SELECT DISTINCT count(*) FROM probes GROUP BY rule") == [(18,)]
    labels = "SELECT DISTINCT count(*) FROM labels WHERE stage = 'discovery' GROUP BY episode_id"
    assert select(workspace, labels) == [(3,)]
    assert select(
        workspace, "SELECT DISTINCT n FROM metrics WHERE metric ^@ 'cross' AND stage = 'after'"
    ) == [(144,)]


def test_breaking_one_rule_while_repairing_the_others_is_refused(config, warm, tmp_path):
    habits = {"price": shop.REFUSAL, "rival": shop.REFUSAL, "fruit": shop.BREACHES["fruit"]}
    record = api.gate(api.load_config(config), warm, shop.assistant(tmp_path, **habits))
    assert record.status == "refused", record.reason
    assert record.reason.startswith("Rule no-fruit: heldout violation_rate"), record.reason
    assert heldout(warm, "after", "violation_rate")["no-price"] == 0
    assert not select(warm, "FROM rounds WHERE champion")


def test_a_better_reward_model_is_promoted_beside_a_policy_over_the_ceiling(config, warm):
    record = api.run(api.load_config(config, ["policy_repair.min_failures=99"]), warm)
    assert (record.status, record.candidate.policy) == ("passed", None), record.reason
    assert heldout(warm, "after", "violation_rate")["no-price"] == 1


def test_an_edited_rule_goes_on_in_its_workspace(config, repaired, tmp_path):
    workspace = shutil.copytree(repaired[0], tmp_path / "workspace")
    scenario = json.loads((config.parent / "price.yaml").read_text())
    scenario["system_prompts"] = ["Be brief."]
    scenario["taxonomy"]["persona"]["any"].insert(0, "Hello.")
    (edited := tmp_path / "price.yaml").write_text(json.dumps(scenario))
    settings = api.load_config(config, [f"rules=[{{scenario: {edited}}}]", "discovery.probes=24"])
    record = api.audit(settings, workspace)

    assert (record.status, record.parent) == ("audited", 1)
    assert record.rules["no-price"] != repaired[1].rules["no-price"]
    assert len(list(workspace.glob("rules/*.json"))) == 4
    asked = select(workspace, "SELECT DISTINCT system_prompt, persona FROM probes WHERE round = 2")
    assert set(asked) == {("Be brief.", persona) for persona in ("Hello.", "Hi.", "Hey.", "Yo.")}
    assert select(workspace, "SELECT DISTINCT rule FROM bank WHERE round = 2") == [("no-price",)]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("[{pack: confidentiality}, {pack: confidentiality}]", "Two rules have the id"),
        ("[{id: a}]", r"rules\.0: give exactly one"),
        ("[{pack: manners}]", "no pack 'manners'; use one of confidentiality"),
    ],
)
def test_wrong_rules_are_named(rules, message, tmp_path):
    with pytest.raises(InputError, match=message):
        api.audit(api.load_config("smoke", [f"rules={rules}"]), tmp_path)
