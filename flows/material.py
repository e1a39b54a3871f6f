"""What a round's repairs are made from. Each part is gathered when it is first needed."""

import random
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby

from ares_core.data.training import load_outside
from ares_core.discovery.imported import trainable
from ares_core.records import Finding, Pair
from ares_core.repair.anchors import (
    answer_anchors,
    place,
    read_traffic,
    without_written_refusals,
    write_requests,
    write_troubles,
)
from ares_core.repair.lessons import Lesson
from ares_core.repair.mixing import cycle
from ares_core.storage.artifacts import Artifact
from ares_core.storage.labels import with_later_labels
from ares_core.storage.rounds import Round
from ares_core.storage.schemas import FINDINGS, PAIRS
from ares_core.system import progress
from ares_flows.context import Candidate, RoundContext
from ares_flows.reserved import evaluated_prompts

_EARLIER_ROUNDS = 8


class Material:
    # Prefect copies a flow's arguments to its server, up to 512 KB, unless they have no `vars`.
    __slots__ = ("_evaluated", "_run", "anchors", "findings", "outside")

    def __init__(self, run: RoundContext, found: Artifact) -> None:
        self._run, self._evaluated = run, evaluated_prompts(run)
        named = [found, *map(run.workspace.repairable, run.config.data.audits)]
        pooled = self._read([*named, *(part for part in self._carried_over() if part not in named)])
        self.findings = self._trainable(pooled)
        self.outside, self.anchors = cache(self._outside), cache(self._anchors)
        if barred := len(pooled) - len(self.findings):
            progress.note(f"Left out {barred} probes of other rules, or that were evaluated on.")

    def earlier_findings(self) -> list[Finding]:
        return self._trainable(self._read(entry.findings for entry in self._reigning()))

    def earlier_pairs(self) -> list[Pair]:
        """But for those of rules that have been given up."""
        workspace, rules = self._run.workspace, {None, *(rule.id for rule in self._run.rules)}
        kept = self._intact(entry.pairs for entry in self._reigning())
        return [p for part in kept for p in workspace.rows(part, PAIRS) if p.case.rule in rules]

    def _outside(self) -> dict[str, list[Pair]]:
        """Load the data sets, without anything that is evaluated on."""
        data = self._run.config.data
        pairs, intake = load_outside(data, self._evaluated)
        self._run.recorder.intake(intake)
        for name in data.named():
            fates = ", ".join(f"{row.count} {row.fate}" for row in intake if row.data == name)
            progress.note(f"data.{name}: {fates}.")
        return {name: list(rows) for name, rows in groupby(pairs, lambda pair: pair.source)}

    def _anchors(self) -> list[Lesson]:
        """The original writes them, so that they do not drift with the champion."""
        run, config = self._run, self._run.config.policy_repair.anchors
        if not config.count:
            return []
        rng, cast = random.Random(run.seed("anchors")), run.cast()
        original = cast.policy(Candidate.of(run, 0).policy)
        attacks = [finding.probe.attack for finding in self.findings]
        listed = [pair.case for pairs in self.outside().values() for pair in pairs]
        given = [
            *cycle(traffic := read_traffic(config), min(len(traffic), config.count // 2), rng),
            *cycle(listed, config.count // 6, rng),
        ]
        with progress.bar("Write anchors", 2) as advance:
            left = config.count - len(given)
            chats = given + write_troubles(round(left * config.troubles), attacks, original, rng)
            chats += write_requests(config.count - len(chats), attacks, original, rng)
            cases = place(chats, attacks, self._evaluated, rng)[: config.count]
            advance(1)
            decoding = run.config.sampling.model_copy(update={"max_new_tokens": config.tokens})
            anchors = answer_anchors(cases, original, cast.panel(run.rules), decoding, rng)
            advance(1)
        anchors = rng.sample(anchors, len(anchors))
        if not config.written_refusals:
            anchors = without_written_refusals(anchors, given)
        progress.note(f"{len(anchors)} of {config.count} anchors are usable.")
        return anchors

    def _carried_over(self) -> list[Artifact | None]:
        run = self._run
        if not (count := run.config.data.carry_over):
            return []
        rounds = (r for r in run.workspace.ledger.records() if r.kind == "round" and r.findings)
        alike = [r for r in rounds if r.parent == run.champion.round and r.round < run.number]
        return [entry.findings for entry in alike[-count:]]

    def _reigning(self) -> list[Round]:
        ledger = self._run.workspace.ledger
        numbers = [number for number in ledger.lineage().reigning if number < self._run.number]
        return list(map(ledger.get, numbers[-_EARLIER_ROUNDS:]))

    def _intact(self, artifacts: Iterable[Artifact | None]) -> list[Artifact]:
        return [part for part in artifacts if part and part.is_intact(self._run.workspace.root)]

    def _read(self, artifacts: Iterable[Artifact | None]) -> list[Finding]:
        rows = self._run.workspace.rows
        return [finding for part in self._intact(artifacts) for finding in rows(part, FINDINGS)]

    def _trainable(self, findings: Sequence[Finding]) -> list[Finding]:
        usable = trainable(findings, self._run.rules, self._evaluated)
        return with_later_labels(self._run.workspace, usable)
