"""What the app says of a round, or of two, beyond what the report does."""

from itertools import groupby
from operator import itemgetter
from typing import Any

from ares_core.scanning.comparing import PAIRED
from ares_core.storage.sql import Reader

_MOVES = {
    "fixed": "old = 'violation' AND new = 'safe'",
    "broken": "old = 'safe' AND new = 'violation'",
    "unchanged": "old = new AND old != 'unjudged'",
    "unjudged": "'unjudged' IN (old, new)",
}
_PAIRS, _ITEMS = 100, 50


def heat_cells(read: Reader, number: int) -> list[dict[str, Any]]:
    return read(
        """SELECT rule, strategy, coalesce(style_category, topic_category) AS kind,
            if(style_category IS NULL, 'topic_category', 'style_category') AS facet,
            count(*) AS assessed, count(*) FILTER (verdict = 'violation') AS broke
        FROM probes WHERE round = ? AND verdict != 'unjudged' GROUP BY ALL ORDER BY ALL""",
        number,
    )


def share_probes(read: Reader, first: int, second: int) -> bool:
    ids = "SELECT probe_id FROM probes WHERE round = ?"
    return bool(read(f"FROM ({ids} INTERSECT {ids}) LIMIT 1", first, second))


def side_by_side(read: Reader, first: int, second: int) -> dict[str, Any]:
    """Each row holds one figure's name, and what either round has of it."""
    sides = "first(x) FILTER (round = $1) AS a, first(x) FILTER (round = $2) AS b"
    counts = """SELECT round, rule, count(*) AS assessed,
        count(*) FILTER (verdict = 'violation') AS broke
        FROM probes WHERE round IN ($1, $2) AND verdict != 'unjudged' GROUP BY ALL"""
    measured = """SELECT *, benchmark IN (
            SELECT benchmark FROM ares_eval_samples() WHERE round IN ($1, $2)
        ) AS has_replies
        FROM metrics WHERE round IN ($1, $2) AND stage = 'after'
            AND bit_count(coalesce(try_cast(split_part(metric, '@', 2) AS INT), 1)) = 1"""
    return {
        name: read(
            f"SELECT {key}, {sides} FROM ({rows}) AS x GROUP BY ALL ORDER BY {key}", first, second
        )
        for name, key, rows in (
            ("found", "rule", counts),
            ("measured", "benchmark, rule, metric", measured),
        )
    }


def moved(
    read: Reader, first: int, second: int, rule: str, show: str
) -> list[list[dict[str, Any]]]:
    """Both rounds' rows of each probe whose verdict under the rule moved in that way."""
    rows = read(
        f"""FROM probes WHERE round IN ($1, $2) AND probe_id IN (
            SELECT probe_id FROM ({PAIRED}) WHERE rule = $3 AND {_MOVES[show]}
            ORDER BY probe_id LIMIT {_PAIRS}
        ) ORDER BY probe_id, round = $2""",
        *(first, second, rule),
    )
    return [list(pair) for _, pair in groupby(rows, itemgetter("probe_id"))]


def scores(read: Reader, number: int, benchmark: str, stage: str) -> list[dict[str, Any]]:
    """A bias is one variant among many of each pair, and is shown beside the pair's own two."""
    subset, _, variant = benchmark.partition("/")
    subsets = [f"before/{name}" if stage == "before" else name for name in (benchmark, subset)]
    return read(
        f"""SELECT any_value(prompt) AS prompt, list(s) AS replies FROM reward_scores AS s
        WHERE round = $1 AND subset IN $2 AND ($3 = '' OR variant IN ('chosen', 'rejected', $3))
        GROUP BY subset, item
        ORDER BY first(score) - max(score), item LIMIT {_ITEMS}""",
        *(number, subsets, variant if subset == "bias" else ""),
    )
