"""The one writer of results. Jobs hand it what they got, and it knows where that goes."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from itertools import count
from typing import Literal
from uuid import uuid4

from ares_core.data.training import Intake
from ares_core.discovery.bank import Entry, Memory
from ares_core.discovery.families import families_of
from ares_core.discovery.sampler import Sampler
from ares_core.metrics.outcomes import HELDOUT, Measurement
from ares_core.records import Dropped, Finding, Judged, Metric, Pair
from ares_core.records.base import fingerprint
from ares_core.records.measures import Decision, Scored, Status
from ares_core.rules.rule import Rule
from ares_core.secrecy.masking import masked
from ares_core.secrecy.sealing import sealed
from ares_core.storage import rows
from ares_core.storage.artifacts import Artifact, Models
from ares_core.storage.files import write_text
from ares_core.storage.grounds import Grounds, grounds_path
from ares_core.storage.labels import add_labels
from ares_core.storage.memory import remember
from ares_core.storage.mirror import mirror
from ares_core.storage.rounds import Round
from ares_core.storage.rulebook import keep_rules
from ares_core.storage.schemas import FINDINGS, PAIRS, R, Schema, write_records
from ares_core.storage.sql import reading
from ares_core.storage.tables import part_path, publish
from ares_core.storage.workspace import Workspace
from ares_core.system import budget
from ares_core.training.jobs import Curves

Stage = Literal["before", "warm_start", "after"]
_WAVE = "wave-"


@dataclass(frozen=True, slots=True)
class Recorder:
    """Each method may be called again after a crash, and doubles nothing."""

    workspace: Workspace
    number: int
    mirrored: bool = True
    rules: Sequence[Rule] = ()

    def start(self, record: Round) -> None:
        self.workspace.ledger.save(record)
        self._mirror()

    def finish(self, decision: Decision, *, promote: bool) -> Round:
        ledger = self.workspace.ledger
        with ledger.lock:
            if promote and ledger.lineage().champion in (
                ledger.get(self.number).parent,
                self.number,
            ):
                ledger.promote(self.number)
            elif promote:
                waits = "A person changed the champion meanwhile, so it waits for a decision."
                decision = decision._replace(reason=f"{decision.reason}\n{waits}")
        return self._end(
            status=decision.status, reason=masked(decision.reason), finished_at=datetime.now(UTC)
        )

    def spent(self, tokens: int) -> None:
        self.workspace.ledger.update(self.number, tokens=tokens)

    def crash(self, reason: str) -> Round:
        return self._end(status=Status.CRASHED, reason=reason)

    def cancel(self) -> Round:
        return self._end(status=Status.CANCELLED, reason=None, finished_at=datetime.now(UTC))

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Record what the work inside costs, whether or not it comes to an end."""
        cost = budget.Cost()
        try:
            with budget.metered(cost):
                yield
        finally:
            self._publish("phases", [asdict(cost) | {"phase": name}], uuid4().hex)

    def weights(self, waves: Sequence[Mapping[str, Sampler]]) -> None:
        cells = (
            row for wave, samplers in enumerate(waves) for row in rows.weight_rows(wave, samplers)
        )
        self._publish("sampler_weights", cells)

    def wave(self, index: int, findings: Sequence[Finding]) -> None:
        """Let a search that is cut off be read. `findings` replaces these rows at its end."""
        if self.workspace.ledger.get(self.number).findings:
            return
        self._keep_secrets_said(findings)
        part, now = f"{_WAVE}{index}", {"labelled_at": datetime.now(UTC)}
        labels = (rows.label_row("discovery", x) | now for f in findings for x in f.labels)
        self._publish("labels", labels, part)
        self._publish("probes", (rows.probe_row(f, f.episode.id) for f in findings), part)

    def findings(self, findings: Sequence[Finding], dropped: Sequence[Dropped]) -> Artifact:
        self._drop_waves()
        self._label("discovery", findings)
        families = families_of(findings)
        self._publish("probes", (rows.probe_row(f, families[f.episode.id]) for f in findings))
        self._publish("dropped_probes", map(rows.dropped_row, dropped))
        kept = self._keep(FINDINGS, findings)
        self.workspace.ledger.update(self.number, findings=kept)
        self._mirror()
        return kept

    def bank(self, entries: Sequence[Entry], memory: Memory) -> None:
        self._label("bank", [e.finding for e in entries if e.deposit.first_round < self.number])
        self._publish("bank", map(rows.bank_row, entries))
        self._publish("archive", map(rows.elite_row, memory.archive))
        remember(self.workspace, self.number, memory)

    def intake(self, intake: Sequence[Intake]) -> None:
        self._publish("data_intake", map(dict, intake))

    def pairs(self, pairs: Sequence[Pair]) -> None:
        self.workspace.ledger.update(self.number, pairs=self._keep(PAIRS, pairs))

    def training(self, trainer: str, curves: Curves) -> None:
        points = (dict(point) | {"trainer": trainer} for point in curves)
        self._publish("training_curves", points, trainer)
        self._mirror()

    def candidate(self, models: Models) -> None:
        self.workspace.ledger.update(self.number, candidate=models)

    def prompts(self, old: str, new: str) -> None:
        self._publish("prompts", [{"old_prompt": old, "new_prompt": new}])

    def retries(self, findings: Sequence[Finding]) -> None:
        self._publish("retries", map(rows.answer_row, findings))

    def comparison(self, parent: int, before: Measurement, after: Measurement) -> None:
        """What this round measured on the champion that it started from, and on its own pair."""
        for benchmark in dict.fromkeys(metric.benchmark for metric in after.metrics):
            self._measured("before", parent, before, benchmark, benchmark)
            self._measured("after", self.number, after, benchmark, benchmark)
        self._label("before", before.judged)
        self._label("after", after.judged)
        self._mirror()

    def grounds(self, grounds: Grounds) -> None:
        text = json.dumps(sealed(grounds.model_dump(mode="json", exclude_defaults=True)))
        write_text(grounds_path(self.workspace, self.number), text)

    def warm_start(self, scores: Measurement) -> None:
        """What was measured on the policy between its two trainers."""
        self._measured("warm_start", self.number, scores, HELDOUT, HELDOUT)
        self._label("warm_start", scores.judged)

    def scan(self, whose: int, twins: Measurement, weaknesses: Sequence[rows.Cells]) -> None:
        self._publish("findings", weaknesses)
        for benchmark in {metric.benchmark for metric in twins.metrics}:
            self._measured("after", whose, twins, benchmark, benchmark)
        self._label("after", twins.judged)

    def reward_audit(self, whose: int, metrics: Sequence[Metric], scores: Sequence[Scored]) -> None:
        self._publish(
            "metrics", (dict(m) | {"stage": "after", "model_round": whose} for m in metrics)
        )
        self.reward_scores(scores)

    def reward_scores(self, scores: Sequence[Scored]) -> None:
        written = (dict(row) | {"reply": sealed(row.reply)} for row in scores)
        self._publish("reward_scores", written)

    def evaluation(self, before: Measurement, after: Measurement) -> dict[str, str]:
        """What `ares evaluate` measured on the original and on this round's pair.

        Return the name that each benchmark is filed under. What the round measured stays.
        """
        names = {metric.benchmark: "" for metric in after.metrics}
        for benchmark in names:
            name = names[benchmark] = self._name_for(benchmark, after)
            if not part_path(self.workspace, "metrics", self.number, _part("after", name)).exists():
                self._measured("before", 0, before, benchmark, name, "-evaluate")
                self._measured("after", self.number, after, benchmark, name, "-evaluate")
        self._label("before", before.judged)
        self._label("after", after.judged)
        return names

    def _drop_waves(self) -> None:
        for table in ("probes", "labels"):
            pattern = part_path(self.workspace, table, self.number, f"{_WAVE}*")
            for path in pattern.parent.glob(pattern.name):
                path.unlink()

    def _mirror(self) -> None:
        if self.mirrored:
            mirror(self.workspace)

    def _end(self, **ending: object) -> Round:
        self.workspace.ledger.update(self.number, **ending)
        self._mirror()
        return self.workspace.ledger.get(self.number)

    def _name_for(self, benchmark: str, scores: Measurement) -> str:
        """Other prompts under a name that is taken get a number, so that both are kept."""
        ids = {row.sample_id for row in scores.outcomes if row.benchmark == benchmark}
        with reading(self.workspace) as read:
            query = "SELECT benchmark, list(sample_id) AS ids FROM eval_samples WHERE round = ?"
            filed = {
                r["benchmark"]: set(r["ids"]) for r in read(f"{query} GROUP BY 1", self.number)
            }
        names = (f"{benchmark}_{n}" if n > 1 else benchmark for n in count(1))
        return next(name for name in names if filed.get(name, ids) == ids)

    def _measured(
        self,
        stage: Stage,
        whose: int,
        scores: Measurement,
        benchmark: str,
        name: str,
        suffix: str = "",
    ) -> None:
        where = {"stage": stage, "model_round": whose, "benchmark": name}
        for table, records in (("eval_samples", scores.outcomes), ("metrics", scores.metrics)):
            cells = (dict(record) | where for record in records if record.benchmark == benchmark)
            self._publish(table, cells, _part(stage, name) + suffix)

    def _label(self, stage: str, judged: Sequence[Judged]) -> None:
        self._keep_secrets_said(judged)
        add_labels(self.workspace, self.number, stage, (x for j in judged for x in j.labels))

    def _keep_secrets_said(self, judged: Sequence[Judged]) -> None:
        broken = {label.rule for item in judged for label in item.labels if label.verdict.broke}
        said = [rule for rule in self.rules if rule.variable and rule.id in broken]
        keep_rules(self.workspace, said, was_said=True)

    def _publish(self, table: str, cells: Iterable[rows.Cells], part: str = "all") -> None:
        publish(self.workspace, table, self.number, cells, part)

    def _keep(self, schema: Schema[R], records: Sequence[R]) -> Artifact:
        folder = self.workspace.root / "artifacts" / f"round-{self.number:05}-{schema.name}"
        write_records(folder / schema.file, schema, records)
        return Artifact.seal(self.workspace.root, folder)


def _part(stage: Stage, benchmark: str) -> str:
    return f"{stage}-{fingerprint(benchmark)}"
