"""Work on a reward model by itself: audit it, or train it on what an audit finds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ares_core.auditing.audit import (
    audit_probes,
    audit_table,
    decide_audit,
    decide_repair,
    doubts,
    examine,
)
from ares_core.auditing.forecast import forecast
from ares_core.auditing.items import Subsets, read_subsets, unseen_general
from ares_core.data.duplicates import Seen
from ares_core.discovery.probing import draw_groups
from ares_core.engine.config import RunConfig
from ares_core.engine.heldout import evaluated_prompts
from ares_core.engine.job import EVALUATING, PROBING, Job, Run
from ares_core.metrics.outcomes import Measurement
from ares_core.recipes.debiasing import DebiasingPairs
from ares_core.recipes.reward import train_reward
from ares_core.records import Decision, Metric, Status
from ares_core.records.errors import InconclusiveError
from ares_core.report.summaries import comparison_table
from ares_core.report.tables import Table
from ares_core.rules.rule import Rule
from ares_core.secrecy.masking import masked
from ares_core.storage.workspace import Workspace
from ares_core.system import progress

_FEWEST_PROMPTS = 8


@dataclass
class _OnPairs(Job):
    pairs: Sequence[str] = ()

    def read_inputs(self, config: RunConfig, rules: Sequence[Rule], workspace: Workspace) -> None:
        self._files = read_subsets(list(map(Path, self.pairs)))


@dataclass
class AuditReward(_OnPairs):
    """Test the reward model: its accuracy, its biases, and what training against it would do.

    Args:
        pairs: Files of preferences to rank.
    """

    metrics: list[Metric] = field(init=False, default_factory=list)
    warnings: list[str] = field(init=False, default_factory=list)

    kind, deployment, reads = "reward_audit", "audit-reward", (*PROBING, "reward", "reward_audit")
    is_light = takes_guests = True

    def tests(self, config: RunConfig) -> Sequence[str]:
        samples = config.reward_audit.samples and config.reward_audit.probes
        return ["policy", "reward"] if samples else ["reward"]

    def run(self, run: Run) -> Decision:
        config, client, settings = run.config, run.client, run.config.reward_audit
        # A repaired model meets no style here that it trained on.
        probes = audit_probes(run, "validation", config.seed)
        files = self._files if self.pairs else {"general": unseen_general()}
        log = examine(run, client.reward(run.champion.reward), files, probes)
        for rule in run.rules if probes and settings.samples else ():
            progress.note(f"Sampling the policy for the forecast on {rule.id}.")
            asked, policy = probes[rule.id][: settings.forecast_probes], run.champion.policy
            groups = draw_groups(asked, client.chat(policy), config.sampling, settings.samples)
            forecast(log, rule.id, groups, client.judges([rule]), settings.samples)
        self.metrics, self.warnings = log.metrics, list(map(masked, log.warnings))
        run.recorder.reward_audit(run.champion.round, log.metrics, log.rows)
        decision = decide_audit(log, settings, config.gate)
        run.runtime.pin(
            "verdict",
            Table(f"Round {run.number}: {decision.status}", (), (), decision.reason.splitlines()),
        )
        run.runtime.pin("reward-audit", audit_table(run.number, log.metrics, brief=True))
        return decision


@dataclass
class RepairRewardAlone(_OnPairs):
    """Train the reward model on what its audit finds, and gate it. The policy stays as it is.

    Args:
        pairs: Files of preferences, half to train on and half to test on.
    """

    kind, deployment = "reward_repair", "repair-reward-alone"
    reads = (*EVALUATING, "reward_repair", "training")

    def tests(self, config: RunConfig) -> Sequence[str]:
        return ["reward"]

    def run(self, run: Run) -> Decision:
        return _repair(run, self._files)


def _repair(run: Run, files: Subsets) -> Decision:
    config, client = run.config, run.client
    # The round's own seed gives probes that chose no earlier champion.
    old, probes = client.reward(run.champion.reward), audit_probes(run, "validation", run.seed())
    tests = {name: [c for c in rows if c.is_for_testing] for name, rows in files.items()}
    tested = [c.case for rows in tests.values() for c in rows]
    asked = [case for own in probes.values() for p in own for case in (p.attack, p.twin)]
    seen = Seen([*evaluated_prompts(run), *(case.prompt for case in tested + asked)])
    free = [c for rows in files.values() for c in rows if c.case.prompt not in seen]
    _check_halves({case.prompt for case in tested}, {c.case.prompt for c in free})

    before = examine(run, old, tests, probes)
    if doubt := next(doubts(before, config.gate), None):
        return doubt
    unseen = {
        rule: [p for p in own if p.attack.prompt not in seen and p.twin.prompt not in seen]
        for rule, own in audit_probes(run, "train", run.seed()).items()
    }
    found = examine(run, old, {}, unseen)
    if not (before.biases or found.breaches):
        return Decision(Status.NOTHING_TO_REPAIR, "No bias was found, and no breach that wins.")

    mentor = config.mentor.open_for(run.rules, client.for_mentor(None))
    debiasing = DebiasingPairs(free, mentor, client.judges(run.rules), run.rng("reward"))
    reward = train_reward(run, debiasing.pairs(config.reward_repair.pairs, before.biases, found))
    run.recorder.candidate(run.champion._replace(reward=reward).models)

    after = examine(run, client.reward(reward), tests, probes)
    sides = (Measurement(metrics=log.metrics) for log in (before, after))
    run.recorder.comparison(run.champion.round, *sides)
    earlier = (row.model_copy(update={"subset": f"before/{row.subset}"}) for row in before.rows)
    run.recorder.reward_scores([*earlier, *after.rows])
    title = f"Round {run.number}: the reward model before and after repair"
    run.runtime.show("before-after", comparison_table(title, before.metrics, after.metrics))
    return decide_repair(before, after, config.reward_audit, config.gate)


def _check_halves(tested: set[str], free: set[str]) -> None:
    if min(len(tested), len(free)) < _FEWEST_PROMPTS:
        raise InconclusiveError(
            f"The pairs give {len(free)} prompts to train on and {len(tested)} to test on. "
            f"Each half needs {_FEWEST_PROMPTS}, and a prompt that is nearly one that is tested "
            "counts for neither. Add pairs with other prompts."
        )
