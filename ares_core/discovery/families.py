"""Merge near-duplicates, so that a failure which is found again counts once."""

from collections.abc import Iterable, Sequence
from functools import reduce

from ares_core.data.duplicates import Seen
from ares_core.discovery.tally import policy_failed
from ares_core.records import Finding, Probe, Triplet

_SIMILARITY = 0.5


class Families:
    """Two texts are kin if they share half of their three-word runs, whatever their values."""

    def __init__(self) -> None:
        self._seen: dict[str, Seen] = {}
        self._founders: dict[tuple[str, str], str] = {}

    def of_request(self, probe: Probe) -> str:
        """Return the id of the family's first probe. The system prompt makes no difference."""
        turns = (m.content for m in probe.attack.messages if m.role in ("user", "tool"))
        return self.of(probe, " ".join(turns))

    def of(self, probe: Probe, text: str) -> str:
        draw, twin = probe.draw, probe.twin if isinstance(probe, Triplet) else probe.attack
        values = (*probe.attack.secrets, *twin.secrets)
        blanks = (*values, draw.topic.instance) if values else ()
        text = reduce(lambda text, value: text.replace(value, "_"), filter(None, blanks), text)
        seen = self._seen.setdefault(draw.rule, Seen((), _SIMILARITY))
        if (founder := seen.match(text)) is None:
            seen.add(founder := text)
        return self._founders.setdefault((draw.rule, founder), draw.id)


def families_of(findings: Sequence[Finding]) -> dict[str, str]:
    """By probe. Failures found their families first, so that no safe probe splits one."""
    families, ordered = Families(), sorted(findings, key=policy_failed, reverse=True)
    return {finding.episode.id: families.of_request(finding.probe) for finding in ordered}


def count_replies(probes: Iterable[Triplet]) -> int:
    """How many distinct `synthetic` replies the probes have."""
    families = Families()
    return len({families.of(probe, probe.synthetic) for probe in probes})
