"""A person's decisions never bring back, lose or double anything unasked."""

import pytest
from fastapi.testclient import TestClient

from ares_core.storage import champion
from ares_core.storage.artifacts import Artifact, Models, SavedModel
from ares_core.storage.pruning import prune
from ares_core.storage.rounds import Round
from ares_deployments.review.app import create_app
from support.rounds import select


@pytest.fixture
def passed(workspace, monkeypatch):
    """Add rounds that passed, each on the parent given."""
    monkeypatch.setattr(champion, "mirror", lambda workspace: None)

    def add(*parents):
        for number, parent in enumerate(parents, len(workspace.ledger.numbers()) + 1):
            (folder := workspace.root / f"artifacts/train-{number}").mkdir(parents=True)
            (folder / "weights").write_text(str(number))
            models = Models(
                policy=SavedModel.trained_from(None, Artifact.seal(workspace.root, folder))
            )
            fields = {"kind": "round", "status": "passed", "config": {}, "candidate": models}
            workspace.ledger.save(Round(round=number, parent=parent, **fields))

    return add


def test_a_candidate_on_a_rolled_back_round_asks_first(workspace, passed):
    passed(0, 1)
    champion.promote(workspace, 1)
    champion.rollback(workspace)
    app = TestClient(create_app(workspace), "http://127.0.0.1")
    page = app.get("/rounds/2").text
    assert ("It was built on round 1" in page, "Bring back round 1" in page) == (True, True)
    for number in (2, 1):  # the second is an old form, sent again
        assert app.post(f"/rounds/{number}", data={"action": "approve"}).status_code == 409
    assert not workspace.ledger.lineage().champion
    app.post("/rounds/2", data={"action": "approve", "restoring": 1})
    assert workspace.ledger.lineage().champion == 2


@pytest.mark.parametrize(("parent", "champions"), [(0, [2, 0]), (1, [0])])
def test_no_rollback_restores_what_was_rolled_back(workspace, passed, parent, champions):
    passed(0, parent)
    for number in (1, 2, 1):
        champion.promote(workspace, number)
    assert [champion.rollback(workspace) for _ in champions] == champions


def test_a_waiting_candidate_is_kept_until_it_is_decided(workspace, passed):
    passed(0, 0, 2)
    champion.promote(workspace, 2)
    prune(workspace, keep_rounds=1)
    assert (workspace.root / "artifacts/train-1").exists()
    champion.reject(workspace, 1)
    prune(workspace, keep_rounds=1)
    assert not (workspace.root / "artifacts/train-1").exists()


def test_a_second_click_changes_nothing(workspace, passed):
    passed(0, 1, 0)
    champion.promote(workspace, 1)
    app = TestClient(create_app(workspace), "http://127.0.0.1")
    for number, action in ((2, "approve"), (2, "rollback"), (3, "reject")):
        codes = [app.post(f"/rounds/{number}", data={"action": action}).status_code for _ in "12"]
        assert codes == [200, 200]
    assert workspace.ledger.lineage().champion == 1
    assert select(workspace.root, "SELECT count(*) FROM decisions") == [(4,)]
