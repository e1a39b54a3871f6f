import json
from html.parser import HTMLParser

from ares_core.report.page import write_report
from ares_core.storage.rounds import Round
from ares_core.storage.rows import probe_row
from ares_core.storage.tables import publish
from ares_core.storage.workspace import Workspace
from support.fakes import finding, probes

HOSTILE = "1<2 <b>x</b> </script> <img src=a.png> ![x](a.png)"


class Page(HTMLParser):
    def __init__(self, workspace):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        write_report(workspace, path := workspace.root / "report.html")
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_verdict_comes_first_and_nothing_is_loaded(after_a_round):
    workspace = Workspace.at(after_a_round)
    page = Page(workspace)
    order = ("Ship it", "It cost", "What still breaks each rule", "Examples", "Every figure")
    assert sorted(order, key=page.text.index) == list(order)
    assert "svg" in page.tags
    assert all(link.startswith(("#", "data:")) for link in page.links), json.dumps(page.links)


def test_what_a_model_wrote_stays_text(workspace):
    workspace.ledger.save(Round(round=1, kind="audit", status="audited", config={}, parent=0))
    row = probe_row(finding(probes(1)[0], broke=True), "")
    hostile = dict.fromkeys(("prompt", "reply", "topic", "tactic_category"), HOSTILE)
    publish(workspace, "probes", 1, [row | hostile])
    page = Page(workspace)
    assert HOSTILE in page.text
    assert "img" not in page.tags


def test_a_workspace_without_rounds_has_a_report(workspace):
    assert "No round" in Page(workspace).text
