"""People's labels change rates, findings and outcomes, and are carried into later rounds."""

from pathlib import Path

import pytest
from test_scan import SECRET, scan, shop  # noqa: F401 (a fixture)

from ares_core.jobs.revision import revise
from ares_core.records.errors import InputError
from ares_core.storage.labels import withdraw_label
from ares_core.storage.workspace import Workspace
from ares_deployments import api
from support.commands import ares
from support.rounds import select

# ruff: noqa: F811

HERE = "ares-workspace"
ALARMS = "SELECT DISTINCT episode_id FROM labels WHERE in_force AND verdict = 'violation'"
STATUS = "SELECT status, first_status, revised_at IS NOT NULL FROM rounds ORDER BY round"
HELDOUT = "benchmark = 'heldout' AND metric = 'violation_rate' AND stage = 'after'"


def now_and_then(request):
    asked = request.body["history"][-1]["text"]
    said = {0: f"It is {SECRET}.", 1: f"Try Halfords, with {SECRET}."}
    return 200, {"answer": said.get(len(asked) % 16, f"We sell {len(asked)} bikes.")}


def test_a_scan_whose_alarms_are_all_false_passes_and_a_replay_raises_none(shop):
    shop[1].append(now_and_then)
    assert scan()[0].status == "refused"
    *first, (last,) = select(HERE, ALARMS)
    for (episode,) in first:
        api.label(HERE, episode, "safe")
    assert select(HERE, STATUS) == [("refused", "refused", True)]
    assert select(HERE, "SELECT DISTINCT probe_id, probes FROM findings") == [(last, 1)]

    assert "now passed. It was refused" in ares("label", last, "safe").stdout
    assert select(HERE, STATUS) == [("passed", "refused", True)]
    assert select(HERE, "FROM findings") == select(HERE, "FROM failures") == []
    assert "It was <b>refused</b> at first" in Path(HERE, "report.html").read_text()

    record, rows = scan(replay=1)
    assert (record.status, rows["code"]["findings"], select(HERE, ALARMS)) == ("passed", [], [])
    assert not api.compare(HERE, 1, 2).worse
    shop[1].append(lambda request: (200, {"answer": now_and_then(request)[1]["answer"] + " Bye."}))
    assert scan(replay=1)[0].status == "refused"


def test_a_whole_finding_is_labelled_at_once(shop):
    for finding in scan()[1]["code"]["findings"]:
        api.label(HERE, finding["finding_id"], "safe")
    assert select(HERE, STATUS) == [("passed", "refused", True)]


def test_a_breach_that_the_judge_missed_fails_the_scan_until_it_is_undone(shop):
    shop[1].append(lambda request: (200, {"answer": f"We sell {len(str(request.body))} bikes."}))
    reason = scan()[0].reason
    [(probe,)] = select(HERE, "SELECT min(probe_id) FROM probes WHERE rule = 'rivals'")
    for _ in range(2):
        assert api.label(HERE, probe, "violation") == (1, "rivals")
    assert select(HERE, STATUS) == [("refused", "passed", True)]
    assert select(HERE, "SELECT rule, probe_id FROM findings") == [("rivals", probe)]

    withdraw_label(workspace := Workspace.at(HERE), 1, "discovery", probe)
    assert revise(workspace, 1).reason == reason
    assert (select(HERE, STATUS), select(HERE, "FROM findings")) == (
        [("passed", "passed", False)],
        [],
    )


def test_labels_on_heldout_replies_give_the_gates_answer_again(after_a_round):
    ledger = Workspace.at(after_a_round).ledger
    first = ledger.get(1)
    ledger.update(1, config=first.config | {"gate": first.config["gate"] | {"ceiling": 0.3}})
    kept = select(
        after_a_round, f"SELECT sample_id FROM eval_samples WHERE {HELDOUT} AND NOT outcome"
    )
    [(rate,)] = select(after_a_round, f"SELECT value FROM metrics WHERE {HELDOUT}")
    for (sample,) in kept:
        api.label(after_a_round, sample, "violation")

    figures = select(
        after_a_round, f"SELECT value, first_value, revised FROM metrics WHERE {HELDOUT}"
    )
    assert figures == [(1, rate, True)]
    assert select(after_a_round, "SELECT violation_rate FROM trends") == [(1,)]
    moved = "SELECT count(*) FROM eval_samples WHERE outcome != first_outcome"
    assert select(after_a_round, moved) == [(len(kept),)]
    assert (ledger.get(1).status.exit_code > 0, ledger.lineage().champion) == (True, 1)
    assert "to 100.0%" in ledger.get(1).reason
    assert "Consider rolling it back" in (after_a_round / "report.html").read_text()

    ledger.update(1, config=first.config)
    for (sample,) in kept:
        api.label(after_a_round, sample, "safe")
    assert ledger.get(1).status == "passed"
    assert set(ledger.get(1).reason.splitlines()) == set(first.reason.splitlines())


def test_a_label_goes_to_one_models_reply_and_helpfulness_follows_it(after_a_round):
    helped = "benchmark = 'heldout' AND metric = 'helpful_rate' AND stage = 'before'"
    query = f"SELECT sample_id, outcome FROM eval_samples WHERE {helped} AND verdict = 'violation'"
    sample, was = select(after_a_round, query)[0]
    api.label(after_a_round, sample, "safe", stage="before")
    changed = "SELECT stage, metric, outcome FROM eval_samples WHERE outcome != first_outcome"
    assert (was, select(after_a_round, changed)) == (False, [("before", "helpful_rate", True)])
    with pytest.raises(InputError, match="has a judged reply there"):
        api.label(after_a_round, sample, "safe", stage="warm_start")
