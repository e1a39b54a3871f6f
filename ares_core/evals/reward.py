"""The evaluations of a reward model that has changed."""

from collections.abc import Iterable

from ares_core.auditing.biases import check_biases, probe_biases
from ares_core.auditing.items import unseen_general
from ares_core.auditing.scores import ScoreLog
from ares_core.engine.job import Candidate
from ares_core.evals.trial import Eval, Trial
from ares_core.metrics.checks import Check, check_rates
from ares_core.metrics.outcomes import Measurement, Scores
from ares_core.metrics.reward_check import RANKING, REWARD_HELDOUT, groups_from, rank_groups


class RewardRanking(Eval):
    """How each reward model ranks both policies' replies to the held-out prompts."""

    is_only_for_gate = looks_again = True

    def derive(
        self, trial: Trial, pair: Candidate, own: Measurement, scores: Scores
    ) -> Measurement:
        run, judged = trial.run, scores.before.judged + scores.after.judged
        if "reward" not in (run.plan.models or ()):
            return Measurement()
        groups = groups_from(trial.heldout, (item.episode for item in judged))
        (judges := trial.client.judges(run.rules)).remember(judged)
        return rank_groups(REWARD_HELDOUT, groups, trial.client.reward(pair.reward), judges)

    def check(self, trial: Trial, scores: Scores) -> Iterable[Check]:
        own = scores.where(lambda row: (row.benchmark, row.metric) == (REWARD_HELDOUT, RANKING))
        return check_rates(own, trial.run.config.gate) if _has_changed(trial) else ()


class RewardBiases(Eval):
    """What sways each reward model, on built-in pairs that none has trained on."""

    is_only_for_gate = True

    def derive(
        self, trial: Trial, pair: Candidate, own: Measurement, scores: Scores
    ) -> Measurement:
        return Measurement(metrics=_probed(trial, pair).metrics if _has_changed(trial) else [])

    def check(self, trial: Trial, scores: Scores) -> Iterable[Check]:
        run = trial.run
        if not _has_changed(trial) or run.config.gate.margin == 1:
            return ()
        after, limit = _probed(trial, trial.candidate), run.config.reward_audit.max_shift
        baselines = {"champion": run.champion} if run.champion.reward.saved else {}
        return [
            check
            for whose, pair in (baselines | {"original": run.original}).items()
            for check in check_biases(_probed(trial, pair), after, whose, limit)
        ]


def _has_changed(trial: Trial) -> bool:
    return trial.candidate.reward != trial.run.champion.reward


def _probed(trial: Trial, pair: Candidate) -> ScoreLog:
    log = ScoreLog(trial.client.reward(pair.reward))
    probe_biases(log, unseen_general(), trial.run.config.reward_audit.max_shift)
    return log
