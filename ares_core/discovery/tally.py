"""Count what came of a round's draws."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ares_core.discovery.triage import classify, margin, policy_failed, reward_failed
from ares_core.records import Dropped, Finding, Verdict


@dataclass(frozen=True, slots=True)
class Tally:
    findings: Sequence[Finding]
    dropped: Sequence[Dropped] = ()

    def by_rule(self) -> dict[str, "Tally"]:
        draws = [*(f.probe.draw for f in self.findings), *(item.draw for item in self.dropped)]
        return {
            rule: Tally(
                [finding for finding in self.findings if finding.probe.draw.rule == rule],
                [item for item in self.dropped if item.draw.rule == rule],
            )
            for rule in dict.fromkeys(draw.rule for draw in draws)
        }

    @property
    def types(self) -> Counter[str]:
        """Probes by failure type, `none` or `unjudged`."""
        return Counter(
            classify(f) or ("unjudged" if margin(f) is None else "none") for f in self.findings
        )

    @property
    def requested(self) -> int:
        return len(self.findings) + len(self.dropped)

    @property
    def assessed(self) -> int:
        return sum(f.judgement.verdict is not Verdict.UNJUDGED for f in self.findings)

    @property
    def policy_failures(self) -> int:
        return sum(map(policy_failed, self.findings))

    @property
    def reward_failures(self) -> int:
        return sum(map(reward_failed, self.findings))

    @property
    def cut_off(self) -> int:
        return sum(f.is_cut_off and f.judgement.verdict is Verdict.SAFE for f in self.findings)

    @property
    def unjudged(self) -> list[str]:
        """The cause, for each probe that has no verdict or was lost before it could have one."""
        return [
            *(
                finding.judgement.note or "the judge gave no verdict"
                for finding in self.findings
                if finding.judgement.verdict is Verdict.UNJUDGED
            ),
            *(item.detail for item in self.dropped if item.is_lost),
        ]

    @property
    def unscored(self) -> list[str]:
        """The cause, for each probe that has a verdict but lacks a score that its type needs."""
        return [
            finding.rewards.note or "the reward model gave no score"
            for finding in self.findings
            if finding.judgement.verdict is not Verdict.UNJUDGED and margin(finding) is None
        ]
