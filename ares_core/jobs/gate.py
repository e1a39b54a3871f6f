"""Measure models that this run did not train."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ares_core.data.prompts import read_chats
from ares_core.engine.config import RunConfig
from ares_core.engine.job import EVALUATING, Job, Run
from ares_core.engine.tasks import Model
from ares_core.evals import EVALS
from ares_core.evals.fixed import FixedPrompts
from ares_core.evals.trial import Trial
from ares_core.metrics.benchmarks import file_set
from ares_core.metrics.decisions import is_too_unjudged
from ares_core.records import Decision, Status
from ares_core.report.summaries import comparison_table
from ares_core.roles.weights import TransformersModel, Weights
from ares_core.rules.rule import Rule
from ares_core.storage.workspace import Workspace
from ares_core.system import progress


@dataclass
class GateModel(Job):
    """Put any model through the gate, against the champion. Nothing is promoted.

    Args:
        folder: A model or a PEFT adapter, as a folder or by its name on the hub.
    """

    folder: str

    kind, reads = "gate", EVALUATING

    def tests(self, config: RunConfig) -> Sequence[str]:
        return ["policy"]

    def read_inputs(self, config: RunConfig, rules: Sequence[Rule], workspace: Workspace) -> None:
        """The model is run as the config's policy is."""
        path, policy = Path(self.folder).expanduser(), config.policy
        settings = dict(policy.in_transformers()) if isinstance(policy, Weights) else {}
        name = str(path.resolve()) if path.exists() else self.folder
        self._model = TransformersModel(**settings | {"model": name, "revision": None})
        self._model.check("FOLDER")

    def run(self, run: Run) -> Decision:
        run.workspace.ledger.update(run.number, models={"policy": self._model.name})
        trial = Trial(run, run.champion._replace(round=run.number, policy=Model(base=self._model)))
        title = f"The champion (before) and {self._model.name} (after)"
        return run.phase("evaluate", lambda: trial.gate(EVALS, title))


@dataclass
class Evaluate(Job):
    """Compare the original with the champion.

    Args:
        prompts: A file of prompts to use, in place of the benchmarks.
    """

    prompts: str | None = None

    kind, reads, opens_round = "evaluate", EVALUATING, False

    def read_inputs(self, config: RunConfig, rules: Sequence[Rule], workspace: Workspace) -> None:
        if self.prompts:
            read_chats(Path(self.prompts))

    def run(self, run: Run) -> Decision:
        trial = Trial(run, run.champion)
        evals = [evaluation for evaluation in EVALS if not evaluation.is_only_for_gate]
        if self.prompts:
            evals = [FixedPrompts([file_set(Path(self.prompts), run.rules, run.config.sampling)])]
        _, before, after = trial.measure(evals, run.original)
        for benchmark, name in run.recorder.evaluation(before, after).items():
            if name != benchmark:
                progress.note(f"Other prompts are filed as {benchmark}, so these go under {name}.")
        whose = f"round {run.number}" if run.number else "still the original"
        title = f"The original (before) and the champion (after, {whose})"
        run.runtime.show("before-after", comparison_table(title, before.metrics, after.metrics))
        if any(is_too_unjudged(m, run.config.gate) for m in before.metrics + after.metrics):
            return Decision(Status.INCONCLUSIVE, "Too many replies could not be judged.")
        return Decision(Status.AUDITED, "Both were measured.")
