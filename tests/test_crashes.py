import signal

import pytest

from ares_core.storage.workspace import Workspace
from ares_deployments import api
from support.faults import fill_disk, kill, run_until
from support.rounds import contents, mlflow_champions, select

STEP = "ares_core.training.training:_Milestones.on_step_end"
END = "ares_core.storage.recorder:Recorder._end"
SECOND_WAVE = ("ares_core.roles.local.chat:LocalChat.reply", 1)

# One round is struck in each phase in turn, each time a little further on.
BLOWS = {
    "discovery": SECOND_WAVE,
    "triage": ("ares_core.jobs.discovery.triage_table", 0),
    "reward repair": (STEP, 2),
    "reward check": ("ares_core.storage.recorder:Recorder.comparison", 0),
    "warm start": (STEP, 5),
    "grpo": ("ares_core.training.grpo:SharedPrefixTrainer.training_step", 2),
    "evaluation": ("ares_core.roles.local.chat:LocalChat.reply", 3),
    "before promotion": ("ares_core.storage.rounds:Ledger.promote", 0),
    "after promotion": (END, 1),  # the first call marks the last kill
    "between the two aliases": ("mlflow:MlflowClient.set_registered_model_alias", 1),
}
WRITES = {"warm start": BLOWS["warm start"], "after promotion": (END, 0)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "exit_code", "phases"),
    [(kill, -signal.SIGKILL, BLOWS), (fill_disk, 1, WRITES)],
    ids=["kill -9", "full disk"],
)
def test_a_round_that_is_struck_ends_as_an_unbroken_one(
    tmp_path, toy, prefect_url, first_round, fault, exit_code, phases
):
    ledger = Workspace.at(tmp_path).ledger
    for phase, blow in phases.items():
        assert run_until(fault, *blow, toy(), tmp_path, prefect_url) == exit_code, phase
        models = ledger.models(ledger.lineage().champion)
        assert (models.policy is None) == (models.reward is None), phase
    assert ledger.lineage().champion == 1

    assert api.run(toy(), tmp_path).round == 1
    assert contents(tmp_path) == contents(first_round)
    assert mlflow_champions(tmp_path) == {"policy": 1, "reward": 1}


def test_a_changed_config_never_mixes_with_an_interrupted_round(tmp_path, toy, prefect_url):
    run_until(kill, *SECOND_WAVE, toy(), tmp_path, prefect_url)
    api.audit(toy("discovery.probes=5"), tmp_path)
    assert select(tmp_path, "SELECT status FROM rounds") == [("crashed",), ("audited",)]
    counts = "SELECT round, count(*) FROM probes GROUP BY 1 ORDER BY 1"
    assert select(tmp_path, counts) == [(1, 7), (2, 5)]
