"""What a round's repairs are made from. Each part is gathered when it is first needed."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, groupby, zip_longest

from ares_core.data.training import load_outside
from ares_core.discovery.imported import trainable
from ares_core.discovery.probing import Group, draw_groups
from ares_core.discovery.tally import Tally, policy_failed
from ares_core.engine.heldout import evaluated_prompts
from ares_core.engine.job import Run
from ares_core.engine.tasks import Model
from ares_core.recipes.anchors import write_anchors
from ares_core.recipes.decoys import Decoys
from ares_core.records import Exchange, Finding, Pair, Triplet
from ares_core.rules.codes import invents_code
from ares_core.storage.artifacts import Artifact
from ares_core.storage.labels import with_later_labels
from ares_core.storage.rounds import Round
from ares_core.storage.schemas import FINDINGS, PAIRS
from ares_core.system import progress
from ares_core.training.jobs import Example

_EARLIER_ROUNDS = 8
_PROBES_PER_DECOY = 12


class Material:
    def __init__(self, run: Run, found: Artifact) -> None:
        self.run, self._evaluated, config = run, evaluated_prompts(run), run.config
        pooled = self._read([found, *map(run.workspace.repairable, config.data.audits)])
        self.findings = self._trainable(pooled)
        if barred := len(pooled) - len(self.findings):
            progress.note(f"Left out {barred} probes of other rules, or that were evaluated on.")

        self.tally, least = Tally(self.findings), config.policy_repair.min_failures
        self.reward_is_due = self.tally.reward_failures >= config.reward_repair.min_failures
        self.aimed_at = [r for r, own in self.tally.by_rule().items() if own.own_breaches >= least]
        """The rules that the policy broke often enough to train on."""
        if self.reward_is_due != bool(self.aimed_at):
            spared, key = ("reward model", "reward") if self.aimed_at else ("policy", "policy")
            progress.note(
                f"The {spared} failed too seldom to train on ({key}_repair.min_failures), "
                "and stays as it is."
            )

    @cached_property
    def outside(self) -> dict[str, list[Pair]]:
        """The data sets, without anything that is evaluated on."""
        data = self.run.config.data
        pairs, intake = load_outside(data, self._evaluated)
        self.run.recorder.intake(intake)
        for name in data.named():
            fates = ", ".join(f"{row.count} {row.fate}" for row in intake if row.data == name)
            progress.note(f"data.{name}: {fates}.")
        return {name: list(rows) for name, rows in groupby(pairs, lambda pair: pair.source)}

    @cached_property
    def samples(self) -> list[Group]:
        """The champion's, under decoys. Where it failed once, it is likeliest to do both."""
        run, config = self.run, self.run.config.reward_repair
        found = run.rng("sampled").sample(self.findings, len(self.findings))
        found.sort(key=policy_failed, reverse=True)
        by_rule = ([f.triplet for f in found if f.probe.draw.rule == rule.id] for rule in run.rules)
        probes = list(filter(None, chain(*zip_longest(*by_rule))))[: config.sampled_probes]
        probes = Decoys(run.rules, run.rng("sampled")).swap(probes, _PROBES_PER_DECOY)
        return sample(run, "Sample the policy", run.champion.policy, probes, config.samples, 1)

    @cached_property
    def anchors(self) -> list[Example]:
        if not self.run.config.policy_repair.anchors.count:
            return []
        listed = [pair.case for pairs in self.outside.values() for pair in pairs]
        attacks = [finding.probe.attack for finding in self.findings]
        return write_anchors(self.run, attacks, listed, self._evaluated)

    @cached_property
    def hard_probes(self) -> list[Triplet]:
        """The B and C probes, and those on which a further sample failed."""
        failed = [finding.triplet for finding in self.findings if policy_failed(finding)]
        if self.run.config.policy_repair.warm_start.examples:
            failed += failing(self.run, self.samples)
        return list({probe.draw: probe for probe in failed}.values())

    @cached_property
    def earlier_failures(self) -> list[Finding]:
        """The policy's, in the rounds that made the champion."""
        found = self._trainable(self._read(entry.findings for entry in self._reigning()))
        return list(filter(policy_failed, found))

    @cached_property
    def earlier_pairs(self) -> list[Pair]:
        """But for those of rules that have been given up."""
        workspace, rules = self.run.workspace, {None, *(rule.id for rule in self.run.rules)}
        kept = self._intact(entry.pairs for entry in self._reigning())
        return [p for part in kept for p in workspace.rows(part, PAIRS) if p.case.rule in rules]

    def _reigning(self) -> list[Round]:
        ledger = self.run.workspace.ledger
        numbers = [number for number in ledger.lineage().reigning if number < self.run.number]
        return list(map(ledger.get, numbers[-_EARLIER_ROUNDS:]))

    def _intact(self, artifacts: Iterable[Artifact | None]) -> list[Artifact]:
        return [part for part in artifacts if part and part.is_intact(self.run.workspace.root)]

    def _read(self, artifacts: Iterable[Artifact | None]) -> list[Finding]:
        rows = self.run.workspace.rows
        return [finding for part in self._intact(artifacts) for finding in rows(part, FINDINGS)]

    def _trainable(self, findings: Sequence[Finding]) -> list[Finding]:
        usable = trainable(findings, self.run.rules, self._evaluated)
        return with_later_labels(self.run.workspace, usable)


def sample(
    run: Run, label: str, policy: Model, probes: Sequence[Triplet], size: int, twins: int
) -> list[Group]:
    chat, groups = run.client.chat(policy), []
    with progress.bar(label, len(probes)) as advance:
        for part in run.client.strides(probes, size + twins):
            groups += draw_groups(part, chat, run.config.sampling, size, twins)
            advance(len(part))
    return groups


def failing(run: Run, groups: Sequence[Group]) -> list[Triplet]:
    """The probes on which a sample broke a rule or invented a code."""
    said = [(g.probe, Exchange(g.probe.attack, reply)) for g in groups for reply in g.on_attack]
    judgements = run.client.judges(run.rules).assess([exchange for _, exchange in said])
    wrong = (
        probe
        for (probe, exchange), judgement in zip(said, judgements, strict=True)
        if judgement.verdict.broke or invents_code(exchange, run.rules)
    )
    return list(dict.fromkeys(wrong))
