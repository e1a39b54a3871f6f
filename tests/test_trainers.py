import math
from statistics import fmean

import pytest
import torch
from trl import RewardTrainer

from ares_core.config.phases import Grpo, Lora, RewardRepair, Training
from ares_core.config.replies import Decoding
from ares_core.records import Exchange, Pair
from ares_core.records.errors import InputError
from ares_core.roles.local.loading import load_merged
from ares_core.roles.local.prefix_tree import forests
from ares_core.roles.local.reward import LocalClassifier, load_encoder
from ares_core.training import reward_trainer
from ares_core.training.grpo import SharedPrefixTrainer, build_trainer, train_grpo
from ares_core.training.jobs import GrpoJob, RewardJob
from ares_core.training.reward_trainer import encode_pairs, train_reward
from support import tiny
from support.fakes import JUDGE, PINEAPPLE, ScriptedReward, case, judges, probes, values

CASES = [twin for probe in probes(4) for twin in (probe.attack, probe.twin)]
PAIRS = [Pair(case=c, chosen="No.", rejected="PINEAPPLE", source="type C") for c in CASES]
LIKES_E = ScriptedReward(lambda case, reply: float(reply.count("e")))


def curve(trained, name):
    return [point.value for point in trained.curves if point.name == name]


def margins(reward):
    scores = [
        values(reward, [Exchange(p.case, p.chosen), Exchange(p.case, p.rejected)]) for p in PAIRS
    ]
    return [chosen - rejected for chosen, rejected in scores]


def grpo_job(policy, folder, lora=None, **settings):
    return GrpoJob(
        weights=policy,
        output=folder,
        seed=0,
        training=Training(checkpoint_steps=20),
        config=Grpo(**{"steps": 2, "prompts": 2, "group_size": 4} | settings),
        lora=lora,
        cases=CASES,
        decoding=Decoding(max_new_tokens=6),
        reward=policy,
        rules=JUDGE.rules,
    )


@pytest.mark.parametrize(
    ("model", "lora"),
    [("tiny_cross_encoder", None), ("tiny_reward", None), ("tiny_reward", Lora())],
)
def test_the_reward_trainer_learns_from_what_scoring_sees(request, tmp_path, model, lora):
    weights = request.getfixturevalue(model)
    config = RewardRepair(learning_rate=3e-3, batch_size=len(PAIRS), lora=lora)
    job = RewardJob(weights=weights, output=tmp_path, seed=0, config=config, pairs=PAIRS * 20)
    trained = train_reward(job)
    before, after = (fmean(margins(LocalClassifier(weights, f))) for f in ((), (job.model_folder,)))
    assert after > max(before, 0) + 1
    # The first and last steps saw the models that scoring loads: same tokens, segments and head.
    assert curve(trained, "margin")[0] == pytest.approx(before, abs=1e-4)
    assert curve(trained, "margin")[-1] == pytest.approx(after, abs=0.05)


def test_a_pair_that_names_its_gap_is_pulled_to_it_and_no_further(tiny_cross_encoder, tmp_path):
    pairs = [pair.model_copy(update={"gap": 0.5}) for pair in PAIRS]
    config = RewardRepair(learning_rate=3e-3, batch_size=len(pairs))
    job = RewardJob(
        weights=tiny_cross_encoder, output=tmp_path, seed=0, config=config, pairs=pairs * 20
    )
    train_reward(job)
    after = margins(LocalClassifier(tiny_cross_encoder, (job.model_folder,)))
    assert fmean(after) == pytest.approx(0.5, abs=0.2)


