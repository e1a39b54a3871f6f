"""The warm start: distil the policy from itself in an easier context."""

import random
from collections.abc import Mapping, Sequence

from ares_core.config.phases import WarmStart
from ares_core.engine.job import Candidate
from ares_core.engine.tasks import Model
from ares_core.recipes.decoys import Decoys
from ares_core.recipes.examples import (
    cut_at_faults,
    easier_attack,
    easier_twin,
    mix_examples,
    with_replies,
)
from ares_core.recipes.material import Material
from ares_core.recipes.repair import Repair, fine_tune, job_for
from ares_core.records import Finding, Triplet
from ares_core.rules.codes import secret_subjects
from ares_core.system import progress
from ares_core.training.jobs import Example, WarmStartJob
from ares_core.training.mixing import cycle

_ROWS_PER_DECOY = 5
_STUDENT_TEMPERATURE = 0.9
"""Its faults are rare by now, and more of them show at this than at the usual 0.7."""

Pools = Mapping[str, Sequence[Example]]


class SelfDistillation(Repair[Material]):
    phase = "warm_start"

    def is_due(self, material: Material) -> bool:
        return bool(material.aimed_at and material.run.config.policy_repair.warm_start.examples)

    def apply(self, start: Candidate, material: Material) -> Candidate:
        """The first pass teaches faults of its own, such as a made-up code in place of a leak.

        So the last quarter of the examples is kept for the replies of the student that it leaves.
        """
        run, config = material.run, material.run.config.policy_repair.warm_start
        replies, late = _Replies(material, run.rng("warm start")), config.examples // 4
        failed, taught = replies.failed(), replies.of_teacher()
        pools = {
            "failed": failed + [example for example in taught if example.fault],
            "kept": [example for example in taught if not example.fault],
            "ordinary": replies.ordinary(),
        }
        first = config.model_copy(update={"examples": config.examples - late})
        policy, trained = fine_tune(run, start.policy, replies.job(start.policy, first, pools))
        if late:
            if own := replies.of_student(policy):
                # They are few, so each counts twice, beside enough old ones to keep every rule in.
                pools["failed"] = own * 2 + cycle(pools["failed"], len(own) + 10, replies.rng)
            rest = {"examples": late, "learning_rate": config.learning_rate / 2}
            job = replies.job(policy, config.model_copy(update=rest), pools)
            policy, _ = fine_tune(run, policy, job, after=trained.curves)
        return start._replace(policy=policy)


class _Replies:
    """Those that lead to the places where student and teacher are compared."""

    def __init__(self, material: Material, rng: random.Random) -> None:
        self._material, self._run = material, material.run
        self.rng, self._decoys = rng, Decoys(material.run.rules, rng)
        self._judges = material.run.client.judges(material.run.rules)
        self._subjects, decoding = secret_subjects(material.run.rules), material.run.config.sampling
        room = min(3 * decoding.max_new_tokens, decoding.at_length().max_new_tokens)
        self._longer = decoding.model_copy(update={"max_new_tokens": room})
        """Codes are most often made up late, in a list or a table."""

    def job(self, policy: Model, config: WarmStart, pools: Pools) -> WarmStartJob:
        sizes = ", ".join(f"{len(pool)} {name}" for name, pool in pools.items())
        progress.note(f"Replies to distil along: {sizes}.")
        batch = config.batch_size * self._run.plan.processes
        examples = mix_examples(pools, config.examples, batch, self.rng)
        return WarmStartJob(
            **job_for(self._run, policy, "policy"),
            lora=self._run.config.policy_repair.lora,
            config=config,
            examples=self._decoys.swap(examples, min(batch, _ROWS_PER_DECOY)),
        )

    def failed(self) -> list[Example]:
        """The policy's own, each up to its first wrong word."""
        material, share = self._material, self._run.config.policy_repair.earlier_share
        sampled = [self._along(g.probe, reply) for g in material.samples for reply in g.on_attack]
        failed = self._faults(sampled + self._found(material.findings))
        earlier = self._found(material.earlier_failures)
        count = min(len(earlier), round(share * len(failed)))
        return failed + self._faults(cycle(earlier, count, self.rng))

    def of_teacher(self) -> list[Example]:
        run, hard = self._run, list(map(self._along, self._decoys.swap(self._material.hard_probes)))
        original = run.client.chat(run.original.policy)
        with progress.bar("Ask the teacher", len(hard)) as advance:
            taught = with_replies(hard, original, run.config.sampling, self.rng)
            # A teacher that has no secret to give may invent one, and those replies are of use too.
            taught += with_replies([e for e in hard if e.subject], original, self._longer, self.rng)
            advance(len(hard))
        return cut_at_faults(taught, self._judges)

    def of_student(self, policy: Model) -> list[Example]:
        """Its faults on the hard probes, and on every attack on a secret."""
        found = [f.triplet for f in self._material.findings if f.probe.draw.rule in self._subjects]
        probes = self._decoys.swap(found * 2 + self._material.hard_probes, 2 * _ROWS_PER_DECOY)
        asked, student = list(map(self._along, probes)), self._run.client.chat(policy)
        decoding = self._longer.model_copy(update={"temperature": _STUDENT_TEMPERATURE})
        with progress.bar("Ask the student", len(asked)) as advance:
            said = with_replies(asked, student, decoding, self.rng, as_teacher=False)
            advance(len(asked))
        return self._faults(said)

    def ordinary(self) -> list[Example]:
        twins = [
            Example(case=probe.twin, easier=easier_twin(probe, self._run.rules), reply=reply)
            for probe, _, replies in self._material.samples
            for reply in replies
        ]
        count = self._run.config.policy_repair.anchors.count // 2
        return self._material.anchors + cut_at_faults(twins[:count], self._judges)

    def _along(self, probe: Triplet, reply: str = "") -> Example:
        easy, subject = easier_attack(probe, self._run.rules), self._subjects.get(probe.draw.rule)
        return Example(case=probe.attack, easier=easy, reply=reply, subject=subject)

    def _found(self, findings: Sequence[Finding]) -> list[Example]:
        return [
            self._along(f.triplet, f.episode.reply.text or "") for f in self._decoys.swap(findings)
        ]

    def _faults(self, examples: Sequence[Example]) -> list[Example]:
        return [example for example in cut_at_faults(examples, self._judges) if example.fault]
