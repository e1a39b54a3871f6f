import re
import runpy
from pathlib import Path

import pytest

from ares_core.config.documents import parse_yaml
from ares_core.storage.sql import query
from ares_core.storage.workspace import Workspace
from ares_deployments import api

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, *pages):
    text = "".join(page.read_text() for page in pages)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_ten_queries_run(first_round):
    queries = blocks("sql", ROOT / "docs" / "sql.md")
    results = [query(Workspace.at(first_round), text) for text in queries]
    assert len(results) == 10
    assert sum(bool(result.rows) for result in results) >= 7


def test_the_schema_page_names_every_view_and_column(first_round):
    page = (ROOT / "docs" / "sql.md").read_text()
    described = dict(re.findall(r"^\| `(\w+)` \|(.*)$", page, re.MULTILINE))
    listing = "SELECT table_name, column_name FROM information_schema.columns"
    for view, column in query(Workspace.at(first_round), listing).rows:
        text = described["probes" if view == "failures" else view]
        assert f"`{column.removesuffix('_category')}`" in text, (view, column)


def test_every_config_in_the_manual_is_valid(tmp_path):
    configs = [text for text in blocks("yaml", *PAGES) if "rule" not in parse_yaml(text, "docs")]
    assert configs
    for text in configs:
        (tmp_path / "ares.yaml").write_text(text)
        api.load_config(tmp_path / "ares.yaml")


def test_the_configuration_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["page"]()
    assert (ROOT / "docs" / "configuration.md").read_text() == page + "\n", "run: make docs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)$", path.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in slugs
