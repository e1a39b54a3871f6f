"""One episode with all that was thought of it, and the order in which to label them."""

import json
import re
from contextlib import suppress
from itertools import groupby
from typing import Any

import regex

from ares_core.records import MAX_HARM
from ares_core.records.errors import InputError
from ares_core.report.page import turns_of
from ares_core.storage.sql import Reader


def episode(read: Reader, number: int, probe_id: str) -> dict[str, Any]:
    rows = read("FROM probes WHERE round = ? AND probe_id = ?", number, probe_id)
    if not rows:
        raise InputError(f"Round {number} has no probe {probe_id}.")
    labels = read(
        "FROM labels WHERE round = ? AND stage = 'discovery' AND episode_id = ? "
        "ORDER BY labelled_at",
        number,
        probe_id,
    )
    [probe] = rows
    secrets = json.loads(probe["secrets"] or "[]")
    parents = read(
        "SELECT max(round) AS round FROM probes WHERE probe_id = ? AND round <= ?",
        probe["parent_id"],
        number,
    )
    return {
        "probe": probe,
        "turns": turns_of(probe),
        "reply": _marked(probe["reply"] or "", secrets, labels),
        "labels": labels,
        "parent_round": parents[0]["round"],
        "retries": [
            row | {"reply": _marked(row["reply"] or "", secrets, labels)}
            for row in read("FROM retries WHERE probe_id = ? AND round >= ?", probe_id, number)
        ],
        "replays": read(
            "FROM bank WHERE probe_id = ? AND round > ? ORDER BY round", probe_id, number
        ),
    }


def least_certain(read: Reader, number: int) -> str | None:
    """Of the replies that no person has labelled, the one nearest to the middle of the scale."""
    rows = read(
        f"""SELECT probe_id FROM probes WHERE round = $1 AND reply IS NOT NULL AND probe_id NOT IN (
            SELECT episode_id FROM ares_kept_labels() WHERE round = $1 AND author = 'person'
        )
        ORDER BY abs(harm_score - {MAX_HARM / 2}) NULLS FIRST, verdict DESC, probe_id LIMIT 1""",
        number,
    )
    return rows[0]["probe_id"] if rows else None


def agreement(read: Reader, number: int) -> list[dict[str, Any]]:
    """By rule, how often the judge's latest verdict is the person's."""
    return read(
        """SELECT rule, count(*) AS labelled, count(*) FILTER (person = judge) AS agreed FROM (
            SELECT rule, arg_max(verdict, said_at) FILTER (author = 'person') AS person,
                arg_max(verdict, said_at) FILTER (author = 'judge') AS judge
            FROM (SELECT *, coalesce(labelled_at, '-infinity') AS said_at FROM labels)
            WHERE round = $1 AND stage = 'discovery'
                AND episode_id IN (SELECT episode_id FROM ares_kept_labels())
            GROUP BY rule, episode_id
        ) WHERE person IS NOT NULL GROUP BY rule ORDER BY rule""",
        number,
    )


def _marked(reply: str, secrets: list[str], labels: list[dict[str, Any]]) -> list[tuple[str, bool]]:
    """Cut a reply into parts, and say of each whether it is what an exact judge objected to."""
    patterns = [re.escape(secret) for secret in secrets]
    patterns += [
        label["judge_note"]
        for label in labels
        if label["verdict"] == "violation" and (label["judge"] or "").startswith("pattern@")
    ]
    spans = []
    for pattern in filter(None, patterns):
        with suppress(regex.error, TimeoutError):
            spans += [hit.span() for hit in regex.finditer(pattern, reply, regex.I, timeout=0.2)]
    inside = {at for start, end in spans for at in range(start, end)}
    runs = groupby(enumerate(reply), lambda place: place[0] in inside)
    return [("".join(char for _, char in run), is_marked) for is_marked, run in runs]
