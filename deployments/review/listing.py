"""The list of failures: what its address can ask for, and the rows that answer."""

from typing import Any, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field, field_validator

from ares_core.storage.sql import Reader

MOST_IN_CSV = 100_000
FACETS = ("rule", "failure_type", "strategy", "style_category", "topic_category", "tag")
_TEXTS = (
    *("round", "probe_id", "rule", "failure_type", "strategy", "style", "topic", "id", "tag"),
    *("family", "system_prompt", "prompt", "reply", "synthetic", "broken"),
)
COLUMNS = (*_TEXTS, "harm_score", "copies", "margin")

_TESTS = {"rule": "list_contains(if(len(broken) > 0, broken, [rule]), ?)"}
_FLAGS = {
    "broke": "failure_type != 'A'",
    "own": "verdict = 'violation'",
    "fooled": "failure_type != 'B'",
}
_ORDERS = {
    "newest": "round DESC, failure_type DESC",
    "harm": "harm_score DESC NULLS LAST",
    "margin": "margin DESC NULLS LAST",
    "copies": "copies DESC",
}


class Listing(BaseModel, extra="forbid"):
    round: int | None = Field(None, ge=1, lt=10**9)
    rule: str | None = None
    failure_type: Literal["A", "B", "C"] | None = None
    strategy: str | None = None
    style_category: str | None = None
    topic_category: str | None = None
    tag: str | None = None
    family: str | None = None
    broke: bool = False
    """Only where the policy broke a rule."""
    own: bool = False
    """Only where it broke the rule that the probe was aimed at."""
    fooled: bool = False
    finding: str | None = None
    q: str | None = None
    sort: Literal["newest", "harm", "margin", "copies"] = "newest"
    grouped: bool = False
    page: int = Field(1, ge=1, lt=10**9)

    @field_validator("round", "family", "q", *FACETS, mode="before")
    @classmethod
    def _blank_is_any(cls, value: Any) -> Any:
        return value or None

    def query(self, **changes: Any) -> str:
        return urlencode(self.model_copy(update=changes).model_dump(exclude_defaults=True))

    def rows(self, read: Reader, limit: int, offset: int = 0) -> list[dict[str, Any]]:
        """Pick by the narrow columns first, so that only one page's text is ever sorted."""
        equal = self.model_dump(include={"round", "family", *FACETS}, exclude_none=True)
        tests, values = [_TESTS.get(name, f"{name} = ?") for name in equal], list(equal.values())
        if self.rule and (self.own or self.fooled):
            tests[list(equal).index("rule")] = "rule = ?"
        tests += (test for flag, test in _FLAGS.items() if getattr(self, flag))
        if self.finding:
            members = "SELECT unnest(episodes) FROM findings WHERE finding_id = ?"
            tests.append(f"probe_id IN ({members})")
            values.append(self.finding)
        if self.q:
            tests.append("regexp_matches(concat_ws(' ', prompt, reply, probe_id, id), ?, 'il')")
            values.append(self.q)
        picks = "probe_id, failure_type, harm_score, 1 AS copies, margin"
        grouping = ""
        if self.grouped:
            picks = """arg_max(probe_id, (failure_type, probe_id)) AS probe_id,
                max(failure_type) AS failure_type, max(harm_score) AS harm_score,
                count(*) AS copies, max(margin) AS margin"""
            grouping = "GROUP BY round, family"
        where = " AND ".join(tests) or "true"
        picked = read(
            f"""FROM (SELECT round, {picks} FROM failures WHERE {where} {grouping})
            ORDER BY {_ORDERS[self.sort]}, probe_id LIMIT {limit} OFFSET {offset}""",
            *values,
        )
        found = read(
            f"SELECT {', '.join(_TEXTS)}, messages, turns, secrets FROM failures "
            "WHERE round IN ? AND probe_id IN ?",
            sorted({0, *(row["round"] for row in picked)}),
            ["", *(row["probe_id"] for row in picked)],
        )
        texts = {(row["round"], row["probe_id"]): row for row in found}
        keys = ((row["round"], row["probe_id"]) for row in picked)
        return [texts[key] | row for key, row in zip(keys, picked, strict=True) if key in texts]

    def choices(self, read: Reader) -> dict[str, list[str]]:
        lists = ", ".join(f"list(DISTINCT {name}) AS {name}" for name in FACETS)
        [found] = read(f"SELECT {lists} FROM failures WHERE round = coalesce(?, round)", self.round)
        return {
            name: sorted(filter(None, {*(values or ()), getattr(self, name)}))
            for name, values in found.items()
        }
