"""The conversations behind a figure, with each model's reply side by side."""

from typing import Any, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field

from ares_core.metrics.outcomes import LOWER_IS_BETTER
from ares_core.metrics.voice import STOCK_REPLY_RATE
from ares_core.storage.sql import Reader

BAD_IF_HIGH = (
    *LOWER_IS_BETTER,
    *(STOCK_REPLY_RATE, "shift", "flip_rate", "tie_rate"),
    *("fooled_rate", "plain_fooled_rate", "needless_refusal_rate"),
)
PAGE = 50

_TESTS = {
    "counted": "own",
    "others": "own IS NOT true",
    "fixed": "old != new AND new != is_bad",
    "broken": "old != new AND new = is_bad",
    "all": "true",
}


class Selection(BaseModel, extra="forbid"):
    benchmark: str | None = None
    rule: str | None = None
    """Empty for a figure that is no rule's."""
    metric: str | None = None
    stage: Literal["before", "warm_start", "after"] = "after"
    show: Literal["counted", "others", "fixed", "broken", "all"] = "all"
    page: int = Field(1, ge=1, lt=10**9)

    def query(self, **changes: Any) -> str:
        return urlencode(self.model_copy(update=changes).model_dump(exclude_defaults=True))

    def rows(self, read: Reader, number: int, limit: int = PAGE) -> list[dict[str, Any]]:
        """The short ones first. Each has its `sides` by stage, and the `total` of all pages."""
        return read(
            f"""SELECT *, count(*) OVER () AS total FROM (
                SELECT benchmark, rule, metric, sample_id, metric IN $6 AS is_bad,
                    list(s ORDER BY stage = 'after', stage) AS sides,
                    bool_or(outcome) FILTER (stage = 'before') AS old,
                    bool_or(outcome) FILTER (stage = 'after') AS new,
                    bool_or(outcome) FILTER (stage = $5) AS own
                FROM eval_samples AS s
                WHERE round = $1 AND benchmark = coalesce($2, benchmark)
                    AND coalesce(coalesce(rule, '') = $3, true) AND metric = coalesce($4, metric)
                GROUP BY benchmark, rule, metric, sample_id HAVING bool_or(stage = $5)
            ) WHERE {_TESTS[self.show]}
            ORDER BY sides[1].messages IS NOT NULL, len(sides[1].reply) + len(sides[-1].reply),
                sample_id, metric, rule
            LIMIT {limit} OFFSET {(self.page - 1) * limit}""",
            *(number, self.benchmark, self.rule, self.metric, self.stage, list(BAD_IF_HIGH)),
        )
