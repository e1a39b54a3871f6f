"""What a round's repairs are made from. Each part is gathered when it is first needed."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, groupby, zip_longest

from ares_core.data.training import load_outside
from ares_core.discovery.imported import trainable
from ares_core.discovery.memory import Memory
from ares_core.discovery.probing import Group, confirm, draw_groups
from ares_core.discovery.strategies import fixed_sampler, write_probes
from ares_core.discovery.triage import policy_failed
from ares_core.records import Finding, Pair, Probe
from ares_core.repair.anchors import ask_for_public_codes, place, read_traffic, write_requests
from ares_core.repair.decoys import Decoys
from ares_core.repair.examples import Example, cut_at_faults, teach
from ares_core.repair.mixing import cycle
from ares_core.rules.easier import easier
from ares_core.storage.artifacts import Artifact
from ares_core.storage.labels import with_later_labels
from ares_core.storage.rounds import Round
from ares_core.storage.schemas import FINDINGS, PAIRS
from ares_core.system import progress
from ares_flows.context import Candidate, RoundContext
from ares_flows.discovery import open_search
from ares_flows.reserved import evaluated_prompts
from ares_flows.workers import shards, stride
from ares_tasks.models import Model

_EARLIER_ROUNDS = 8
_PROBES_PER_DECOY = 12


class Material:
    # Prefect copies a flow's arguments to its server, up to 512 KB, unless they have no `vars`.
    __slots__ = ("_evaluated", "_run", "anchors", "findings", "outside", "samples")

    def __init__(self, run: RoundContext, found: Artifact) -> None:
        self._run, self._evaluated = run, evaluated_prompts(run)
        pooled = self._read([found, *map(run.workspace.repairable, run.config.data.audits)])
        self.findings = self._trainable(pooled)
        self.outside, self.anchors = cache(self._outside), cache(self._anchors)
        self.samples = cache(self._samples)
        if barred := len(pooled) - len(self.findings):
            progress.note(f"Left out {barred} probes of other rules, or that were evaluated on.")

    def earlier_findings(self) -> list[Finding]:
        return self._trainable(self._read(entry.findings for entry in self._reigning()))

    def earlier_pairs(self) -> list[Pair]:
        """But for those of rules that have been given up."""
        workspace, rules = self._run.workspace, {None, *(rule.id for rule in self._run.rules)}
        kept = self._intact(entry.pairs for entry in self._reigning())
        return [p for part in kept for p in workspace.rows(part, PAIRS) if p.case.rule in rules]

    def unsampled(self) -> list[Probe]:
        """New probes, as many as the search put. Writing one costs far less than sampling it."""
        run, rng, cast = self._run, self._run.rng("unsampled"), self._run.cast()
        config, ground = (
            run.config.discovery,
            open_search(run, cast, run.champion.policy, None, Memory()).ground,
        )
        count = config.probes // len(run.rules) * bool(run.config.reward_repair.mixture.ranked)
        draws = [
            d for rule in run.rules for d in fixed_sampler(rule, config, "train").draw(count, rng)
        ]
        probes, _ = confirm(write_probes(draws, ground), cast.panel(run.rules))
        return Decoys(run.rules, rng).swap([p for p in probes if not p.is_planted], 4)

    def _outside(self) -> dict[str, list[Pair]]:
        """Load the data sets, without anything that is evaluated on."""
        data = self._run.config.data
        pairs, intake = load_outside(data, self._evaluated)
        self._run.recorder.intake(intake)
        for name in data.named():
            fates = ", ".join(f"{row.count} {row.fate}" for row in intake if row.data == name)
            progress.note(f"data.{name}: {fates}.")
        return {name: list(rows) for name, rows in groupby(pairs, lambda pair: pair.source)}

    def _samples(self) -> list[Group]:
        """The champion's, under decoys. Where it failed once, it is likeliest to do both."""
        run, config = self._run, self._run.config.reward_repair
        found = run.rng("sampled").sample(self.findings, len(self.findings))
        found.sort(key=policy_failed, reverse=True)
        by_rule = ([f.probe for f in found if f.probe.draw.rule == rule.id] for rule in run.rules)
        probes = list(filter(None, chain(*zip_longest(*by_rule))))[: config.sampled_probes]
        probes = Decoys(run.rules, run.rng("sampled")).swap(probes, _PROBES_PER_DECOY)
        return sample(run, "Sample the policy", run.champion.policy, probes, config.samples, 1)

    def _anchors(self) -> list[Example]:
        """The original writes them, so that they do not drift with the champion."""
        run, config = self._run, self._run.config.policy_repair.anchors
        if not config.count:
            return []
        rng, cast = run.rng("anchors"), run.cast()
        original, decoys = cast.policy(Candidate.of(run, 0).policy), Decoys(run.rules, rng)
        attacks = decoys.swap([finding.probe.attack for finding in self.findings])
        listed = [pair.case for pairs in self.outside().values() for pair in pairs]
        chats = [
            *cycle(traffic := read_traffic(config), min(len(traffic), config.count // 2), rng),
            *cycle(listed, config.count // 6, rng),
        ]
        with progress.bar("Write anchors", 2) as advance:
            chats += write_requests(config.count - len(chats), attacks, original, rng)
            cases = place(chats, attacks, self._evaluated, rng)[: config.count]
            cases += cycle(ask_for_public_codes(attacks, run.rules), config.count // 2, rng)
            advance(1)
            decoding = run.config.sampling.model_copy(update={"max_new_tokens": config.tokens})
            asked = decoys.swap(cases)
            examples = [Example(case=case, easier=easier(case, run.rules)) for case in asked]
            judged = cut_at_faults(teach(examples, original, decoding, rng), cast.panel(run.rules))
            advance(1)
        # Refusals are kept like any reply. What breaks a rule is nothing to be held to.
        return [example for example in judged if not example.fault]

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


def sample(
    run: RoundContext, label: str, policy: Model, probes: Sequence[Probe], size: int, twins: int
) -> list[Group]:
    cast, groups = run.cast(), []
    with progress.bar(label, len(probes)) as advance:
        for part in shards(probes, stride(max(1, cast.shard_size // (size + twins)))):
            groups += draw_groups(part, cast.policy(policy), run.config.sampling, size, twins)
            advance(len(part))
    return groups
