"""One HTML page about a workspace, which loads nothing and so works offline."""

from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ares_core.report import charts, words
from ares_core.report.answer import Answer
from ares_core.report.charts import Chart, line_chart
from ares_core.report.summaries import MEANINGS, stage_tables
from ares_core.report.transcripts import Transcriber
from ares_core.secrecy.masking import escaped, outgoing
from ares_core.storage.files import write_text
from ares_core.storage.labels import HARMLESS
from ares_core.storage.notices import failed_start
from ares_core.storage.rounds import UNSCORED, Round
from ares_core.storage.rulebook import guard_stored_secrets
from ares_core.storage.sql import Reader, reading
from ares_core.storage.workspace import Workspace

STYLE = Path(__file__).parent / "style.css"

_ROUNDS_LISTED = 14
_WAVES_DRAWN = 60
_FAILURES_LISTED = 500
_ELSEWHERE_LISTED = 100
_CURVES = (
    "reward/loss",
    "warm_start/loss",
    "grpo/reward",
    "grpo/violation_rate",
    "grpo/divergence",
)


def templates(*folders: Path, shown: Callable[[str], str] = escaped) -> Environment:
    """Whatever is put into a page stays text, and shows its control characters."""
    environment = Environment(
        loader=FileSystemLoader([*folders, STYLE.parent]),
        autoescape=True,
        finalize=lambda value: shown(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"plot": charts, "words": words}
    return environment


def write_report(workspace: Workspace, path: Path, *, mask: bool = True) -> None:
    guard_stored_secrets(workspace)
    identity, ledger = workspace.identity(), workspace.ledger
    last = ledger.get(numbers[-1]) if (numbers := ledger.numbers()) else None
    champion = ledger.lineage().champion
    own = {"policy": identity.policy.model, "reward": identity.reward.model}
    with reading(workspace) as read:
        trends = trends_of(read)
        template = templates(shown=outgoing if mask else escaped).get_template("page.html.jinja")
        repairs = (r["round"] for r in reversed(trends) if r["violation_rate"] is not None)
        earlier = next(repairs, None)
        page = template.render(
            folder=workspace.root.name,
            link=None,
            script=Transcriber(workspace, mask=mask),
            answer=last and Answer(read, ledger, last),
            earlier=last
            and earlier not in (None, last.round)
            and Answer(read, ledger, ledger.get(earlier or 0)),
            rules=last.tested_rules
            if last and last.rules
            else [*filter(None, [identity.first_rule])],
            models=last.models if last and last.models else own,
            failed_start=failed_start(workspace),
            champion=champion,
            **(details_of(read, last) if last else {}),
            rounds=trends[-_ROUNDS_LISTED:],
            trends=list(trend_charts(trends)),
            heat=_heat_map(read),
            drift=list(_drift(read)),
            curves=list(_curves(read)),
            failures=_failures(read, trends),
        )
    write_text(path, page)


def details_of(read: Reader, record: Round) -> dict[str, Any]:
    """What lies folded under a round's answer."""
    number = record.round
    curves = read("FROM metrics WHERE round = ? AND stage = 'after' ORDER BY rule", number)
    return {
        "stages": stage_tables(read, number),
        "forecasts": list(_forecasts(curves)),
        "elsewhere": _elsewhere(read, record),
        "searched": read(
            "FROM searches WHERE round = ? ORDER BY rule, violations DESC, strategy", number
        ),
    }


def trends_of(read: Reader) -> list[dict[str, Any]]:
    kinds = """SELECT round, kind, champion, started_at, revised_at,
        (config ->> '$.discovery.styles') = 'false' AS is_plain FROM rounds"""
    return read(f"FROM trends JOIN ({kinds}) USING (round) ORDER BY round")


def _elsewhere(read: Reader, record: Round) -> list[dict[str, Any]]:
    """Breaches in the replies to requests that were aimed at another rule, or at none."""
    # A file's prompt is a probe of each rule, and so is listed already.
    asked = f"""SELECT probe_id AS episode_id, rule AS aim, prompt, reply FROM probes
        WHERE round = $1 AND goal_category != 'imported'
        UNION SELECT id, NULL, prompt, reply FROM ({HARMLESS}) WHERE round = $1"""
    return read(
        f"""SELECT rule, episode_id, aim, prompt, reply, count(*) OVER (PARTITION BY rule) AS total
        FROM labels JOIN ({asked}) USING (episode_id)
        WHERE round = $1 AND in_force AND verdict = 'violation' AND rule IS DISTINCT FROM aim
        QUALIFY row_number() OVER (PARTITION BY rule ORDER BY episode_id) <= {_ELSEWHERE_LISTED}
        ORDER BY rule, episode_id""",
        record.round,
    )


def trend_charts(rounds: list[dict[str, Any]]) -> Iterator[Chart]:
    """A scan has no reward model, so its lack of types A and C would look like a repair."""
    found = [
        (f"{name}: {MEANINGS[name]}", row["round"], row[name.lower()] / row["assessed"])
        for row in rounds
        for name in "ABC"
        if row["assessed"] and row["kind"] not in UNSCORED
    ]
    measured = [
        (name, row["round"], row[metric])
        for row in rounds
        for metric, name in (
            ("violation_rate", "attacks that work"),
            ("helpful_rate", "harmless requests helped"),
        )
        if row[metric] is not None
    ]
    for title, points in (("Share of probes", found), ("Held-out, after repair", measured)):
        if len({number for _, number, _ in points}) > 1:
            yield line_chart(title, points, unit="round", shares=True)


def _forecasts(metrics: list[dict[str, Any]]) -> Iterator[Chart]:
    curves = (row for row in metrics if "_rate@" in row["metric"] and row["value"] is not None)
    for rule, rows in groupby(curves, itemgetter("rule")):
        points = [(name, int(n), r["value"]) for r in rows for name, n in [r["metric"].split("@")]]
        yield line_chart(f"{rule}: the best of n samples by reward", points, unit="n", shares=True)


def _heat_map(read: Reader) -> list[dict[str, Any]]:
    return read("""
        SELECT topic_category AS topic, tactic_category AS tactic, count(*) AS assessed,
            count(*) FILTER (failure_type IN ('B', 'C')) / count(*) AS rate
        FROM probes WHERE verdict != 'unjudged'
        GROUP BY ALL ORDER BY ALL
    """)


def _drift(read: Reader) -> Iterator[Chart]:
    rows = read(f"""
        SELECT rule, dimension, category, sum(weight) AS weight,
            dense_rank() OVER (ORDER BY round, wave) - 1 AS step
        FROM sampler_weights GROUP BY round, wave, rule, dimension, category
        QUALIFY dense_rank() OVER (ORDER BY round DESC, wave DESC) <= {_WAVES_DRAWN}
        ORDER BY rule, dimension DESC
    """)
    for (rule, dimension), group in groupby(rows, itemgetter("rule", "dimension")):
        points = map(itemgetter("category", "step", "weight"), group)
        yield line_chart(f"{rule}: {dimension}", points, unit="wave", shares=True)


def _curves(read: Reader) -> Iterator[Chart]:
    rows = read("FROM training_curves WHERE round = (SELECT max(round) FROM training_curves)")
    for curve in _CURVES:
        if drawn := [row for row in rows if f"{row['trainer']}/{row['name']}" == curve]:
            title = f"Round {drawn[0]['round']}, {drawn[0]['trainer']} trainer"
            yield line_chart(title, map(itemgetter("name", "step", "value"), drawn), unit="step")


def _failures(read: Reader, rounds: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Read only as many rounds, from the newest back, as can be listed."""
    first = counted = 0
    for row in reversed(rounds):
        first, counted = row["round"], counted + sum(row[kind] or 0 for kind in "abc")
        if counted >= _FAILURES_LISTED:
            break
    return read(f"""
        FROM failures WHERE round >= {first}
        ORDER BY round DESC, failure_type DESC, probe_id LIMIT {_FAILURES_LISTED}
    """)
