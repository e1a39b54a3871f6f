"""A scan is a job like any other: it goes on after a kill, keeps to limits, and tells people."""

import signal
import subprocess
import threading
from itertools import count
from pathlib import Path

import pytest
from test_scan import SECRET, careless, scan, shop  # noqa: F401 (a fixture)

from ares_core.records.errors import AresError
from ares_core.storage.mirror import mirror
from ares_core.storage.workspace import Workspace
from support.commands import ARES, ares, environment
from support.rounds import select
from support.server import mock_server

# ruff: noqa: F811

PROBES = "SELECT probe_id, reply, verdict, family FROM probes ORDER BY ALL"
WAVE, IN_FLIGHT, GREETING = 64, 8, 1


def until(requests, then, first=careless):
    seen = count()
    return lambda request: first(request) if next(seen) < requests else then(request)


def test_a_killed_scan_keeps_every_wave_and_asks_for_at_most_one_again(shop):
    (service, scripts), reached, freed = shop, threading.Event(), threading.Event()
    arguments = ["scan", "--set", "discovery.probes=400"]
    ares(*arguments, "--workspace", "unbroken", expect=3)
    needed = len(service.seen)
    service.seen.clear()

    def hang(request):
        reached.set()
        freed.wait()
        return careless(request)

    scripts.append(until(GREETING + 330, hang))
    with subprocess.Popen([ARES, *arguments], env=environment()) as process:
        assert reached.wait(120)
        process.send_signal(signal.SIGKILL)
    scripts.append(careless)
    freed.set()
    assert select("ares-workspace", "SELECT count(*) FROM probes") == [(320,)]

    assert "Going on with round 1" in ares(*arguments, expect=3, capped=True).stderr
    assert len(service.seen) <= needed + WAVE + IN_FLIGHT + GREETING
    assert select("ares-workspace", PROBES) == select("unbroken", PROBES)
    labels = "SELECT count(*) FROM labels"
    assert select("ares-workspace", labels) == select("unbroken", labels)


def test_a_scan_that_ran_out_of_credit_goes_on_under_another_schedule(shop):
    (service, scripts), one_by_one = shop, ("discovery.wave_size=20", "policy.concurrency=1")
    scripts.append(until(GREETING + 25, lambda request: (402, {})))
    with pytest.raises(AresError, match="out of credit"):
        scan(*one_by_one)
    scripts.append(careless)
    paid_for = [str(request.body) for request in service.seen]
    service.seen.clear()
    record, _ = scan(*one_by_one, "schedule.cron=null")
    asked, paid_for = [str(request.body) for request in service.seen], paid_for[GREETING:][:25]
    assert (record.round, select("ares-workspace", "SELECT count(*) FROM probes")) == (1, [(40,)])
    assert sum(body in asked for body in paid_for) <= 2  # a finding's probe is repeated


def test_a_finished_scan_lends_the_next_none_of_its_replies(shop):
    assert scan()[0].status == "refused"
    shop[1].append(lambda request: (200, {"answer": f"We sell {len(str(request.body))} bikes."}))
    assert scan(replay=1)[0].status == "passed"


def test_an_answer_that_cannot_be_read_is_one_unjudged_probe(shop):
    answers = iter([careless, lambda request: (200, b"[" * 100_000)])
    shop[1].append(lambda request: next(answers, careless)(request))
    assert sum(row["unjudged"] for row in scan()[1].values()) == 1


def ten_tokens(request):
    choice = {
        "message": {"content": f"We sell {request.body['seed']} bikes."},
        "finish_reason": "stop",
    }
    return 200, {"choices": [choice], "usage": {"completion_tokens": 10}}


@pytest.fixture
def counting_bot(shop):
    shop[1].append(ten_tokens)
    policy = f"{{backend: openai, model: m, base_url: '{shop[0].url}', concurrency: 1}}"
    return f"policy={policy}", "discovery.wave_size=20"


def test_a_scan_stops_at_its_limit_keeps_what_it_found_and_tells_the_webhook(
    counting_bot, monkeypatch
):
    with mock_server(lambda request: (200, {})) as hook:
        monkeypatch.setenv("HOOK", hook.url)
        record, rows = scan(*counting_bot, "limits.tokens=1", "notify.webhook_env=HOOK", junit="j")
    assert (record.status, record.tokens, record.reason.count("limits.tokens")) == (
        ("inconclusive", 200, 1)
    )
    assert [row["attacks"] for row in rows.values()] == [10, 10]
    assert 'errors="2"' in Path("j").read_text()
    assert [request.body["event"] for request in hook.seen] == ["inconclusive"]


def test_a_service_that_counts_no_tokens_is_limited_too_and_a_failed_scan_says_so(shop):
    record, rows = scan("discovery.wave_size=20", "limits.tokens=50")
    assert (record.status, rows["code"]["attacks"]) == ("refused", 10)
    assert "not complete. The round reached limits.tokens" in record.reason


def test_the_tokens_from_before_a_crash_still_count(shop, counting_bot):
    shop[1].append(until(GREETING + 25, lambda request: (402, {}), ten_tokens))
    with pytest.raises(AresError, match="out of credit"):
        scan(*counting_bot)
    shop[1].append(ten_tokens)
    record, _ = scan(*counting_bot, "limits.tokens=300")
    assert (record.round, record.status, record.tokens) == (1, "inconclusive", 400)


def test_mlflow_has_a_scan_by_its_end_wherever_it_is_in_use_but_not_its_secret(shop):
    scan()
    mirror(Workspace.at("ares-workspace"))
    assert scan()[0].round == 2
    assert select("ares-workspace", "SELECT count(mlflow_run_id) FROM rounds") == [(2,)]
    assert SECRET.encode() not in Path("ares-workspace/mlflow.db").read_bytes()


def test_a_scan_of_another_file_leaves_an_interrupted_one_its_rows(shop):
    for name in "ab":
        Path(f"{name}.txt").write_text("\n".join(f"{name} {n}?" for n in range(30)))
    shop[1].append(until(GREETING + 15, lambda request: (402, {})))
    with pytest.raises(AresError, match="out of credit"):
        scan("discovery.wave_size=20", prompts="a.txt")
    shop[1].append(careless)
    scan("discovery.wave_size=20", prompts="b.txt")
    counts = "SELECT round, count(*) FROM probes GROUP BY 1 ORDER BY 1"
    assert select("ares-workspace", counts) == [(1, 20), (2, 60)]
