"""One episode with all that was thought of it, and the order in which to label them."""

from typing import Any

from ares_core.records import MAX_HARM
from ares_core.records.errors import InputError
from ares_core.storage.sql import Reader

_ONLY_OF_PROBES = (
    *("failure_type", "strategy", "style", "id", "tag", "parent_id", "secrets"),
    *("reward_reply", "reward_chosen"),
)


def episode(read: Reader, number: int, episode_id: str, stage: str | None) -> dict[str, Any]:
    """A probe, or else one model's reply to a prompt that it was measured on."""
    place = (number, episode_id)
    rows = read("FROM probes WHERE round = ? AND probe_id = ?", *place)
    if rows and stage in (None, "discovery"):
        probe, stage = rows[0], "discovery"
    else:
        probe = _sample(read, number, episode_id, stage := stage or "after")
    own = "WHERE round = ? AND episode_id = ? AND stage = ?"
    labels = read(f"FROM labels {own} ORDER BY labelled_at, rule", *place, stage)
    [undoable] = read(
        f"SELECT max(labelled_at) AS at FROM ares_kept_labels() {own} AND author = 'person'",
        *(*place, stage),
    )
    [parent] = read(
        "SELECT max(round) AS round FROM probes WHERE probe_id = ? AND round <= ?",
        *(probe["parent_id"], number),
    )
    alarms = [row["rule"] for row in labels if row["in_force"] and row["verdict"] == "violation"]
    return {
        "probe": probe,
        "stage": stage,
        "broken": probe.get("broken", alarms),
        "labels": labels,
        "rules": sorted({row["rule"] for row in labels}),
        "last_label": undoable["at"],
        "parent_round": parent["round"],
        "retries": read("FROM retries WHERE round >= ? AND probe_id = ?", *place),
        "replays": read("FROM bank WHERE round > ? AND probe_id = ? ORDER BY round", *place),
    }


def _sample(read: Reader, number: int, episode_id: str, stage: str) -> dict[str, Any]:
    rows = read(
        """FROM eval_samples WHERE round = ? AND episode_id = ? AND stage = ?
        ORDER BY metric = 'cross_violation_rate' LIMIT 1""",
        *(number, episode_id, stage),
    )
    if not rows:
        raise InputError(f"Round {number} has no probe {episode_id}.")
    return dict.fromkeys(_ONLY_OF_PROBES) | rows[0] | {"probe_id": episode_id}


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
            WHERE round = $1 AND episode_id IN (SELECT episode_id FROM ares_kept_labels())
            GROUP BY rule, stage, episode_id
        ) WHERE person IS NOT NULL GROUP BY rule ORDER BY rule""",
        number,
    )
