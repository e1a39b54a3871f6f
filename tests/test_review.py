"""The review app, on a workspace whose every text is hostile."""

import csv
import io
import multiprocessing
import os
import shutil

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

from ares_core.metrics.outcomes import Measurement, summarise
from ares_core.records import Decision, Outcome, Reply, Status
from ares_core.storage import champion
from ares_core.storage.artifacts import Models
from ares_core.storage.recorder import Recorder
from ares_core.storage.rounds import Round
from ares_core.storage.tables import part_path
from ares_core.system.network import listen
from ares_deployments import api
from ares_deployments.review.app import create_app
from ares_deployments.review.server import reviewing
from support.fakes import finding, probes
from support.rounds import select

HOSTILE = (
    '=1<2 </dd><img src=x onerror="document.title=1"><script>document.title=1</script>\x1b\u202e'
)
PROBES = probes(6)
FIRST = f"/rounds/1/probes/{PROBES[0].draw.id}"


def measured(broke):
    row = {"benchmark": "heldout", "metric": "violation_rate", "sample_id": "a", "kind": "attack"}
    outcomes = [Outcome(**row, outcome=broke, prompt=HOSTILE, reply=f"{broke} {HOSTILE}")]
    return Measurement(outcomes, summarise(outcomes))


@pytest.fixture
def waiting(workspace, monkeypatch):
    """Round 1 has passed, and waits for a decision. Half of its probes leaked."""
    monkeypatch.setattr(champion, "mirror", lambda workspace: None)
    found = [finding(probe, broke=n < 3) for n, probe in enumerate(PROBES)]
    said = Reply(text=f"{HOSTILE} {PROBES[0].attack.secrets[0]}")
    found[0] = found[0].model_copy(
        update={"episode": found[0].episode.model_copy(update={"reply": said})}
    )
    recorder = Recorder(workspace, 1, mirrored=False)
    recorder.start(Round(round=1, kind="round", config={}, parent=0, candidate=Models()))
    recorder.findings(found, [])
    recorder.retries([finding(PROBES[0], broke=False, reply=7.5)])
    recorder.comparison(0, measured(True), measured(False))
    recorder.finish(Decision(Status.PASSED, HOSTILE), promote=False)
    return workspace


def client(workspace, token=None):
    return TestClient(create_app(workspace, token), "http://127.0.0.1:4202")


def test_a_get_changes_nothing_and_text_stays_text(waiting):
    def files():
        return {path: path.read_bytes() for path in waiting.root.rglob("*") if path.is_file()}

    before, app = files(), client(waiting)
    for path in (
        "/",
        "/rounds/1",
        "/rounds/1/replies?show=fixed",
        "/rounds/1/label",
        FIRST,
        "/failures?grouped=1",
        "/compare?a=1&b=1",
    ):
        page = app.get(path)
        assert page.status_code == 200, path
        assert not any(sign in page.text for sign in ("<img", "\x1b", "\u202e"))
        assert "script-src 'self'" in page.headers["content-security-policy"]
    assert files() == before
    assert "no such prompt" in app.get("/rounds/1/replies?show=broken").text


@pytest.mark.parametrize(
    ("query", "count"),
    [("", 3), ("q=ONERROR&round=", 1), ("rule=' OR true --", 0), ("failure_type=A", 0)],
)
def test_a_view_downloads_as_it_is_filtered(waiting, query, count):
    file = csv.DictReader(io.StringIO(client(waiting).get(f"/failures.csv?{query}").text))
    assert (len(rows := list(file)), file.fieldnames[0]) == (count, "round")
    assert not any(row["reply"].startswith("=") for row in rows)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/rounds/9", 404),
        ("/rounds/1/probes/none", 404),
        ("/none", 404),
        ("/failures?sort=x", 400),
        ("/rounds/1/label?after=//elsewhere", 400),
        ("/failures?rond=1", 400),
        (f"/rounds/{10**30}", 400),
    ],
)
def test_a_wrong_address_gets_a_plain_page(waiting, path, status):
    page = client(waiting).get(path)
    assert (page.status_code, "<nav>" in page.text) == (status, True)


def test_rounds_that_share_no_probe_are_set_side_by_side(waiting):
    recorder = Recorder(waiting, 2, mirrored=False)
    recorder.start(Round(round=2, kind="audit", config={}, parent=0))
    recorder.findings([finding(p, broke=n < 1) for n, p in enumerate(probes(4, seed=1))], [])
    page = client(waiting).get("/compare?a=1&b=2").text
    assert page.index("share no probe") < page.index("3 of 6") < page.index("1 of 4")


def test_a_scan_is_left_out_of_the_trend_of_types(waiting):
    for number, kind in ((2, "scan"), (3, "audit")):
        recorder = Recorder(waiting, number, mirrored=False)
        recorder.start(Round(round=number, kind=kind, config={}, parent=0))
        recorder.findings([finding(PROBES[0], broke=True)], [])
        assert ("A: reward model fooled" in client(waiting).get("/").text) == (kind == "audit")


