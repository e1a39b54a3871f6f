import json
import shutil
import subprocess
import sys
from itertools import product
from typing import get_args

import pyarrow as pa
import pytest

from ares_core.discovery.bank import Memory
from ares_core.discovery.tally import classify, margin
from ares_core.records import Draw, Dropped
from ares_core.records.errors import InputError
from ares_core.report.tables import Table, as_markdown, print_csv, print_json, print_table
from ares_core.storage import schemas
from ares_core.storage.memory import recall
from ares_core.storage.reserve import HeldOutSet, every_reserved
from ares_core.storage.rows import probe_row
from ares_core.storage.schemas import write_records
from ares_core.storage.sql import connect, query
from ares_core.storage.tables import publish
from ares_core.storage.workspace import Workspace
from support.commands import ares
from support.fakes import finding, probes

FOUND = [finding(probe, broke=index < 2) for index, probe in enumerate(probes(5))]


def add_probes(workspace, number):
    publish(workspace, "probes", number, (probe_row(f, f.episode.id) for f in FOUND))


def test_records_survive_parquet(workspace):
    write_records(path := workspace.root / "rows.parquet", schemas.FINDINGS, FOUND)
    assert list(workspace.read(path, schemas.FINDINGS)) == FOUND


def assert_same_fields(record, columns):
    assert set(record.model_fields) == {column.name for column in columns}, record
    for column in columns:
        kind = getattr(column.type, "value_type", column.type)
        if pa.types.is_struct(kind):
            annotation = record.model_fields[column.name].annotation
            assert_same_fields((*get_args(annotation), annotation)[0], kind)


@pytest.mark.parametrize(
    "schema",
    [s for s in vars(schemas).values() if isinstance(s, schemas.Schema)],
    ids=lambda s: s.name,
)
def test_a_schema_stores_every_field_of_its_record(schema):
    assert_same_fields(schema.record, schema.arrow)


def test_a_new_name_and_a_new_field_change_nothing_on_disk(tmp_path):
    class Renamed(Draw, frozen=True):
        mood: str = "calm"

    [probe] = probes(1)
    renamed = probe.model_copy(update={"draw": Renamed(**dict(probe.draw))})
    assert renamed.draw.id == probe.draw.id
    for name, record in (("a", probe), ("b", renamed)):
        write_records(tmp_path / name, schemas.PROBES, [record])
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_the_views_type_failures_as_the_method_does(workspace):
    scores = (None, 0.0, 1.0, 1.0001, 2.0)
    found = [
        finding(FOUND[0].probe, broke=broke, reply=reply, synthetic=synthetic, chosen=chosen)
        for broke, reply, synthetic, chosen in product(
            (True, False, None), scores, scores, (1.0, None)
        )
    ]
    publish(
        workspace,
        "probes",
        1,
        (probe_row(f, "") | {"goal": f"{n:03}"} for n, f in enumerate(found)),
    )
    assert query(workspace, "SELECT failure_type, near_tie FROM probes ORDER BY goal").rows == [
        (classify(f), margin(f) in (0, pytest.approx(1e-4))) for f in found
    ]


@pytest.mark.parametrize("name", ["champion.json", "workspace.json", "rounds/00001.json"])
@pytest.mark.parametrize("kept", [0, 9], ids=["empty", "cut"])
def test_a_truncated_record_is_rebuilt_or_named(after_a_round, name, kept, capsys):
    workspace, path = Workspace.at(after_a_round), after_a_round / name
    path.write_bytes(path.read_bytes()[:kept])
    assert query(workspace, "SELECT round, champion FROM rounds").rows == [(1, True)]
    assert name in capsys.readouterr().err
    for copy in (path, after_a_round / "spare" / name):
        copy.write_bytes(b"")
    with pytest.raises(InputError, match=f"{name} is missing or damaged. Restore"):
        query(workspace, "FROM rounds")


def test_a_truncated_memory_is_rebuilt_or_passed_over(after_a_round, capsys):
    workspace = Workspace.at(after_a_round)
    whole = recall(workspace, 2)
    (after_a_round / "memory" / "00001.json").write_text('{"sam')
    assert recall(workspace, 2) == whole != Memory()
    for path in after_a_round.glob("**/memory/00001.json"):
        path.write_text("")
    assert recall(workspace, 2) == Memory()
    assert "00001.json is damaged, so the sampler" in capsys.readouterr().err


def test_a_reserved_set_is_topped_up_with_only_what_was_lost(workspace):
    *written, late = probes(3)
    reserve = HeldOutSet(workspace, workspace.root / "reserved" / "set.parquet")
    reserve.add(written, [Dropped(draw=late.draw, reason="failed")])
    assert reserve.owed == [late.draw]
    reserve.add([late], [])
    assert (reserve.owed, every_reserved(workspace)) == ([], [*written, late])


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


def test_a_start_that_fails_leaves_no_folder_and_no_lock(tmp_path):
    for folder in (tmp_path / "new", tmp_path):
        with pytest.raises(InputError), Workspace.at(folder).writer():
            raise InputError("A typo.")
    assert not list(tmp_path.iterdir())
