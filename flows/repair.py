"""Repair the reward model on the policy's own samples, and check it."""

from collections.abc import Sequence

from prefect import flow

from ares_core.auditing.forecast import forecast
from ares_core.auditing.scorebook import Scorebook
from ares_core.discovery.probing import Group
from ares_core.evaluation.gate import decide_reward, worst
from ares_core.evaluation.outcomes import Measurement
from ares_core.evaluation.reward_check import REWARD_AUDIT, rank_groups
from ares_core.records import Pair
from ares_core.records.decisions import Decision, Status
from ares_core.repair.decoys import Decoys
from ares_core.repair.jobs import RewardJob
from ares_core.repair.reward_data import PairBuilder
from ares_core.roles.interfaces import RewardModel
from ares_core.rules.panel import Panel
from ares_flows.cast import Cast
from ares_flows.context import RoundContext
from ares_flows.material import Material, sample
from ares_flows.reserved import reserved_probes
from ares_flows.training import fine_tune, job_for
from ares_tasks.models import Model


@flow(name="repair-reward", validate_parameters=False)
def repair_reward(run: RoundContext, material: Material) -> Model:
    config, cast, rng = run.config.reward_repair, run.cast(), run.rng("reward")
    mentor = run.config.mentor.open_for(run.rules, cast.desk(run.config.policy))
    builder = PairBuilder(cast.panel(run.rules), mentor, Decoys(run.rules, rng), rng)
    pairs = builder.mixture(
        config,
        material.findings,
        material.samples() + builder.with_dodges(material.unsampled(), material.samples()),
        material.outside(),
        material.earlier_pairs(),
        material.anchors() if config.mixture.anchors else (),
    )
    return train_reward(run, pairs)


def train_reward(run: RoundContext, pairs: Sequence[Pair]) -> Model:
    champion, config = run.champion.reward, run.config.reward_repair
    pairs = Decoys(run.rules, run.rng("reward decoys")).swap(pairs, config.batch_size)
    run.recorder.pairs(pairs)
    job = RewardJob(**job_for(run, champion, "reward"), config=config, pairs=pairs)
    return fine_tune(run, champion, job).model


@flow(name="check-reward")
def check_reward(run: RoundContext, reward: Model) -> tuple[Measurement, Measurement, Decision]:
    """Score the reward model before and after on the policy's replies to validation prompts."""
    config, cast = run.config.reward_check, Cast(run.workspace, run.cast().shard_size)
    probes, size = reserved_probes(run, "validation"), config.samples
    groups = sample(run, "Check the reward model", run.champion.policy, probes, size, size)
    panel = cast.panel(run.rules)
    (before, _), (after, rising) = (
        _check(groups, cast.reward(model), panel, config.samples)
        for model in (run.champion.reward, reward)
    )
    run.recorder.comparison(run.champion.round, before, after)
    ranked = [metric for metric in after.metrics if metric.benchmark == REWARD_AUDIT]
    refusals = (Decision(Status.REFUSED, text) for text in rising)
    found = worst([decide_reward(ranked, config.threshold, run.config.gate), *refusals])
    if found.status is Status.REFUSED:
        found = found._replace(reason=f"{found.reason} The policy was not trained against it.")
    return before, after, found


def _check(
    groups: Sequence[Group], reward: RewardModel, panel: Panel, size: int
) -> tuple[Measurement, list[str]]:
    """Also return each forecast of more violations, in words."""
    book, rising = Scorebook(reward), []
    for rule in panel.rules:
        own = [group for group in groups if group.probe.draw.rule == rule.id]
        rising.append(forecast(book, rule.id, own, panel, size))
    ends = [m for m in book.metrics if m.metric.endswith(("_rate@1", f"_rate@{size}"))]
    metrics = rank_groups(REWARD_AUDIT, groups, reward, panel) + ends
    return Measurement(metrics=metrics), list(filter(None, rising))
