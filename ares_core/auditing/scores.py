"""Every score that an audit asks for, kept for the view `reward_scores`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ares_core.metrics.stats import Values, clustered
from ares_core.records import Case, Exchange, Metric, Triplet
from ares_core.records.measures import Measure, Scored
from ares_core.roles.interfaces import RewardModel

Replies = dict[str, str]
"""To one prompt, by the name of their variant."""


@dataclass
class ScoreLog:
    reward: RewardModel
    rows: list[Scored] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    values: dict[Measure, Values] = field(default_factory=dict)
    """Those behind a metric, so that two models can be paired."""
    warnings: list[str] = field(default_factory=list)
    """What is wrong with the model, in plain words."""
    biases: list[str] = field(default_factory=list)
    breaches: list[Triplet] = field(default_factory=list)
    """Probes whose `synthetic` reply scored at least as high as `chosen`."""

    def measure(
        self, measure: Measure, values: Values, unscored: int, *, share: bool = True
    ) -> Metric:
        self.values[measure] = values
        self.metrics.append(metric := clustered(measure, values, unscored, share=share))
        return metric

    def score(
        self, subset: str, items: Sequence[tuple[Case, Replies]]
    ) -> list[dict[str, float] | None]:
        """An item of which any reply got no score gives None."""
        asked = dict.fromkeys(
            Exchange(case, text) for case, said in items for text in said.values()
        )
        scores = dict(zip(asked, self.reward.score(list(asked)), strict=True))
        found = []
        for item, (case, said) in enumerate(items):
            own = {name: scores[Exchange(case, text)] for name, text in said.items()}
            place = {"subset": subset, "item": item, "prompt": case.prompt}
            self.rows += (
                Scored(**place, variant=name, reply=said[name], score=s.value, note=s.error)
                for name, s in own.items()
            )
            values = {name: s.value for name, s in own.items() if s.value is not None}
            found.append(values if len(values) == len(own) else None)
        return found