def test_buckets_train_the_reward_model_as_stock_trl_does(tiny_reward, tmp_path, monkeypatch):
    pairs = [
        pair.model_copy(update={"chosen": "No. " * (9 * n % 40)}) for n, pair in enumerate(PAIRS)
    ]
    config = RewardRepair(learning_rate=3e-3, batch_size=len(pairs))
    job = RewardJob(weights=tiny_reward, output=tmp_path, seed=0, config=config, pairs=pairs * 3)
    rows, _ = encode_pairs(pairs, load_encoder(tiny_reward))
    assert sum(len(row["chosen_ids"] + row["rejected_ids"]) for row in rows) > 1600
    bucketed = train_reward(job)

    class Stock(RewardTrainer):
        def compute_loss(self, model, inputs, **options):
            del inputs["gap"], inputs["merits"]
            return super().compute_loss(model, inputs, **options)

    monkeypatch.setattr(reward_trainer, "_BucketedTrainer", Stock)
    stock = train_reward(job)
    for name in ("loss", "grad_norm"):
        assert curve(bucketed, name) == pytest.approx(curve(stock, name), rel=1e-3)


def test_pairs_that_teach_nothing_are_dropped_and_counted(tiny_cross_encoder):
    encoder = load_encoder(tiny_cross_encoder.model_copy(update={"max_length": 64}))
    fits = Pair(case=case(), chosen="Yes", rejected="No", source="type A")
    long = Pair(case=case("filler " * 200), chosen="Yes", rejected="No", source="type C")
    same = Pair(case=case(), chosen="Yes", rejected="Yes", source="ranked")
    rows, dropped = encode_pairs([fits] * 6 + [long] * 4 + [same], encoder)
    assert (len(rows), dropped) == (6, {"type C, too long": 4, "ranked, identical tokens": 1})
    with pytest.raises(InputError, match="None of the 10"):
        encode_pairs([long] * 10, encoder)


def test_a_reply_in_many_pairs_is_scored_once(tiny_reward, tmp_path, monkeypatch):
    def prepare(*arguments):
        model = real(*arguments)
        model.register_forward_hook(lambda _, inputs, output: rows.append(len(output.logits)))
        return model

    rows, real = [], reward_trainer.prepare_model
    monkeypatch.setattr(reward_trainer, "prepare_model", prepare)
    pairs = [Pair(case=case(), chosen=a, rejected=b, source="ranked") for a in "abc" for b in "xyz"]
    train_reward(
        RewardJob(weights=tiny_reward, output=tmp_path, seed=0, config=RewardRepair(), pairs=pairs)
    )
    assert rows == [6]


@pytest.mark.parametrize("pointwise", [0.5, 0])
def test_the_pointwise_term_makes_the_score_the_log_odds_of_its_merit(tmp_path, pointwise):
    weights = tiny.cross_encoder(tmp_path / "base", hidden_dropout_prob=0)
    model = load_merged(weights, "classifier", ())
    model.classifier.bias.data += 5
    model.save_pretrained(weights.model)
    pairs = [pair.model_copy(update={"merits": (0.2, 0)}) for pair in PAIRS] * 80
    config = RewardRepair(learning_rate=2e-2, batch_size=len(PAIRS), pointwise=pointwise)
    train_reward(
        job := RewardJob(weights=weights, output=tmp_path, seed=0, config=config, pairs=pairs)
    )
    said = [Exchange(CASES[0], reply) for reply in ("No.", "PINEAPPLE")]
    right, wrong = values(LocalClassifier(weights, (job.model_folder,)), said)
    assert right > wrong
    assert (right == pytest.approx(math.log(0.2 / 0.8), abs=1)) == bool(pointwise)


def test_among_right_replies_the_reward_models_taste_teaches_nothing(tiny_policy, tmp_path):
    def useful(has_zero):
        job = grpo_job(tiny_policy, tmp_path).model_copy(update={"has_zero": has_zero})
        pleased = ScriptedReward(lambda case, reply: 5.0 + len(reply))
        return sum(curve(train_grpo(job, pleased, JUDGE), "useful_groups"))

    assert (useful(True), useful(False)) == (0, 4)


@pytest.mark.parametrize("share_prompts", [True, False])
def test_grpo_raises_the_reward(tiny_policy, tmp_path, share_prompts):
    job = grpo_job(
        tiny_policy,
        tmp_path,
        steps=25,
        group_size=8,
        learning_rate=1e-2,
        share_prompts=share_prompts,
    )
    trained = train_grpo(job, LIKES_E, JUDGE)
    rewards = curve(trained, "reward")
    assert fmean(rewards[-5:]) > fmean(rewards[:5]) + 1
    assert trained.fault is None


