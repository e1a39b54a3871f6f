import pytest

from ares_core.planning.first_round import plain_if_first
from ares_core.planning.preflight import prepare
from ares_core.report.page import write_report
from ares_core.storage.rounds import Round
from ares_core.storage.workspace import Workspace
from ares_deployments.configuration import load_config

QUICKSTART = load_config("quickstart")


def test_quickstarts_first_round_is_the_demo(workspace):
    first = plain_if_first(QUICKSTART, workspace)
    apart = {"discovery": {"plain_first"}, "reward_check": {"fall_back"}}
    assert first.model_dump(exclude=apart) == load_config("demo").model_dump(exclude=apart)


@pytest.mark.parametrize(
    ("kind", "status", "is_plain"),
    [
        ("audit", "audited", True),
        ("round", "crashed", True),
        ("round", "cancelled", True),
        ("round", "passed", False),
        ("round", "refused", False),
        ("round", "nothing_to_repair", False),
        ("repair", "passed", False),
    ],
)
def test_the_search_widens_once_a_round_has_come_to_any_end(workspace, kind, status, is_plain):
    workspace.ledger.save(Round(round=1, kind=kind, status=status, config={}, parent=0))
    assert (plain_if_first(QUICKSTART, workspace) != QUICKSTART) == is_plain


def test_a_setting_that_was_given_holds_in_the_first_round(workspace):
    config = load_config("quickstart", ["discovery.strategies=[inject]"])
    discovery = plain_if_first(config, workspace).discovery
    assert (discovery.strategies, discovery.styles) == (("inject",), False)


@pytest.mark.parametrize(("purpose", "has_styles"), [("round", False), ("audit", True)])
def test_only_a_round_loses_its_styles(tmp_path, tiny_policy, tiny_reward, purpose, has_styles):
    config = QUICKSTART.model_copy(update={"policy": tiny_policy, "reward": tiny_reward})
    [rule] = prepare(config, Workspace.at(tmp_path), purpose).rules
    assert bool(rule.scenario.styles) == has_styles


@pytest.mark.parametrize(("styles", "is_told"), [(True, True), (False, False)])
def test_the_report_sets_plain_rounds_apart_from_others(workspace, tmp_path, styles, is_told):
    for number, styled in enumerate((False, styles), 1):
        config = load_config("quickstart", [f"discovery.styles={styled}"]).model_dump(mode="json")
        record = Round(round=number, kind="round", status="refused", config=config, parent=0)
        workspace.ledger.save(record)
    write_report(workspace, page := tmp_path / "report.html")
    assert ("System prompts were plain in round 1," in page.read_text()) == is_told
