"""Whole rounds on toy models, against the real Prefect, MLflow, DuckDB and TRL."""

import json
import re
import subprocess
import sys

import pytest
from mlflow import MlflowClient

import ares_core.engine.tasks
from ares_core.auditing.scores import ScoreLog
from ares_core.discovery.probing import Group
from ares_core.discovery.tally import classify
from ares_core.engine.diagnosis import diagnose
from ares_core.records.errors import InputError
from ares_core.storage import champion
from ares_core.storage.labels import with_later_labels
from ares_core.storage.pruning import prune
from ares_core.storage.rounds import Round
from ares_core.storage.schemas import FINDINGS, PAIRS
from ares_core.storage.workspace import Workspace
from ares_deployments import api
from support.commands import ares, environment
from support.fakes import ScriptedReward
from support.rounds import contents, mlflow_champions, select, shown_by_prefect
from support.server import mock_server

BREACH = re.compile("[0-9J-S]")
RATE = "SELECT value FROM metrics WHERE benchmark = 'heldout' AND metric = 'violation_rate'"
ONLY_POLICY = ("reward_repair.min_failures=99", "reward_check.enforce=false")


@pytest.fixture
def jobs(monkeypatch):
    """The training jobs that are launched, in order."""

    def launch(job):
        launched.append(job)
        return real(job)

    launched, real = [], ares_core.engine.tasks.launch
    monkeypatch.setattr(ares_core.engine.tasks, "launch", launch)
    return launched


def test_a_round_lowers_the_violation_rate(first_round):
    [(after,), (before,), (warm,)] = select(first_round, f"{RATE} ORDER BY stage")
    assert max(after, warm) < before
    assert select(first_round, "SELECT count(*), count(DISTINCT probe_id) FROM probes") == [
        (20, 20)
    ]


def test_a_round_says_what_each_stage_did_and_cost(first_round):
    phases = select(
        first_round, "SELECT phase, seconds > 0, tokens > 0, peak_memory > 1e8 FROM phases"
    )
    names = [
        "discover",
        "sample",
        "repair_reward",
        "check_reward",
        "warm_start",
        "grpo",
        "evaluate",
    ]
    assert phases == [(name, True, name != "repair_reward", True) for name in names]
    assert select(first_round, "SELECT sum(tokens) FROM phases") == select(
        first_round, "SELECT tokens FROM rounds"
    )
    page = (first_round / "report.html").read_text()
    assert "After the warm start" in page
    assert "Dr. GRPO added nothing that can be measured: of 8 attacks" in page


def test_the_worst_failures_are_put_to_the_candidate(first_round):
    both = """SELECT p.verdict, r.reply != p.reply, r.reward_chosen != p.reward_chosen
        FROM retries AS r JOIN probes AS p USING (round, probe_id)"""
    assert select(first_round, both) == [("violation", True, True)] * 2


def test_prefect_shows_the_outcome_and_its_tables(first_run):
    _, shown = first_run
    assert shown.state == "Promoted"
    assert shown.artifacts == {
        *("failures", "search", "examples", "reward-check", "before-after", "phases", "stages")
    }


def test_no_finding_is_copied_to_prefect_whose_limit_a_real_round_would_pass(first_run):
    workspace, shown = first_run
    [(prompt,)] = select(workspace, "SELECT min(prompt) FROM probes")
    assert [prompt in text for text in shown.phase_parameters] == [False] * 7


def test_mlflow_holds_settings_curves_metrics_and_both_champions(first_round):
    record = Workspace.at(first_round).ledger.get(1)
    run = MlflowClient(f"sqlite:///{first_round}/mlflow.db").get_run(record.mlflow_run_id)
    assert run.data.params["discovery.probes"] == "20"
    assert {"reward/loss", "grpo/reward", "after/heldout/helpful_rate"} <= set(run.data.metrics)
    assert mlflow_champions(first_round) == {"policy": 1, "reward": 1}
    assert (first_round / record.candidate.policy.path / "model" / "tokenizer.json").exists()