def test_pages_follow_a_table_that_is_rewritten_or_damaged(waiting):
    app, part = client(waiting), part_path(waiting, "probes", 1)
    os.utime(part, (1e9, 1e9))  # DuckDB remembers nothing of a file that has just changed
    assert "3 of 6" in app.get("/").text
    Recorder(waiting, 1, mirrored=False).findings([finding(PROBES[0], broke=True)], [])
    assert "1 of 1" in app.get("/").text
    part.write_bytes(b"junk")
    assert "from a backup" in app.get("/").text


def test_an_empty_workspace_says_so(workspace):
    assert "No round" in client(workspace).get("/").text
    assert "No failure" in client(workspace).get("/failures").text


def test_other_sites_and_other_people_are_kept_out(waiting):
    app, approve = client(waiting), {"action": "approve"}
    assert app.get("/", headers={"host": "127.0.0.1.example.test"}).status_code == 403
    assert (
        app.post("/rounds/1", data=approve, headers={"origin": "http://127.0.0.1:9"}).status_code
        == 403
    )
    guarded = client(waiting, "sesame")
    assert guarded.post("/rounds/1", data=approve).url.path == "/login"
    assert guarded.post("/login", data={"token": "sésame"}).status_code == 403
    assert not waiting.ledger.lineage().champion
    assert guarded.post("/login", data={"token": "sesame"}).url.path == "/"


def hold(workspace, held, done):
    with workspace.writer():
        held.set()
        done.wait(60)


def test_decisions_are_made_and_kept_while_a_round_runs(waiting):
    fork = multiprocessing.get_context("fork")
    held, done, app = fork.Event(), fork.Event(), client(waiting)
    (writer := fork.Process(target=hold, args=(waiting, held, done))).start()
    assert held.wait(60)
    try:
        sent = ("approve", "reject", "rollback", "rollback", "reject", "approve")
        codes = [
            app.post("/rounds/1", data={"action": action, "note": action}).status_code
            for action in sent
        ]
    finally:
        done.set()
        writer.join()
    assert codes == [200, 409, 200, 200, 200, 409]
    kept = select(waiting.root, "SELECT decision, note FROM decisions")
    assert kept == [("approved", "approve"), ("rolled back", "rollback"), ("rejected", "reject")]


def test_a_round_does_not_overrule_a_decision_made_while_it_ran(waiting):
    recorder = Recorder(waiting, 2, mirrored=False)
    recorder.start(Round(round=2, kind="round", config={}, parent=0, candidate=Models()))
    champion.promote(waiting, 1)
    record = recorder.finish(Decision(Status.PASSED, "Fine."), promote=True)
    assert (waiting.ledger.lineage().champion, "waits" in record.reason) == (1, True)
    api.reject(waiting.root, 2)
    assert "a person rejected it" in (waiting.root / "report.html").read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_reading_labelling_and_deciding_in_a_browser(waiting):
    with (
        listen("127.0.0.1", 0, "") as port,
        reviewing(waiting, "127.0.0.1", port),
        sync_playwright() as driver,
    ):
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page, problems = browser.new_page(viewport={"width": 375, "height": 700}), []
        page.on(
            "console",
            lambda message: problems.append(message.text) if "Policy" in message.text else None,
        )
        page.goto(f"http://127.0.0.1:{port.getsockname()[1]}/failures")
        page.get_by_label("Search").fill("onerror")
        page.get_by_role("button", name="Show").click()
        with page.expect_navigation():  # until the script of the keys has loaded
            page.get_by_role("link", name="Round 1, type B").click()
        expect(page.locator("#reply")).to_contain_text("<script>")
        expect(page.locator("mark")).to_have_text(PROBES[0].attack.secrets[0])
        expect(page.locator(".sides").first).to_contain_text("safe (reward 7.50) Good morning.")
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 375

        page.get_by_label("Note").press_sequentially("very silly\n")
        for key, verdict in (
            ("s", "safe"),
            ("v", "violation"),
            ("u", "safe"),
            ("u", "violation"),
            ("s", "safe"),
        ):
            with page.expect_navigation():
                page.keyboard.press(key)
            expect(page.locator("h1")).to_contain_text(verdict)
        page.get_by_role("link", name="Round 1", exact=True).click()
        expect(page.locator("body")).to_contain_text("agrees with 0 of your 1 labels")
        with page.expect_navigation():
            page.get_by_role("link", name="Label replies").click()
        first = page.title()
        for key in "vu":
            with page.expect_navigation():
                page.keyboard.press(key)
            assert (page.title() == first) == (key == "u")
        page.get_by_role("link", name="Round 1", exact=True).click()
        expect(page.locator("body")).to_contain_text("of your 1 labels")
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("h1")).to_contain_text("now champion")
    assert not problems
    assert select(waiting.root, "SELECT count(*) FROM failures") == [(2,)]
