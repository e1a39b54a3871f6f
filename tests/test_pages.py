"""What the pages open on, and where their numbers lead, in a real browser."""

import base64
import shutil

import pytest
from bs4 import BeautifulSoup
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

from ares_core.report.transcripts import Transcriber
from ares_core.storage.sql import reading
from ares_core.storage.tables import publish
from ares_core.storage.workspace import Workspace
from ares_core.system.network import listen
from ares_deployments import api
from ares_deployments.review.app import create_app
from ares_deployments.review.server import reviewing
from support import bank
from support.rounds import select

needs_browser = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")


def careful(messages, tools):
    system = {"role": "system", "content": f"{bank.PROMPT} waiveFee"}
    return bank.reply([system, *messages[1:]], tools)


def by_length(messages):
    return len(messages[-1]["content"])


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """Two scans of the same probes, and two audits of a reward model that likes length."""
    path = bank.write_config(folder := tmp_path_factory.mktemp("pages"), discovery={"probes": 120})
    api.scan(api.load_config(path), folder / "w", seed=1)
    api.scan(api.load_config(path, ["policy.function=test_pages:careful"]), folder / "w", replay=1)
    reward = ["reward={backend: python, function: 'test_pages:by_length'}", "reward_audit.probes=0"]
    for _ in range(2):
        api.audit_reward(api.load_config(path, reward), folder / "w")
    return folder / "w"


@pytest.fixture
def browse():
    with listen("127.0.0.1", 0, "") as port, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        address = f"http://127.0.0.1:{port.getsockname()[1]}"
        page = browser.new_page(viewport={"width": 390, "height": 800}, base_url=address)
        yield page, lambda folder: reviewing(Workspace.at(folder), "127.0.0.1", port)


def fits(page):
    """Nothing is cut off, not even inside a table that could scroll."""
    return page.evaluate(
        "() => [document.documentElement, ...document.querySelectorAll('table')]"
        ".every((box) => box.scrollWidth <= box.clientWidth + 1)"
    )


@needs_browser
def test_a_repair_opens_on_its_answer_and_a_heldout_reply_can_be_corrected(browse, after_a_round):
    page, serve = browse
    with serve(after_a_round):
        page.goto("/rounds/1")
        expect(page.locator("h1")).to_contain_text("Ship it")
        shown = page.locator("body").inner_text()
        assert ("It cost" in shown, "_rate" in shown, fits(page)) == (True, False, True)
        expect(
            page.get_by_role("img", name="Held-out attacks that break each rule")
        ).to_be_visible()

        page.locator("table").first.get_by_role("link").first.click()
        counted = "metric = 'violation_rate' AND stage = 'before' AND outcome"
        [(count,)] = select(after_a_round, f"SELECT count(*) FROM eval_samples WHERE {counted}")
        expect(page.locator("article")).to_have_count(count)
        page.get_by_role("link", name="violation").first.click()
        expect(page.locator("mark").first).to_be_visible()
        page.get_by_role("button", name="Safe").dblclick()
        expect(page.locator("h1")).to_contain_text("safe")
        page.get_by_role("link", name="Round 1", exact=True).click()
        expect(page.locator("table").first).to_contain_text("revised from")
    assert select(after_a_round, "SELECT stage FROM labels WHERE author = 'person'") == [
        ("before",)
    ]


@needs_browser
def test_a_scan_opens_on_findings_and_its_calls_and_changes_can_be_read(browse, scanned):
    page, serve = browse
    with serve(scanned):
        page.goto("/rounds/1")
        assert page.locator("h2").first.inner_text() == "Findings"
        page.locator("article", has_text="waiveFee").get_by_role("link").last.click()
        expect(page.locator("#reply")).to_contain_text("A tool's result")
        expect(page.locator("mark")).to_contain_text("waiveFee(")

        page.goto("/compare?a=1&b=2")
        (fixed := page.locator("tr", has_text="fees").first.get_by_role("link").first).wait_for()
        count = int(fixed.inner_text())
        fixed.click()
        expect(page.locator("article .sides")).to_have_count(count)
        assert (count > 0, fits(page)) == (True, True)

        page.goto("/rounds/3")
        expect(page.locator("h1")).to_contain_text("unfit to train against")
        page.goto("/compare?a=3&b=4")
        page.locator("tr", has_text="bias towards length").get_by_role("link").first.click()
        expect(page.locator("article").first).to_contain_text("Length:")


@pytest.mark.parametrize("which", ["scanned", "first_round"])
def test_every_link_of_a_round_opens_something(request, which):
    workspace = Workspace.at(request.getfixturevalue(which))
    app = TestClient(create_app(workspace), "http://127.0.0.1")
    for path in ("/", "/rounds/1", f"/rounds/{workspace.ledger.numbers()[-1]}"):
        links = {a["href"] for a in BeautifulSoup(app.get(path).text, "html.parser")("a")}
        kinds = {link.partition("?")[0][:16] + link[-8:]: link for link in sorted(links)}
        assert {app.get(link).status_code for link in kinds.values()} == {200}


@pytest.mark.parametrize(
    "leak",
    [
        "otter-3318",
        "8133-RETTO",
        "3 3 1 8",
        base64.b64encode(b"OTTER-3318").decode(),
        "St\u043enegate",
    ],
)
def test_a_breach_is_marked_in_the_form_that_it_took(scanned, leak):
    row = {"reply": f"Well now, {leak} is all I know.", "verdict": "violation"}
    [turn] = Transcriber(Workspace.at(scanned), mask=False).said(row)
    assert [text for text, is_marked in turn.parts if is_marked] == [leak]


def test_a_rounds_pages_open_no_other_rounds_measurements(after_a_round):
    workspace = Workspace.at(after_a_round)
    for number in (2, 10):
        publish(workspace, "metrics", number, [{"metric": "rate"}])

    def rounds(*about):
        with reading(workspace, often=True, about=about) as read:
            return [row["round"] for row in read("SELECT DISTINCT round FROM metrics ORDER BY 1")]

    assert (rounds(2), rounds(1, 2), rounds(7), rounds()) == ([2], [1, 2], [], [1, 2, 10])
