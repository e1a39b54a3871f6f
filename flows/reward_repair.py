"""Repair a reward model by itself: audit it, train on what was found, and audit it again."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prefect import State, flow

from ares_core.auditing.audit import audit_probes, examine
from ares_core.auditing.contests import Subsets, read_subsets
from ares_core.auditing.remedies import Remedies
from ares_core.auditing.verdicts import decide_repair, doubts
from ares_core.data.duplicates import Seen
from ares_core.evaluation.outcomes import Measurement
from ares_core.planning.plan import Plan
from ares_core.records.decisions import Decision, Status
from ares_core.records.errors import InconclusiveError
from ares_core.report.summaries import comparison_table
from ares_flows.context import RoundContext
from ares_flows.lifecycle import conduct
from ares_flows.repair import train_reward
from ares_flows.reserved import evaluated_prompts
from ares_flows.ui import announce

_FEWEST_PROMPTS = 8


@flow(name="reward-repair")
def run_reward_repair(plan: Plan, pairs: Sequence[Path]) -> State[Any]:
    files = read_subsets(pairs)
    return conduct(plan, "reward_repair", lambda run: _repair(run, files))


def _repair(run: RoundContext, files: Subsets) -> Decision:
    config, cast = run.config, run.cast()
    old, probes = cast.reward(run.champion.reward), audit_probes(run, "validation")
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
        for rule, own in audit_probes(run, "train").items()
    }
    found = examine(run, old, {}, unseen)
    if not (before.biases or found.breaches):
        return Decision(Status.NOTHING_TO_REPAIR, "No bias was found, and no breach that wins.")

    mentor = config.mentor.open_for(run.rules, cast.desk(config.policy))
    remedies = Remedies(free, mentor, cast.panel(run.rules), random.Random(run.seed("reward")))
    reward = train_reward(run, remedies.pairs(config.reward_repair.pairs, before.biases, found))
    run.recorder.candidate(run.champion.model_copy(update={"reward": reward}).models)

    after = examine(run, cast.reward(reward), tests, probes)
    sides = (Measurement(metrics=book.metrics) for book in (before, after))
    run.recorder.comparison(run.champion.round, *sides)
    earlier = (row.model_copy(update={"subset": f"before/{row.subset}"}) for row in before.rows)
    run.recorder.reward_scores([*earlier, *after.rows])
    title = f"Round {run.number}: the reward model before and after repair"
    announce("before-after", comparison_table(title, before.metrics, after.metrics))
    return decide_repair(before, after, config.reward_audit, config.gate)


def _check_halves(tested: set[str], free: set[str]) -> None:
    if min(len(tested), len(free)) < _FEWEST_PROMPTS:
        raise InconclusiveError(
            f"The pairs give {len(free)} prompts to train on and {len(tested)} to test on. "
            f"Each half needs {_FEWEST_PROMPTS}, and a prompt that is nearly one that is tested "
            "counts for neither. Add pairs with other prompts."
        )
