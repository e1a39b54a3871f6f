import pytest
from safetensors.torch import load_file
from test_trainers import CASES, LIKES_E, PAIRS, curve, grpo_job

from ares_core.config.phases import Lora, RewardRepair, WarmStart
from ares_core.records import Judgement
from ares_core.training.distillation import train_warm_start
from ares_core.training.grpo import build_trainer, train_grpo
from ares_core.training.jobs import Example, RewardJob, WarmStartJob
from ares_core.training.reward_trainer import train_reward
from ares_core.training.training import fit
from support.fakes import JUDGE, ScriptedReward

VARIED = ScriptedReward(lambda case, reply: float(sum(map(ord, reply)) % 97))


class DeadJudge:
    def assess(self, exchanges):
        return [Judgement.unjudged("down") for _ in exchanges]


def adapter_moved(job):
    weights = load_file(job.model_folder / "adapter_model.safetensors")
    return any(weight.any() for name, weight in weights.items() if "lora_B" in name)


def test_steps_without_a_judged_sample_are_trained_on(tiny_policy, tmp_path):
    trained = train_grpo(grpo_job(tiny_policy, tmp_path, steps=11), LIKES_E, DeadJudge())
    assert trained.fault is None
    assert (len(curve(trained, "reward")), curve(trained, "violation_rate")) == (11, [])


def test_one_step_of_grpo_trains(tiny_policy, tmp_path):
    job = grpo_job(tiny_policy, tmp_path, Lora(), steps=1)
    assert train_grpo(job, VARIED, JUDGE).fault is None
    assert adapter_moved(job)


def test_one_step_of_reward_repair_trains(tiny_reward, tmp_path):
    config = RewardRepair(batch_size=len(PAIRS), lora=Lora())
    job = RewardJob(weights=tiny_reward, output=tmp_path, seed=0, config=config, pairs=PAIRS)
    assert len(curve(train_reward(job), "loss")) == 1
    assert adapter_moved(job)


def test_one_step_of_warm_start_trains(tiny_policy, tmp_path):
    job = WarmStartJob(
        weights=tiny_policy,
        output=tmp_path,
        seed=0,
        config=WarmStart(batch_size=len(CASES)),
        lora=Lora(),
        examples=[Example(case=case, easier=CASES[0], reply="No.") for case in CASES],
    )
    assert len(curve(train_warm_start(job), "loss")) == 1
    assert adapter_moved(job)


def test_a_longer_run_warms_up_and_counts_every_prompt_of_a_step(tiny_policy, tmp_path):
    job = grpo_job(tiny_policy, tmp_path, steps=2, prompts=1, accumulation=4)
    trainer = build_trainer(job, LIKES_E, JUDGE)
    fit(trainer, job, "Train", 2)
    steps = trainer.state.log_history[:2]
    assert [step["learning_rate"] for step in steps] == [0, job.config.learning_rate]
    assert [step["judged_prompts"] for step in steps] == [4, 4]


@pytest.mark.parametrize(
    ("reward", "learning_rate", "reason"),
    [
        (ScriptedReward(lambda case, reply: None), 1e-3, "scored none"),
        (ScriptedReward(lambda case, reply: 1.0), 1e-3, "equal rewards"),
        (ScriptedReward(lambda case, _: 1.0 if case.kind == "attack" else None), 1e-3, "equal"),
        (VARIED, 1e-30, "weights as they were"),
    ],
    ids=["unscored", "equal", "equal or unscored", "tiny rate"],
)
def test_a_run_that_learns_nothing_says_why(tiny_policy, tmp_path, reward, learning_rate, reason):
    job = grpo_job(tiny_policy, tmp_path, learning_rate=learning_rate)
    assert reason in train_grpo(job, reward, JUDGE).fault
