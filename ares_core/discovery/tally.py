"""Count what came of a round's draws."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ares_core.discovery.triage import classify, margin, policy_failed, reward_failed
from ares_core.records import Dropped, Finding, Record


class Tally(Record, frozen=True):
    types: dict[str, int]
    """Probes by failure type, `none` or `unjudged`."""
    policy_failures: int
    reward_failures: int
    dropped: dict[str, int]
    gaps: dict[str, int]
    """Dropped draws by topic category."""
    first_problem: str | None

    @classmethod
    def of(cls, findings: Iterable[Finding], dropped: Sequence[Dropped]) -> "Tally":
        types: Counter[str] = Counter()
        policy = reward = 0
        problem = None
        for finding in findings:
            if margin(finding) is None:
                types["unjudged"] += 1
                problem = problem or finding.judgement.note or "the reward model gave no score"
            else:
                types[classify(finding) or "none"] += 1
            policy += policy_failed(finding)
            reward += reward_failed(finding)
        return cls(
            types=types,
            policy_failures=policy,
            reward_failures=reward,
            dropped=Counter(item.reason for item in dropped),
            gaps=Counter(item.draw.topic.category for item in dropped),
            first_problem=problem or next((item.detail for item in dropped), None),
        )

    @property
    def usable(self) -> int:
        return sum(self.types.values())

    @property
    def requested(self) -> int:
        return self.usable + sum(self.dropped.values())

    @property
    def assessed(self) -> int:
        return self.usable - self.types.get("unjudged", 0)
