"""Put any policy through the gate, against the champion."""

from typing import Any

from prefect import State, flow

from ares_core.planning.plan import Plan
from ares_core.records.decisions import Decision
from ares_core.report.summaries import comparison_table
from ares_core.roles.backends import AnyBackend
from ares_flows.context import Candidate, RoundContext
from ares_flows.evaluation import evaluate_candidate, judge_candidate
from ares_flows.lifecycle import conduct
from ares_flows.ui import announce
from ares_tasks.models import Model


@flow(name="gate")
def run_gate(plan: Plan, contender: AnyBackend) -> State[Any]:
    def phases(run: RoundContext) -> Decision:
        pair = Candidate(round=run.number, policy=Model(base=contender), reward=run.champion.reward)
        original, before, after = evaluate_candidate(run, pair, with_reward=False)
        title = f"The champion (before) and {contender.name} (after)"
        announce("before-after", comparison_table(title, before.metrics, after.metrics))
        return judge_candidate(run, original, before, after, aimed_at=())

    return conduct(plan.model_copy(update={"models": {"policy": contender.name}}), "gate", phases)
