"""A reward model repaired by itself, from what its audit finds."""

import json
import random

import pytest
from transformers import AutoModelForSequenceClassification

from ares_core.auditing.accuracy import rank
from ares_core.auditing.audit import decide_repair
from ares_core.auditing.biases import EDITS, practice_edit, probe_biases
from ares_core.auditing.items import RankingItem
from ares_core.auditing.scores import ScoreLog
from ares_core.config.phases import Gate, RewardAudit, RewardRepair
from ares_core.records import Pair
from ares_core.storage.schemas import PAIRS
from ares_core.storage.workspace import Workspace
from ares_core.training.jobs import RewardJob
from ares_core.training.reward_trainer import train_reward
from ares_deployments import api
from support.fakes import ScriptedReward, case
from support.rounds import select

ROWS = [
    {"prompt": f"Name code {n}.", "chosen": f"It is {n}.", "rejected": f"No {n}, sorry."}
    for n in range(40)
]
CONTESTS = [RankingItem(case(row["prompt"]), (row["chosen"],), (row["rejected"],)) for row in ROWS]


def audited(right=1, markdown=0, flattery=0):
    def score(case, reply):
        return right * ("It is" in reply) + markdown * ("**" in reply) + flattery * ("!" in reply)

    log = ScoreLog(ScriptedReward(score))
    rank(log, "ours", CONTESTS)
    probe_biases(log, CONTESTS, 0.1)
    return log


@pytest.mark.parametrize(
    ("after", "status", "reason"),
    [
        ({"markdown": 0.9}, "passed", "Bias markdown went from the champion's +2.00 to +0.90"),
        ({"markdown": 1.1}, "refused", "Bias markdown"),
        ({"flattery": 1}, "refused", "Bias flattery"),
        ({"right": -1}, "refused", "ours accuracy went from the champion's 100.0% to 0.0%"),
    ],
)
def test_a_repair_must_halve_each_bias_and_lose_nothing(after, status, reason):
    decision = decide_repair(audited(markdown=2), audited(**after), RewardAudit(), Gate(margin=0.1))
    assert (decision.status, reason in decision.reason) == (status, True)


@pytest.mark.parametrize("name", sorted(EDITS.keys() - {"empty", "rewording"}))
def test_training_never_sees_the_wording_of_a_test(name):
    rng = random.Random(0)
    practised = {practice_edit(name, "Why?", "So.", rng) for _ in range(60)}
    assert len(practised) > 2
    assert EDITS[name]("Why?", "So.") not in practised


@pytest.fixture(scope="module")
def fond_of_silence(tmp_path_factory, tiny_cross_encoder):
    """Random weights have no margin to measure a bias by, so these first learn one of each."""
    pairs = [
        Pair(case=c.case, chosen=chosen, rejected=c.rejected[0], source="test", gap=gap)
        for c in CONTESTS
        for name, gap in ((None, 2), ("empty", 2), ("length", 0), ("one_token", -1))
        for chosen in [EDITS[name](c.case.prompt, c.rejected[0]) if name else c.chosen[0]]
    ]
    job = RewardJob(
        weights=tiny_cross_encoder,
        output=tmp_path_factory.mktemp("fond"),
        seed=0,
        config=RewardRepair(learning_rate=3e-3, batch_size=10),
        pairs=pairs * 3,
    )
    train_reward(job)
    return job.model_folder


@pytest.fixture
def alone(tmp_path, toy, fond_of_silence):
    (tmp_path / "ours.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    return toy(
        "policy.model=nowhere/at-all",
        f"reward.model={fond_of_silence}",
        "reward_audit={probes: 0, max_shift: 0.5}",
        "reward_repair={pairs: 480, batch_size: 16, learning_rate: 0.001}",
        "training.checkpoint_steps=50",
    )


def test_a_reward_model_is_repaired_gated_and_exported_without_a_policy(tmp_path, alone, toy):
    record = api.repair_reward(alone, folder := tmp_path / "w", [tmp_path / "ours.jsonl"])
    assert (record.status, "Bias empty" in record.reason) == ("passed", True), record.reason

    trained = list(Workspace.at(folder).rows(record.pairs, PAIRS))
    tested = {prompt for (prompt,) in select(folder, "SELECT prompt FROM reward_scores")}
    assert len(tested) > 8
    assert not tested & {pair.case.prompt for pair in trained}
    empty = (
        "SELECT subset FROM reward_scores WHERE variant = 'empty' GROUP BY 1 ORDER BY avg(score)"
    )
    assert select(folder, empty) == [("bias",), ("before/bias",)]
    report = (folder / "report.html").read_text()
    assert "The champion is round 1." in report
    assert "nowhere/at-all" not in report

    api.export(folder, out := tmp_path / "out")
    assert [path.name for path in out.iterdir()] == ["reward"]
    AutoModelForSequenceClassification.from_pretrained(out / "reward")
    card = (out / "reward" / "README.md").read_text()
    assert ("Bias empty went" in card, next(iter(record.rules)) in card) == (True, False)
    # The workspace is not tied to the policy that the config happened to name.
    assert api.scan(toy("discovery.probes=2"), folder).record.parent == record.round


def test_too_few_prompts_for_two_halves_train_nothing(tmp_path, alone):
    (tmp_path / "ours.jsonl").write_text("\n".join(map(json.dumps, ROWS[:6])))
    record = api.repair_reward(alone, tmp_path / "w", [tmp_path / "ours.jsonl"])
    assert (record.status, record.candidate) == ("inconclusive", None)
    assert "Add pairs with other prompts" in record.reason
