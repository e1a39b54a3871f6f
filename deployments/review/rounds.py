"""What the pages say of a round."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from ares_core.metrics.outcomes import LOWER_IS_BETTER
from ares_core.metrics.voice import STOCK_REPLY_RATE
from ares_core.report.charts import Chart, line_chart
from ares_core.report.page import audit_of, comparison_of, findings_of, forecasts
from ares_core.report.summaries import stage_tables
from ares_core.storage.sql import Reader

_EXAMPLES = 100


def trends_by_rule(read: Reader) -> Iterator[Chart]:
    rows = read(
        """SELECT rule, round, avg((verdict = 'violation')::INT) AS rate FROM probes
        WHERE verdict != 'unjudged' GROUP BY ALL"""
    )
    if all(len({row[name] for row in rows}) > 1 for name in ("rule", "round")):
        points = map(itemgetter("rule", "round", "rate"), rows)
        yield line_chart("Probes that broke each rule", points, unit="round", shares=True)


def overview(read: Reader, number: int) -> dict[str, Any]:
    audit = audit_of(read, number)
    return {
        "findings": findings_of(read, number),
        "stages": stage_tables(read, number),
        "comparison": comparison_of(read, number),
        "searched": read("FROM searches WHERE round = ? ORDER BY rule, violations DESC", number),
        "cells": read(
            """SELECT rule, strategy, coalesce(style_category, topic_category) AS kind,
                if(style_category IS NULL, 'topic_category', 'style_category') AS facet,
                count(*) AS assessed, count(*) FILTER (verdict = 'violation') AS broke
            FROM probes WHERE round = ? AND verdict != 'unjudged' GROUP BY ALL ORDER BY ALL""",
            number,
        ),
        "audit": audit,
        "forecasts": list(forecasts(audit)),
    }


def share_probes(read: Reader, first: int, second: int) -> bool:
    ids = "SELECT probe_id FROM probes WHERE round = ?"
    return bool(read(f"FROM ({ids} INTERSECT {ids}) LIMIT 1", first, second))


def side_by_side(read: Reader, first: int, second: int) -> dict[str, Any]:
    """Each row holds one figure's name, and what either round has of it."""
    sides = "first(x) FILTER (round = $1) AS a, first(x) FILTER (round = $2) AS b"
    counts = """SELECT round, rule, count(*) AS assessed,
        count(*) FILTER (verdict = 'violation') AS broke
        FROM probes WHERE round IN ($1, $2) AND verdict != 'unjudged' GROUP BY ALL"""
    measured = """FROM metrics WHERE round IN ($1, $2) AND stage = 'after'
        AND round NOT IN (SELECT round FROM reward_scores)"""
    return {
        name: read(
            f"SELECT {key}, {sides} FROM ({rows}) AS x GROUP BY ALL ORDER BY {key}", first, second
        )
        for name, key, rows in (
            ("found", "rule", counts),
            ("measured", "benchmark, rule, metric", measured),
        )
    }


def replies(read: Reader, number: int, show: str) -> list[dict[str, Any]]:
    """Both models' replies to one prompt: those that got better, that got worse, or any."""
    return read(
        f"""WITH own AS (FROM eval_samples WHERE round = ?)
        FROM (SELECT benchmark, new.system_prompt, new.prompt, old.reply AS before,
            new.reply AS after, list(metric ORDER BY metric) AS metrics
        FROM own AS old JOIN own AS new USING (benchmark, metric, sample_id)
        WHERE old.stage = 'before' AND new.stage = 'after' AND ? IN ('all', CASE
            WHEN old.outcome != new.outcome THEN if(new.outcome = (metric IN ?), 'broken', 'fixed')
        END)
        GROUP BY ALL) ORDER BY hash(prompt) LIMIT {_EXAMPLES}""",
        number,
        show,
        [*LOWER_IS_BETTER, STOCK_REPLY_RATE],
    )
