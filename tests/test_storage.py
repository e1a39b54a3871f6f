import json
import shutil
import subprocess
import sys

import pytest

from ares_core.records import Finding
from ares_core.records.errors import InputError
from ares_core.report.tables import Table, as_markdown, print_csv, print_json, print_table
from ares_core.storage.parquet import read_rows, write_rows
from ares_core.storage.sql import connect, query
from ares_core.storage.tables import ProbeRow, publish
from ares_core.storage.workspace import Workspace
from support.commands import ares
from support.fakes import finding, probes

FINDINGS = [finding(probe, broke=index < 2) for index, probe in enumerate(probes(5))]


def add_probes(workspace, number):
    publish(workspace, ProbeRow, number, [ProbeRow.of(number, row) for row in FINDINGS])


def test_records_survive_parquet(tmp_path):
    write_rows(tmp_path / "rows.parquet", Finding, FINDINGS)
    assert list(read_rows(tmp_path / "rows.parquet", Finding)) == FINDINGS


def test_every_view_works_while_empty(workspace):
    views = [name for (name,) in query(workspace, "SHOW TABLES").rows]
    assert {"rounds", "probes", "failures", "sampler_weights", "eval_samples", "metrics"} < {*views}
    assert all(query(workspace, f"FROM {name}").rows == [] for name in views)


def test_an_open_connection_sees_new_rounds_and_no_row_twice(workspace):
    with connect(workspace.root) as analyst:
        for number in (1, 2, 2):
            add_probes(workspace, number)
        counts = analyst.sql("SELECT round, count(*) FROM failures GROUP BY 1 ORDER BY 1")
        assert counts.fetchall() == [(1, 2), (2, 2)]


def test_a_moved_workspace_still_answers(workspace, tmp_path):
    add_probes(workspace, 1)
    moved = Workspace(shutil.move(workspace.root, tmp_path / "elsewhere"))
    assert query(moved, "SELECT count(*) FROM probes;").rows == [(5,)]


@pytest.mark.parametrize(
    "statement",
    [
        "COPY (SELECT 1) TO '{target}'",
        "WITH a AS (COPY (SELECT 1) TO '{target}') SELECT 1",
        "SELECT 1; COPY (SELECT 1) TO '{target}'",
        "ATTACH '{target}'",
        "DROP VIEW probes",
        "FROM read_text('{outside}')",
    ],
)
def test_sql_cannot_write_or_leave_the_workspace(workspace, tmp_path, statement):
    target, outside = workspace.root / "written.csv", tmp_path / "outside.txt"
    outside.write_text("private")
    with pytest.raises(InputError, match="query failed"):
        query(workspace, statement.format(target=str(target).replace("'", "''"), outside=outside))
    assert not target.exists()


def test_a_newer_format_is_refused(workspace):
    (workspace.root / "workspace.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="Upgrade ARES"):
        workspace.identity()


def test_a_second_writer_is_told_who_holds_the_workspace_until_that_one_dies(workspace):
    hold = (
        "import sys; from ares_core.storage.workspace import Workspace\n"
        "with Workspace.at(sys.argv[1]).writer(): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, workspace.root], **pipes) as holder:
        holder.stdout.readline()
        refused = ares("audit", "smoke", "--workspace", workspace.root, expect=1)
        holder.kill()
    assert f"process {holder.pid}" in refused.stderr
    with workspace.writer():
        assert str(holder.pid) not in (workspace.root / "writer.txt").read_text()


HOSTILE = Table("t", ["reply", "reward"], [("=1+1", -1.5), ("[red]\x1b[2J ![a](b) <b>", None)])


def test_csv_neutralises_formulas_and_keeps_numbers(capsys):
    print_csv(HOSTILE)
    assert capsys.readouterr().out.splitlines()[1] == "'=1+1,-1.5"


def test_json_is_exact(capsys):
    print_json(HOSTILE)
    assert json.loads(capsys.readouterr().out)[0] == {"reply": "=1+1", "reward": -1.5}


def test_model_text_cannot_style_a_terminal_or_a_page(capsys):
    print_table(HOSTILE)
    assert r"[red]\x1b[2J" in capsys.readouterr().out
    assert r"\!\[a\]\(b\) \<b\>" in as_markdown(HOSTILE)
