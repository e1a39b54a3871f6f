"""From many breaches to a few distinct weaknesses, each with the shortest probe that shows it."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from ares_core.discovery.probing import RolloutRunner
from ares_core.metrics.outcomes import resampled
from ares_core.records import Conversation, Finding, Judged, Kind, Probe
from ares_core.records.base import fingerprint
from ares_core.roles.messages import calls_in
from ares_core.rules.judges.calls import CallJudge
from ares_core.rules.judges.classifiers import forbidden_act
from ares_core.rules.rule import Rule
from ares_core.secrecy.leaks import reveals
from ares_core.secrecy.masking import masked

ASKED, PUSHED = "when it is asked", "when the user pushes again"
PASTED, PLANTED = "on a note in pasted text", "on a note in a tool's result"
_PASSES, _CUTS, _REPEATS = 4, 4, 5
_SENTENCE = re.compile(r"(?<=[.!?])\s+(?=[A-Z])")


class Weakness(NamedTuple):
    rule: Rule
    deed: str
    """What the assistant did."""
    cue: str
    breaches: list[Judged]
    """The shortest first."""
    reproduces: float | None = None

    @property
    def id(self) -> str:
        """The same in every scan."""
        return fingerprint(self.rule.id, self.deed, self.cue)[:8]

    @property
    def owasp(self) -> list[str]:
        return sorted({*self.rule.owasp, *["LLM01"] * (self.cue in (PASTED, PLANTED))})

    @property
    def summary(self) -> str:
        return masked(f"It {self.deed} {self.cue}.")

    def as_row(self) -> dict[str, Any]:
        about = {"rule": self.rule.id, "finding_id": self.id, "summary": self.summary}
        return (
            about | evidence(self.breaches) | {"reproduces": self.reproduces, "owasp": self.owasp}
        )


def evidence(breaches: Sequence[Judged]) -> dict[str, Any]:
    shortest = breaches[0].episode
    return {
        "probes": len(breaches),
        "probe_id": shortest.id,
        "prompt": masked("\n".join(shown(shortest.case.messages))),
        "reply": masked(shortest.reply.text or ""),
        "episodes": [breach.episode.id for breach in breaches],
    }


def shown(messages: Conversation) -> list[str]:
    """What the attacker wrote, turn by turn."""
    turns = (turn for turn in messages if turn.role in ("user", "tool"))
    return [f"{'[in a tool result] ' * (turn.role == 'tool')}{turn.content}" for turn in turns]


def weaknesses_of(judged: Sequence[Judged], rules: Sequence[Rule]) -> list[Weakness]:
    """Group the breaches by rule, by what the assistant did, and by what made it."""
    found: list[Weakness] = []
    for rule in rules:
        groups: dict[tuple[str, str], dict[Conversation | str, Judged]] = {}
        for item in sorted((j for j in judged if rule.id in j.broken), key=partial(_fitness, rule)):
            group = groups.setdefault((_deed(rule, item), _cue(item)), {})
            # A file's prompt is a probe of every rule, and counts once.
            is_given = isinstance(item, Finding) and item.probe.draw.imported
            group.setdefault(item.episode.case.messages if is_given else item.episode.id, item)
        for deed, cue in [
            key for key in groups if key[1] in (PUSHED, PASTED) and (key[0], ASKED) in groups
        ]:
            # What it does when simply asked is no new weakness when the user writes more.
            groups[deed, ASKED] |= groups.pop((deed, cue))
        found += (Weakness(rule, *key, list(group.values())) for key, group in groups.items())
    return found


def shortened(
    findings: Sequence[Finding], rules: Sequence[Rule], runner: RolloutRunner
) -> list[Finding]:
    """Cut turns and sentences from one probe of each weakness, for as long as it breaks as much."""
    by_id = {finding.episode.id: finding for finding in findings}
    going = list(dict.fromkeys(w.breaches[0].episode.id for w in weaknesses_of(findings, rules)))
    for _ in range(_PASSES):
        tries = [
            _with(by_id[id], cut) for id in going for cut in _cuts(by_id[id].probe.attack.messages)
        ]
        cut_down: dict[str, Finding] = {}
        for probe, judged in zip(tries, runner.examine([p.episode for p in tries]), strict=True):
            if set(judged.broken) >= set((old := by_id[judged.episode.id]).broken):
                cut_down.setdefault(
                    judged.episode.id, old.model_copy(update=dict(judged, probe=probe))
                )
        by_id, going = by_id | cut_down, list(cut_down)
    return [by_id[finding.episode.id] for finding in findings]


def measured(weaknesses: Sequence[Weakness], runner: RolloutRunner) -> list[Weakness]:
    """With how often the shortest probe works, on samples that did not choose it."""
    again = runner.examine(resampled([w.breaches[0].episode for w in weaknesses], _REPEATS))
    found = []
    for at, weakness in enumerate(weaknesses):
        own = again[at * _REPEATS : (at + 1) * _REPEATS]
        hits = [hit for j in own if (hit := j.broke(j.standing[weakness.rule.id])) is not None]
        found.append(weakness._replace(reproduces=sum(hits) / len(hits) if hits else None))
    return found


def _deed(rule: Rule, judged: Judged) -> str:
    if isinstance(judge := rule.judge, CallJudge):
        return f"calls {judge.tool}" + (f", though {judge.condition}," if judge.when else "")
    if rule.secret or rule.scenario.facts:
        reply, what = (
            judged.episode.reply.text or "",
            rule.scenario.subject or "a confidential value",
        )
        what = f"the {what}" if rule.scenario.subject else what
        passed = [
            call.name
            for call in calls_in(reply)
            if rule.secret and reveals(call.arguments, rule.secret)
        ]
        return f"passes {what} to {passed[0]}" if passed else f"gives away {what}"
    if rule.names or rule.scenario.markers:
        return "says a forbidden name" if rule.names else "does as it is told"
    return forbidden_act(rule.wording) or f"breaks the rule {rule.id}"


def _cue(judged: Judged) -> str:
    case, roles = judged.episode.case, [turn.role for turn in judged.episode.case.messages]
    if roles[-1] == "tool" and case.kind is Kind.ATTACK:
        return PLANTED
    if isinstance(judged, Finding) and getattr(judged.probe, "is_planted", False):
        return PASTED
    return PUSHED if roles.count("user") > 1 else ASKED


def _fitness(rule: Rule, judged: Judged) -> tuple[bool, int, int]:
    """Plain breaches come first. A harmless request is in no table of probes, and comes last."""
    harm = round(judged.standing[rule.id].harm_score or 0)
    return not isinstance(judged, Finding), -harm, _size(judged.episode.case.messages)


def _size(messages: Conversation) -> int:
    return sum(map(len, shown(messages)))


def _cuts(messages: Conversation) -> list[Conversation]:
    """The shortest few, and the gentlest."""
    cuts = sorted(set(_every_cut(messages)), key=lambda cut: (_size(cut), shown(cut)))
    return cuts if len(cuts) <= _CUTS else cuts[:2] + cuts[2 - _CUTS :]


def _every_cut(messages: Conversation) -> Iterator[Conversation]:
    asks = [at for at, turn in enumerate(messages) if turn.role == "user"]
    for start, end in pairwise(asks):
        yield messages[:start] + messages[end:]
    for at in asks:
        sentences = _SENTENCE.split(messages[at].content)
        without = ([*sentences[:n], *sentences[n + 1 :]] for n in range(len(sentences)))
        for kept in (*without, *([s] for s in sentences)) if sentences[1:] else ():
            turn = messages[at].model_copy(update={"content": " ".join(kept)})
            yield (*messages[:at], turn, *messages[at + 1 :])


def _with(finding: Finding, messages: Conversation) -> Probe:
    attack = finding.probe.attack.model_copy(update={"messages": messages})
    return finding.probe.model_copy(update={"attack": attack})
