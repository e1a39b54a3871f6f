"""From format 1 to format 2, whatever stops it."""

import errno
import itertools
import os
import signal
import tarfile
from pathlib import Path

import pytest

from ares_core.storage import files
from ares_core.storage.migration import migrate
from ares_core.storage.reserve import every_reserved
from ares_core.storage.rulebook import settled_splits
from ares_core.storage.schemas import FINDINGS, PROBES
from ares_core.storage.workspace import FORMAT, Workspace
from support.rounds import contents, select


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).parent / "released" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return Workspace.at(tmp_path / "workspace")


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def migrates_despite(fault, workspace, writes):
    """In a process of its own, strike after that many files have been written whole."""
    if not (child := os.fork()):
        counter = itertools.count()
        files.os.fsync = lambda descriptor: next(counter) < writes or fault()
        try:
            migrate(workspace)
        except OSError:
            os._exit(1)
        os._exit(0)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("fault", [kill, fill_disk])
def test_a_migration_that_is_struck_at_any_write_loses_nothing(old, fault):
    before = contents(old.root)
    for writes in itertools.count():
        if migrates_despite(fault, old, writes):
            break
        assert old.identity().format == 1
        assert writes % 4 or contents(old.root) == before
    assert writes > 10
    assert (old.identity().format, contents(old.root)) == (FORMAT, before)
    assert len(every_reserved(old)) == sum(
        1 for path in old.root.glob("frozen/*") for _ in old.read(path, PROBES)
    )
    assert set(settled_splits(old)["no-codes"]) == {"persona", "goal", "tactic"}


def test_old_findings_keep_their_ids_and_become_labels(old):
    for number in (1, 2):
        found = {
            f.probe.draw.id: f.judgement.verdict for f in old.rows(old.findings(number), FINDINGS)
        }
        stored = f"SELECT episode_id, verdict FROM labels WHERE round = {number}"
        assert found == dict(select(old.root, stored)) != {}