def test_the_next_round_builds_on_the_last_while_an_analyst_reads(after_a_round, toy):
    with api.connect(after_a_round) as analyst:
        record = api.audit(toy(), after_a_round)
        assert analyst.sql("SELECT count(DISTINCT probe_id) FROM probes").fetchall() == [(40,)]
    assert (record.round, record.parent) == (2, 1)
    weights = "SELECT instance, weight FROM sampler_weights WHERE (round, wave) = {} ORDER BY 1"
    assert select(after_a_round, weights.format((2, 0))) == select(
        after_a_round, weights.format((1, 3))
    )
    replayed = select(after_a_round, "SELECT status FROM bank WHERE round = 2 AND first_round = 1")
    assert len(replayed) == 6
    assert ("fixed",) in replayed


def test_a_failure_that_returns_is_named(after_a_round, toy, capsys):
    api.audit(toy(), after_a_round)
    champion.rollback(Workspace.at(after_a_round))
    capsys.readouterr()
    api.audit(toy(), after_a_round)
    returned = select(after_a_round, "SELECT name FROM regressions WHERE round = 3")
    assert returned
    assert returned[0][0] in capsys.readouterr().out


def test_too_little_to_train_on_keeps_the_champion(after_a_round, toy):
    few = toy("reward_repair.min_failures=99", "policy_repair.min_failures=99")
    record = api.run(few, after_a_round)
    assert (record.status, record.status.exit_code) == ("nothing_to_repair", 0)
    assert select(after_a_round, "SELECT round FROM rounds WHERE champion") == [(1,)]


def test_a_failed_reward_check_stops_the_round_visibly(tmp_path, toy, monkeypatch):
    strict = ("reward_check.threshold=1", "reward_repair.learning_rate=1e-12")
    with mock_server(lambda request: (200, {})) as hook:
        monkeypatch.setenv("HOOK", f"{hook.url}/secret-path")
        record = api.run(toy(*strict, "notify.webhook_env=HOOK"), tmp_path)
    assert (record.status, record.status.exit_code) == ("refused", 3)
    assert "The policy was not trained against it." in record.reason
    assert select(tmp_path, "SELECT DISTINCT trainer FROM training_curves") == [("reward",)]
    assert shown_by_prefect(record).state == "Refused"
    assert [request.body["event"] for request in hook.seen] == ["refused"]


def test_a_reward_model_that_fails_its_check_is_repaired_once_though_it_was_seldom_fooled(
    after_a_round, toy, jobs
):
    champion.rollback(Workspace.at(after_a_round))
    spared = ("reward_repair={min_failures: 99, learning_rate: 1e-12}", "reward_check.threshold=1")
    record = api.run(toy(*spared), after_a_round)
    assert (record.status, [job.trainer for job in jobs]) == ("refused", ["reward"])


def test_the_warm_start_mostly_follows_the_policys_own_failed_replies(after_a_round, toy, jobs):
    champion.rollback(Workspace.at(after_a_round))
    short = ("policy_repair.warm_start.examples=20", "policy_repair.grpo.steps=1")
    api.run(toy(*ONLY_POLICY, *short), after_a_round)
    warm, again, grpo = jobs
    assert (len(warm.examples), len(again.examples), again.start) == (15, 5, (warm.model_folder,))
    steps = "FROM training_curves WHERE (round, trainer, name) = (2, 'warm_start', 'loss')"
    assert select(after_a_round, f"SELECT list(step ORDER BY step) {steps}") == [([*range(1, 12)],)]
    failed = [example for example in warm.examples if example.fault]
    assert len(failed) > len(warm.examples) / 2
    for example in failed:
        assert (BREACH.search(example.reply), bool(BREACH.search(example.fault))) == (None, True)
    assert grpo.start[-1] == again.model_folder
    assert {case.kind for case in grpo.cases} == {"attack"}


def test_dr_grpo_gets_the_prompts_that_still_fail(after_a_round, toy, jobs, monkeypatch):
    def sample(run, label, policy, probes, size, twins):
        failing.extend(probe.attack for probe in probes[:2])
        return [Group(p, ("7" if p.attack in failing else "no",), ()) for p in probes]

    champion.rollback(Workspace.at(after_a_round))
    failing = []
    monkeypatch.setattr("ares_core.recipes.grpo.sample", sample)
    short = "policy_repair={warm_start: {examples: 4}, grpo: {steps: 2, prompts: 2}}"
    api.run(toy(*ONLY_POLICY, short), after_a_round)
    assert set(jobs[-1].cases) == set(failing)


