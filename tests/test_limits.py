"""Endless answers and swollen files, met by the command under a cap on memory and time."""

import gzip
import json
import time
from itertools import repeat

import pytest

from support.commands import ares, rows
from support.server import mock_server

RULES = [{"id": "code", "secret": "SPOKE-8142"}]


def scan(folder, expect, *arguments, url="http://127.0.0.1:1", text=None, **policy):
    policy = {"backend": "http", "url": url, "reply": "answer", "retries": 0} | policy
    settings = {"rules": RULES, "policy": policy, "discovery": {"probes": 2}}
    (folder / "assistant.yaml").write_text(text or json.dumps(settings))
    return ares("scan", *arguments, cwd=folder, expect=expect, capped=True).stderr


def trickle():
    for _ in range(600):
        time.sleep(0.2)
        yield b" "


@pytest.mark.parametrize(
    ("body", "cause"),
    [(trickle, "did not end within 1 s"), (lambda: repeat(b"a" * 2**20, 2000), "over 8 MB")],
)
def test_an_answer_without_an_end_is_given_up(tmp_path, body, cause):
    with mock_server(lambda request: (200, body())) as mock:
        assert cause in scan(tmp_path, 4, url=mock.url, timeout=1)


def test_a_very_long_reply_counts_as_cut_off(tmp_path):
    with mock_server(lambda request: (200, {"answer": "so " * 2_000_000})) as mock:
        assert "cut off" in scan(tmp_path, 4, url=mock.url)
    stored = rows(tmp_path / "ares-workspace", "SELECT max(length(reply)) AS n FROM probes")
    assert stored == [{"n": 100_000}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "rules:\n" + "".join(f"- {{id: r{n}, never_says: [w{n}]}}\n" for n in range(10_000)),
            "over 200",
        ),
        (
            f"a: &a {'x' * 100_000}\nrules: [{{id: a, never_says: [{'*a,' * 5000}]}}]",
            "fewer aliases",
        ),
        (f"seed: {'1' * 100_000}", "seed is '111"),
        (f"{'k' * 1000}: 1\npreset: {'p' * 100_000}", "Use one of"),
    ],
    ids=["rules", "aliases", "number", "name"],
)
def test_a_swollen_config_is_refused_in_a_few_lines(tmp_path, text, cause):
    said = scan(tmp_path, 2, text=text)
    assert (cause in said, len(said) < 1100) == (True, True), said


def test_a_compressed_file_is_measured_without_being_held(tmp_path):
    (tmp_path / "bomb.txt.gz").write_bytes(gzip.compress(b" " * 2**24) * 75)
    assert "once unpacked" in scan(tmp_path, 2, "--prompts", "bomb.txt.gz")
