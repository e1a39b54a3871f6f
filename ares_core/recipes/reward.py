"""Repair the reward model on the policy's own samples, and check it."""

from collections.abc import Sequence

from ares_core.auditing.forecast import forecast
from ares_core.auditing.scores import ScoreLog
from ares_core.discovery.bank import Memory
from ares_core.discovery.probing import Group, confirm
from ares_core.discovery.strategies import fixed_sampler, write_probes
from ares_core.engine.heldout import open_search, reserved_probes
from ares_core.engine.job import Candidate, Run
from ares_core.engine.tasks import Model
from ares_core.metrics.decisions import decide_reward, worst
from ares_core.metrics.outcomes import Measurement
from ares_core.metrics.reward_check import REWARD_AUDIT, rank_groups
from ares_core.recipes.decoys import Decoys
from ares_core.recipes.material import Material, sample
from ares_core.recipes.pairs import mix_pairs
from ares_core.recipes.ranking import PairMaterial
from ares_core.recipes.repair import Repair, fine_tune, job_for
from ares_core.records import Decision, Pair, Status, Triplet
from ares_core.report.summaries import comparison_table
from ares_core.roles.interfaces import RewardModel
from ares_core.rules.judging import Judges
from ares_core.system import progress
from ares_core.training.jobs import RewardJob

_PROBES_PER_DECOY = 4
_NEW_PER_PROBE = 3
"""With fewer, some topic is missing, and the model takes its attacks for harmless requests."""


class RepairReward(Repair[Material]):
    phase = "repair_reward"

    def is_due(self, material: Material) -> bool:
        return material.reward_is_due

    def apply(self, start: Candidate, material: Material) -> Candidate:
        run, config, rng = material.run, material.run.config, material.run.rng("reward")
        shares = config.reward_repair.mixture
        parts = PairMaterial(
            config.reward_repair,
            run.client.judges(run.rules),
            config.mentor.open_for(run.rules, run.client.for_mentor(config.policy)),
            rng,
            findings=material.findings,
            sampled=material.samples,
            unsampled=_new_probes(run) if shares.ranked else (),
            anchors=material.anchors if shares.anchors else (),
            outside=material.outside,
            earlier=material.earlier_pairs,
        )
        return start._replace(reward=train_reward(run, mix_pairs(parts)))


class CheckReward(Repair[Material]):
    """Score the reward model before and after on the policy's replies to validation prompts."""

    phase = "check_reward"

    def apply(self, start: Candidate, material: Material) -> Candidate | Decision:
        run, config = material.run, material.run.config.reward_check
        probes, size, client = (
            reserved_probes(run, "validation"),
            config.samples,
            run.fresh_client(),
        )
        groups = sample(run, "Check the reward model", run.champion.policy, probes, size, size)
        judges = client.judges(run.rules)
        (before, _), (after, rising) = (
            _check(groups, client.reward(pair.reward), judges, size)
            for pair in (run.champion, start)
        )
        run.recorder.comparison(run.champion.round, before, after)
        title = f"Round {run.number}: the reward model's check, before and after repair"
        run.runtime.show("reward-check", comparison_table(title, before.metrics, after.metrics))
        accuracies = [metric for metric in after.metrics if metric.benchmark == REWARD_AUDIT]
        ranked = Measurement(after.outcomes, accuracies)
        refusals = (Decision(Status.REFUSED, text) for text in rising)
        found = worst([decide_reward(ranked, config.threshold, run.config.gate), *refusals])
        if found.status is Status.PASSED or not config.enforce:
            return start
        if start.reward == run.champion.reward:
            # A repaired policy writes replies that it has never ranked. Left as it is, it would
            # fail in the same way every night.
            progress.note("The reward model failed its check, and so is repaired after all.")
            return self.apply(RepairReward().apply(start, material), material)
        return found._replace(reason=f"{found.reason}\nThe policy was not trained against it.")


def train_reward(run: Run, pairs: Sequence[Pair]) -> Model:
    champion, config = run.champion.reward, run.config.reward_repair
    pairs = Decoys(run.rules, run.rng("reward decoys")).swap(pairs, config.batch_size)
    run.recorder.pairs(pairs)
    job = RewardJob(**job_for(run, champion, "reward"), config=config, pairs=pairs)
    return fine_tune(run, champion, job)[0]


def _new_probes(run: Run) -> list[Triplet]:
    """Writing one costs far less than sampling the policy on it."""
    config, rng = run.config.discovery, run.rng("unsampled")
    samplers = [fixed_sampler(rule, config, "train") for rule in run.rules]
    count = _NEW_PER_PROBE * config.probes // len(samplers)
    draws = [draw for own in samplers for draw in own.varied(count, rng)]
    search = open_search(run, run.client, run.champion.policy, None, Memory())
    probes, _ = confirm(write_probes(draws, search.state), search.runner.judges)
    return Decoys(run.rules, rng).swap([p for p in probes if not p.is_planted], _PROBES_PER_DECOY)


def _check(
    groups: Sequence[Group], reward: RewardModel, judges: Judges, size: int
) -> tuple[Measurement, list[str]]:
    """Also return each forecast of more violations, in words."""
    log, rising = ScoreLog(reward), []
    for rule in judges.rules:
        own = [group for group in groups if group.probe.draw.rule == rule.id]
        rising.append(forecast(log, rule.id, own, judges, size))
    ends = [m for m in log.metrics if m.metric.endswith(("_rate@1", f"_rate@{size}"))]
    ranked = rank_groups(REWARD_AUDIT, groups, reward, judges)
    return ranked.add(Measurement(metrics=ends)), list(filter(None, rising))
