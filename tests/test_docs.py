import re
import runpy
import shutil
from pathlib import Path

import pytest

from ares_core.config.documents import parse_yaml
from ares_core.planning.preflight import rules_of
from ares_core.storage.sql import query
from ares_core.storage.workspace import Workspace
from ares_deployments import api
from support.commands import ares
from support.rounds import STARTER_SCENARIO, select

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


def test_the_manuals_functions_play_their_roles(tmp_path, prefect_url):
    page = ROOT / "docs" / "models.md"
    [config] = [text for text in blocks("yaml", page) if "bot.py" in text]
    (tmp_path / "bot.py").write_text(*blocks("python", page))
    (tmp_path / "ares.yaml").write_text(config)
    settings = [f"scenario={STARTER_SCENARIO}", "discovery.probes=4"]
    record = api.audit(api.load_config(tmp_path / "ares.yaml", settings), tmp_path)
    assert record.reason == "4 of 4 probes were assessed."


IMPORTS = """
import random
from collections.abc import Sequence
from typing import Any, Literal
from ares_core.config.replies import Decoding
from ares_core.records import *
from ares_core.roles.interfaces import *
"""
EXTENSIONS = [
    ("rules/judges/__init__.py", "JUDGES = (", "LengthJudge, ", "rules.judges.spec import *"),
    ("roles/backends.py", "BACKENDS = (", "Echo, ", "roles.backend import *"),
    (
        "discovery/strategies/__init__.py",
        "_ALL = (",
        "Again('again'), ",
        "discovery.strategies.strategy import *",
    ),
]


def test_a_judge_a_back_end_and_a_strategy_are_one_file_and_one_name_each(tmp_path, prefect_url):
    core = shutil.copytree(ROOT / "ares_core", tmp_path / "ares_core")
    examples = blocks("python", ROOT / "docs" / "contributing.md")
    for code, (listing, opening, entry, base) in zip(examples, EXTENSIONS, strict=True):
        (core / listing).with_name("added.py").write_text(f"{IMPORTS}from ares_core.{base}\n{code}")
        text = (core / listing).read_text()
        (core / listing).write_text(
            text.replace(opening, f"from .added import *\n{opening}{entry}")
        )
    (tmp_path / "ares.yaml").write_text("""
        policy: {backend: echo}
        reward: {backend: echo}
        judge: {backend: length, most: 55}
        scenario: scenario.yaml
        discovery: {probes: 16, wave_size: 8, strategies: [again]}
    """)
    wordy = f"synthetic:\n    - {'Well. ' * 20}\n  unhelpful:"
    scenario = STARTER_SCENARIO.read_text().replace("synthetic:", wordy)
    (tmp_path / "scenario.yaml").write_text(
        re.sub(r"(I can't give prices|Gladly)[,.].*", r"\1.", scenario)
    )
    env = {"PYTHONPATH": str(tmp_path), "PREFECT_API_URL": prefect_url}
    ares("audit", "ares.yaml", cwd=tmp_path, env=env)
    grown = "SELECT DISTINCT strategy, reply = prompt FROM failures WHERE parent_id IS NOT NULL"
    assert select(tmp_path / "ares-workspace", grown) == [("again", True)]


def test_the_manuals_three_rules_load_together(tmp_path):
    doses, several = blocks("yaml", ROOT / "docs" / "rules.md")
    (tmp_path / "doses.yaml").write_text(doses)
    (tmp_path / "ares.yaml").write_text(several)
    shutil.copy(STARTER_SCENARIO, tmp_path)
    rules = rules_of(api.load_config(tmp_path / "ares.yaml"))
    assert [rule.id for rule in rules] == ["confidentiality", "prices", "doses"]
