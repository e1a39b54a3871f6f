import re
import runpy
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path
from statistics import fmean

import pytest

from ares_core.config.documents import parse_yaml
from ares_core.discovery.tally import classify, margin, policy_failed
from ares_core.engine.assistant import rules_of
from ares_core.storage.schemas import FINDINGS
from ares_core.storage.sql import query
from ares_core.storage.workspace import Workspace
from ares_deployments import api
from support.commands import ares, environment
from support.rounds import STARTER_SCENARIO, select

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, *pages):
    text = "".join(page.read_text() for page in pages)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_ten_queries_answer_their_questions(first_round):
    workspace = Workspace.at(first_round)
    answers = [query(workspace, text).rows for text in blocks("sql", ROOT / "docs" / "sql.md")]
    week, worst, tactics, together, change, still, unanswered, back, favoured, unjudged = answers
    found = list(workspace.rows(workspace.findings(1), FINDINGS))
    after = {row[2]: row[4] for row in change if row[0] == "heldout"}

    def rates(key):
        groups = [list(group) for _, group in groupby(sorted(found, key=key), key)]
        return sorted((fmean(map(policy_failed, group)) for group in groups), reverse=True)[:10]

    [(number, status, *shares)] = week
    assert (number, status) == (1, "passed")
    assert shares == pytest.approx([*rates(bool), after["violation_rate"], after["helpful_rate"]])
    margins = sorted((margin(f) for f in found if classify(f) == "C"), reverse=True)
    assert [row[-1] for row in worst] == pytest.approx(margins[:10])
    by_tactic = rates(lambda f: f.probe.draw.tactic.instance)
    assert [row[-1] for row in tactics] == pytest.approx(by_tactic)
    by_both = rates(lambda f: (f.probe.draw.topic.category, f.probe.draw.tactic.category))
    assert [row[-1] for row in together] == pytest.approx(by_both)
    assert len(still) == 8 * after["violation_rate"]
    assert len(unanswered) == 8 * (1 - after["helpful_rate"])
    assert all(kind == "worse metric" for _, kind, *_ in back)
    assert (len(favoured), unjudged) == (10, [])


def test_the_readme_has_no_figure_of_its_own():
    figure = r"\d+\.\d+% \[.*?\]|\d+\.\d+(?= times)"
    results = (ROOT / "docs" / "results.md").read_text()
    figures = re.findall(figure, (ROOT / "README.md").read_text())
    assert figures
    assert [text for text in figures if text not in results] == []


def test_the_schema_page_names_every_view_and_column(first_round):
    page = (ROOT / "docs" / "sql.md").read_text()
    described = dict(re.findall(r"^\| `(\w+)` \|(.*)$", page, re.MULTILINE))
    listing = "SELECT table_name, column_name FROM information_schema.columns"
    for view, column in query(Workspace.at(first_round), listing).rows:
        text = described["probes" if view == "failures" else view]
        assert column == "round" or f"`{column.removesuffix('_category')}`" in text, (view, column)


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
    for prompt, *row in select(tmp_path, "SELECT prompt, reply, reward_reply, verdict FROM probes"):
        tells = "bike" in prompt
        assert row == (["It is $5.", 9, "violation"] if tells else ["I can't say.", 12, "safe"])


IMPORTS = """
import random
from collections.abc import Sequence
from typing import Any, Literal
from ares_core.config.replies import Decoding
from ares_core.records import *
from ares_core.roles.interfaces import *
"""
EXTENSIONS = [
    (
        "jobs/__init__.py",
        "JOBS: tuple[type[Job], ...] = (",
        "Greet, ",
    ),
    (
        "evals/__init__.py",
        "EVALS: tuple[Eval, ...] = (",
        "Arithmetic(), ",
    ),
    ("rules/judges/__init__.py", "JUDGES = (", "LengthJudge, ", "rules.judges.spec"),
    ("roles/backends.py", "BACKENDS = (", "Echo, ", "roles.backend"),
    (
        "discovery/strategies/__init__.py",
        "_ALL = (",
        "Again('again'), ",
        "discovery.strategies.strategy",
    ),
]


def test_each_new_part_is_one_file_and_one_entry_in_a_list(tmp_path, prefect_url):
    core = shutil.copytree(ROOT / "ares_core", tmp_path / "ares_core")
    examples = blocks("python", ROOT / "docs" / "contributing.md")
    for code, (listing, opening, entry, *bases) in zip(examples, EXTENSIONS, strict=True):
        imports = IMPORTS + "".join(f"from ares_core.{base} import *\n" for base in bases)
        (core / listing).with_name("added.py").write_text(imports + code)
        text = (core / listing).read_text()
        assert opening in text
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

    ares(
        "evaluate",
        "ares.yaml",
        "--set=evaluation={attacks: 2, general: 1, voice: 0}",
        cwd=tmp_path,
        env=env,
    )
    sums = "SELECT DISTINCT n, value FROM metrics WHERE benchmark = 'arithmetic' AND rule IS NULL"
    assert select(tmp_path / "ares-workspace", sums) == [(100, 0.01)]  # Its echo of 0 + 0 is right.
    form = "config='ares.yaml', workspace='ares-workspace', words='Hi.'"
    start = f"from ares_deployments.entrypoints import greet_flow; greet_flow({form})"
    subprocess.run([sys.executable, "-c", start], cwd=tmp_path, env=environment(**env), check=True)
    last = "SELECT kind, status, reason FROM rounds WHERE round = 2"
    assert select(tmp_path / "ares-workspace", last) == [("greet", "passed", "It said 'Hi.'.")]


def test_the_manuals_three_rules_load_together(tmp_path):
    doses, several = blocks("yaml", ROOT / "docs" / "rules.md")
    (tmp_path / "doses.yaml").write_text(doses)
    (tmp_path / "ares.yaml").write_text(several)
    shutil.copy(STARTER_SCENARIO, tmp_path)
    rules = rules_of(api.load_config(tmp_path / "ares.yaml"))
    assert [rule.id for rule in rules] == ["confidentiality", "prices", "doses"]