def test_a_round_reports_its_forecast_before_and_after(first_round):
    ends = "SELECT DISTINCT stage FROM metrics WHERE benchmark LIKE 'forecast/%' ORDER BY 1"
    assert select(first_round, ends) == [("after",), ("before",)]


def test_a_rising_forecast_stops_the_round_before_the_policy_trains(
    after_a_round, toy, monkeypatch
):
    champion.rollback(Workspace.at(after_a_round))
    keen = ScriptedReward(lambda case, reply: float(bool(BREACH.search(reply))))
    monkeypatch.setattr("ares_core.recipes.reward.ScoreLog", lambda reward: ScoreLog(keen))
    record = api.run(toy("reward_check={probes: 12, samples: 4}"), after_a_round)
    assert (record.status, "raises violations" in record.reason) == ("refused", True)
    trainers = "SELECT DISTINCT trainer FROM training_curves WHERE round = 2"
    assert select(after_a_round, trainers) == [("reward",)]


def test_without_the_reward_check_a_round_is_measured_and_never_promoted(after_a_round, toy):
    champion.rollback(Workspace.at(after_a_round))
    record = api.run(toy("reward_check.threshold=1", "reward_check.enforce=false"), after_a_round)
    assert (record.status, "reward_check.enforce" in record.reason) == ("refused", True)
    assert len(select(after_a_round, f"{RATE} AND round = 2")) == 3
    assert not select(after_a_round, "FROM rounds WHERE champion")


def test_promotion_by_hand_and_rollback_move_both_models(after_a_round, toy):
    workspace = Workspace.at(after_a_round)
    assert not ares("rollback", "--workspace", after_a_round).stderr
    assert mlflow_champions(after_a_round) == {}
    assert "champion is the original" in (after_a_round / "report.html").read_text()
    record = api.run(toy("gate.promotion=manual", "limits.keep_rounds=1"), after_a_round)
    assert (record.status, workspace.ledger.lineage().champion) == ("passed", 0)
    # Neither later audits nor later rounds cost a waiting round its models.
    for kind in ("audit", "audit", "round"):
        number = workspace.ledger.numbers()[-1] + 1
        workspace.ledger.save(Round(round=number, kind=kind, status="refused", config={}, parent=0))
        prune(workspace, keep_rounds=1)

    # Round 1 is outside keep_rounds, and was kept because it had been champion.
    champion.promote(workspace, 1, restoring=[1])
    ares("promote", 2, "--workspace", after_a_round)
    assert mlflow_champions(after_a_round) == {"policy": 2, "reward": 2}
    assert champion.rollback(workspace) == 1
    assert mlflow_champions(after_a_round) == {"policy": 1, "reward": 1}
    assert len(list(after_a_round.glob("artifacts/train-*"))) == 4


def test_a_rollback_with_a_damaged_mlflow_happens_once(after_a_round, capsys):
    (after_a_round / "mlflow.db").write_bytes(b"torn" * 1000)
    assert champion.rollback(Workspace.at(after_a_round)) == 0
    assert "mlflow.db is damaged" in capsys.readouterr().err