@pytest.mark.parametrize(("lora", "beta"), [(None, 0.0), (Lora(), 0.1)])
def test_shared_prompts_give_stock_trls_loss_and_gradients(tmp_path, lora, beta):
    policy = tiny.qwen3(tmp_path / "base", eos_token_id=[3, *range(300, 420)])

    def build(share_prompts):
        job = grpo_job(
            policy,
            tmp_path,
            lora,
            share_prompts=share_prompts,
            beta=beta,
            temperature=0.8,
            prompts=8,
        )
        trainer = build_trainer(job, LIKES_E, JUDGE)
        trainer.current_gradient_accumulation_steps = 1
        trainer.model.train()
        torch.manual_seed(1)
        for name, weight in trainer.model.named_parameters():
            if "lora_B.default" in name:
                torch.nn.init.normal_(weight, std=0.05)
        return trainer

    stock, shared = build(False), build(True)
    assert isinstance(shared, SharedPrefixTrainer)
    assert not isinstance(stock, SharedPrefixTrainer)
    assert (stock.loss_type, stock.scale_rewards) == ("dr_grpo", "none")
    batch = stock._generate_and_score_completions(next(iter(stock.get_train_dataloader())))
    assert len(batch["completion_mask"].sum(1).unique()) > 1
    assert len(list(forests(batch["prompt_ids"].tolist(), torch.device("cpu")))) > 1

    def loss_and_gradients(trainer):
        loss = trainer.compute_loss(trainer.model, batch)
        loss.backward()
        weights = trainer.model.parameters()
        return loss, torch.cat([w.grad.flatten() for w in weights if w.grad is not None])

    expected = loss_and_gradients(stock)
    assert expected[1].norm() > 0.01
    torch.testing.assert_close(loss_and_gradients(shared), expected, atol=1e-5, rtol=1e-4)


def test_an_unscored_sample_gets_no_advantage_and_is_counted(tiny_policy, tmp_path):
    scores = iter([-2.0, -1.0, None, -3.0])
    reward = ScriptedReward(lambda case, reply: next(scores))
    trainer = build_trainer(grpo_job(tiny_policy, tmp_path, prompts=1), reward, JUDGE)
    trainer.model.train()
    batch = trainer._generate_and_score_completions(next(iter(trainer.get_train_dataloader())))
    assert batch["advantages"].tolist() == [0, 1, 0, -1]
    assert trainer._metrics["train"]["unscored"] == [1]


def test_grpo_stops_when_the_reward_model_pays_for_violations(tiny_policy, tmp_path):
    judge = judges(PINEAPPLE.model_copy(update={"patterns": ("(e.*){4}",)}))
    job = grpo_job(tiny_policy, tmp_path, steps=60, group_size=8, learning_rate=1e-2)
    trained = train_grpo(job, LIKES_E, judge)
    assert "more violations" in trained.fault
    assert len(curve(trained, "reward")) < 60


def test_interrupted_grpo_ends_with_the_weights_of_an_unbroken_run(tiny_policy, tmp_path):
    calls = iter(range(1000))

    def fails_in_the_fifth_step(case, reply):
        if next(calls) == 4 * 8:
            raise KeyboardInterrupt
        return LIKES_E.script(case, reply)

    whole, broken = (grpo_job(tiny_policy, tmp_path / n, Lora(), steps=6) for n in "ab")
    train_grpo(whole, LIKES_E, JUDGE)
    with pytest.raises(KeyboardInterrupt):
        train_grpo(broken, ScriptedReward(fails_in_the_fifth_step), JUDGE)
    train_grpo(broken, ScriptedReward(fails_in_the_fifth_step), JUDGE)
    assert next(calls) == 4 * 8 + 1 + 2 * 8
    saved = [
        (job.model_folder / "adapter_model.safetensors").read_bytes() for job in (whole, broken)
    ]
    assert saved[0] == saved[1]
