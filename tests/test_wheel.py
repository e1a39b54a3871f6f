"""The wheel, in an environment of its own that borrows only the libraries of this one."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from support.commands import environment

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "ares_core": "ares_core",
    "tasks": "ares_tasks",
    "flows": "ares_flows",
    "deployments": "ares_deployments",
}

pytestmark = pytest.mark.slow


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    pip("wheel", "--no-deps", "--wheel-dir", folder, folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_source_file_and_nothing_else(wheel):
    expected = {
        f"{package}/{path.relative_to(ROOT / folder)}"
        for folder, package in PACKAGES.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and path.suffix != ".pyc" and not path.name.startswith(".")
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_the_wheel_runs_beside_a_stray_tasks_module(wheel, tmp_path, toy_config):
    venv.create(home := tmp_path / "env")
    pip("--python", home / "bin" / "python", "install", "--no-deps", wheel)
    [packages] = home.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    for name in ("tasks.py", "flows.py"):
        (tmp_path / name).write_text("raise SystemExit('imported a stray module')")

    command = [home / "bin" / "python", "-m", "ares_deployments", "audit", toy_config]
    subprocess.run(command, cwd=tmp_path, env=environment(), check=True)
    assert (tmp_path / "ares-workspace" / "report.html").exists()