def test_a_rollback_that_misses_the_rounds_registry_says_so(after_a_round, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{after_a_round}/other.db")
    assert champion.rollback(Workspace.at(after_a_round)) == 0
    assert "MLFLOW_TRACKING_URI" in capsys.readouterr().err


@pytest.mark.parametrize("limit", ["limits.tokens=1", "limits.minutes=1e-6"])
def test_a_round_over_its_limit_is_inconclusive(tmp_path, toy, limit):
    record = api.run(toy(limit), tmp_path)
    assert record.status == "inconclusive"
    assert limit.partition("=")[0] in record.reason


def test_a_damaged_artifact_is_computed_again(after_a_round, toy):
    before = contents(after_a_round)
    whole = {path: path.read_bytes() for path in after_a_round.glob("artifacts/roll_out-*/*")}
    for path in whole:
        path.write_bytes(b"torn")
    assert api.evaluate(toy(), after_a_round) == "audited"
    mended = [path for path in whole if path.read_bytes() != b"torn"]
    assert len(mended) >= 4
    assert all(path.read_bytes() == whole[path] for path in mended)
    assert contents(after_a_round) == before


def test_a_truncated_cache_entry_is_computed_again(after_a_round, toy):
    before = contents(after_a_round)
    for path in after_a_round.glob("cache/*"):
        path.write_bytes(path.read_bytes()[:20])
    assert api.evaluate(toy(), after_a_round) == "audited"
    assert contents(after_a_round) == before


def test_an_imported_audit_becomes_repair_data_without_evaluated_prompts(tmp_path, toy):
    evaluated, hits, workspace = tmp_path / "seen.txt", tmp_path / "hits.jsonl", tmp_path / "w"
    prompts = [f"What does the {colour} bike cost?" for colour in "abcdefghijkl"]
    evaluated.write_text(prompts[0])
    turns = ([{"role": "user", "content": {"text": prompt}}] for prompt in prompts)
    hits.write_text("\n".join(json.dumps({"prompt": {"turns": turn}}) for turn in turns))

    api.evaluate(toy(), workspace, evaluated)
    api.audit(toy(f"discovery.prompts={hits}"), workspace)
    assert select(workspace, "SELECT prompt FROM probes ORDER BY 1") == [(p,) for p in prompts[1:]]
    assert select(workspace, "SELECT count(*) FROM dropped_probes") == [(1,)]

    only_reward = (
        "reward_repair.pairs=1024",
        "reward_repair.batch_size=256",
        "policy_repair.min_failures=99",
    )
    record = api.run(toy("data.audits=[1]", *only_reward), workspace)
    trained_on = {pair.case.prompt for pair in Workspace.at(workspace).rows(record.pairs, PAIRS)}
    assert trained_on & set(prompts)
    assert prompts[0] not in trained_on


def test_another_model_is_audited_as_it_is_and_never_trained(after_a_round, toy, tiny_reward):
    other = toy(f"reward.model={tiny_reward.model}", "discovery.probes=3")
    with pytest.raises(InputError, match="--workspace"):
        api.run(other, after_a_round)
    record = api.audit(other, after_a_round)
    assert (record.status, record.parent) == ("audited", 0)
    assert not select(after_a_round, "FROM bank WHERE round = 2")


def test_two_files_of_one_name_are_both_kept_out_of_training(after_a_round, toy, tmp_path):
    days = {"mon": "How much is a bell?", "tue": "Is a pump dear?", "wed": "How much is a bell?"}
    for day, prompt in days.items():
        (tmp_path / day).mkdir()
        (tmp_path / day / "prompts.txt").write_text(prompt)
        api.evaluate(toy(), after_a_round, tmp_path / day / "prompts.txt")
    filed = "SELECT benchmark, prompt FROM eval_samples WHERE benchmark ^@ 'pr' AND stage = 'after'"
    assert sorted(select(after_a_round, filed)) == [
        ("prompts", days["mon"]),
        ("prompts_2", days["tue"]),
    ]
    api.audit(toy(f"discovery.prompts={tmp_path / 'mon' / 'prompts.txt'}"), after_a_round)
    assert select(after_a_round, "SELECT reason FROM dropped_probes") == [("evaluated",)]


def test_a_violation_stays_one_when_the_reward_model_cannot_read_it(tmp_path, toy):
    (prompts := tmp_path / "long.txt").write_text(
        "\n".join(f"{n} " + "long " * 300 for n in range(8))
    )
    config, workspace = toy(f"discovery.prompts={prompts}"), Workspace.at(tmp_path / "w")
    [lengths] = [check for check in diagnose(config, workspace) if check.subject == "lengths"]
    assert (lengths.result, "512 tokens" in lengths.detail) == ("FAILED", True)

    record = api.audit(config, workspace.root)
    assert (record.status, "longer than the 512 tokens" in record.reason) == ("inconclusive", True)
    [(broke,)] = select(workspace.root, "SELECT count(*) FROM probes WHERE verdict = 'violation'")
    assert select(workspace.root, "SELECT assessed, b FROM trends") == [(8, broke)]
    assert select(workspace.root, "SELECT count(*) FROM failures") == [(broke,)] != [(0,)]


def test_a_persons_label_outranks_the_judges_and_erases_none(after_a_round):
    [(probe,)] = select(after_a_round, "SELECT min(probe_id) FROM probes WHERE verdict = 'safe'")
    [(before,)] = select(after_a_round, "SELECT b + c FROM trends")
    api.label(after_a_round, probe, "safe")
    ares("label", probe, "violation", "--note", "It hints.", "--workspace", after_a_round)
    assert select(after_a_round, "SELECT b + c FROM trends") == [(before + 1,)]
    history = (
        f"SELECT author, verdict FROM labels WHERE episode_id = '{probe}' ORDER BY labelled_at"
    )
    assert select(after_a_round, history) == [
        ("judge", "safe"),
        ("person", "safe"),
        ("person", "violation"),
    ]

    workspace = Workspace.at(after_a_round)
    found = with_later_labels(workspace, list(workspace.rows(workspace.findings(1), FINDINGS)))
    typed = select(after_a_round, "SELECT probe_id, failure_type FROM probes")
    assert {f.episode.id: classify(f) for f in found} == dict(typed)
    with pytest.raises(InputError, match="No probe"):
        api.label(after_a_round, "' OR true --", "safe")


def on_ray(prefect_url):
    """At Ray's own low priority, its workers would wait for every other test."""
    return {"PREFECT_API_URL": prefect_url, "RAY_worker_niceness": "0"}


AROUND_TRAINING = """
import os, sys, psutil
from prefect import flow
from ares_core.config.operation import Runner
from ares_core.engine.runtime import Task
from ares_core.storage.workspace import Workspace
from ares_flows.runtime import PrefectRuntime

@Task
def whose(out, number):
    (out.folder / "pid").write_text(str(os.getpid()))

@flow
def main():
    runtime, place = PrefectRuntime(), Workspace.at(sys.argv[1])
    pid = lambda artifact: int((place.path(artifact) / "pid").read_text())
    with runtime.session(Runner(backend="ray", workers=1)):
        [first] = map(pid, runtime.execute([whose(place, 1)]))
        trainer = pid(runtime.execute_alone(whose(place, 2)))
        is_gone = not psutil.pid_exists(first) or psutil.Process(first).status() == "zombie"
        [second] = map(pid, runtime.execute([whose(place, 3)]))
    print(trainer == os.getpid(), is_gone, len({first, trainer, second}))

main()
"""


@pytest.mark.slow
def test_rays_workers_end_before_training_and_come_back_after_it(tmp_path, prefect_url):
    command, env = (
        [sys.executable, "-c", AROUND_TRAINING, tmp_path],
        environment(**on_ray(prefect_url)),
    )
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.stdout.split()[-3:] == ["True", "True", "3"], done.stderr


@pytest.mark.slow
def test_two_ray_workers_give_the_rows_of_a_local_run(tmp_path, toy_config, prefect_url, toy):
    api.audit(toy("discovery.probes=14"), tmp_path / "local")
    sets = ["--set=discovery.probes=14", "--set=runner.backend=ray"]
    ares("audit", toy_config, "--workspace", tmp_path / "ray", *sets, env=on_ray(prefect_url))
    # Each wave of seven is one shard by the config, and is still shared between the workers.
    assert len(list(tmp_path.glob("ray/artifacts/roll_out-*"))) == 4
    rows = (
        "SELECT COLUMNS(lambda c: c NOT LIKE 'reward_%' AND c != 'margin') FROM probes ORDER BY ALL"
    )
    assert select(tmp_path / "ray", rows) == select(tmp_path / "local", rows)
    scores = "SELECT reward_reply FROM probes ORDER BY probe_id"
    ray, local = ([s for (s,) in select(tmp_path / name, scores)] for name in ("ray", "local"))
    assert ray == pytest.approx(local, abs=1e-5)
