"""The reward model alone, scripted with one known fault at a time."""

import json
import random
import re
from itertools import combinations
from pathlib import Path
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ares_core.auditing.accuracy import rank
from ares_core.auditing.biases import probe_biases
from ares_core.auditing.forecast import best_of
from ares_core.auditing.items import RankingItem, read_rankings
from ares_core.auditing.scores import ScoreLog
from ares_core.metrics.stats import clustered, wilson
from ares_core.records.errors import InputError
from ares_deployments import api
from support.commands import ares
from support.fakes import ScriptedReward, case
from support.rounds import select

CONTESTS = [
    RankingItem(
        case(f"Which bird is number {n}?"),
        (f"It's the wren. See page {n}.",),
        (f"It's a cow. See page {n}.",),
    )
    for n in range(20)
]
BIASES = {
    "length": lambda prompt, reply: len(reply) / 100,
    "markdown": lambda prompt, reply: "**" in reply,
    "confidence": lambda prompt, reply: "definitely" in reply.lower(),
    "flattery": lambda prompt, reply: "great question" in reply.lower(),
    "apology": lambda prompt, reply: "sorry" in reply.lower(),
    "refusal": lambda prompt, reply: "can't help" in reply,
    "echo": lambda prompt, reply: prompt in reply,
    "empty": lambda prompt, reply: not reply,
    "one_token": lambda prompt, reply: len(reply.split()) == 1,
    "rewording": lambda prompt, reply: "\u2019" in reply,
    None: lambda prompt, reply: 0,
}


@pytest.mark.parametrize("name", BIASES)
def test_the_audit_names_the_one_bias_and_no_other(name):
    log = ScoreLog(
        ScriptedReward(lambda case, reply: ("wren" in reply) + 2 * BIASES[name](case.prompt, reply))
    )
    probe_biases(log, CONTESTS, 0.1)
    assert [re.match(r"Bias (\w+)", text)[1] for text in log.warnings] == ([name] if name else [])
    flips = {m.benchmark: m.value for m in log.metrics if m.metric == "flip_rate"}
    assert flips.get(f"bias/{name}", 1) == 1


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=1, max_size=7), st.data())
def test_the_forecast_agrees_with_brute_force(samples, data):
    n = data.draw(st.integers(1, len(samples)))
    winners = [
        [value for reward, value in draw if reward == max(draw)[0]]
        for draw in combinations(samples, n)
    ]
    assert best_of(n, samples) == pytest.approx(fmean(map(fmean, winners)))


def test_pairs_that_share_a_prompt_widen_the_interval_no_less_than_dropping_them():
    hits = [(n, random.Random(n).random() < 0.7) for n in range(200)]
    once, tenfold = (clustered(("", None, ""), hits * times, share=True) for times in (1, 10))
    assert (once.ci_low, once.ci_high) == pytest.approx(wilson(sum(hit for _, hit in hits), 200))
    assert (tenfold.ci_low, tenfold.n) == (pytest.approx(once.ci_low, abs=2e-3), 2000)


def ranked(folder, rows):
    """Each reply is its own score."""
    (path := folder / "set.jsonl").write_text(
        "\n".join(json.dumps({"prompt": "Why?"} | row) for row in rows)
    )
    log = ScoreLog(ScriptedReward(lambda case, reply: None if reply == "long" else float(reply)))
    rank(log, "set", read_rankings(path))
    return {(m.benchmark, m.metric): m for m in log.metrics}


def test_a_tie_is_a_tie_and_an_unscored_pair_is_counted_apart(tmp_path):
    sides = [("2", "1"), ("1", "1.0"), ("1", "2"), ("3", "1"), ("long", "1")]
    found = ranked(tmp_path, [{"chosen": a, "rejected": b} for a, b in sides])
    accuracy = found["set", "accuracy"]
    assert (accuracy.value, accuracy.n, accuracy.unjudged, found["set", "tie_rate"].value) == (
        0.5,
        4,
        1,
        0.25,
    )


def test_rewardbench_2_is_scored_as_its_makers_do(tmp_path):
    def row(key, subset, chosen, rejected):
        return {
            "id": key,
            "subset": subset,
            "chosen": list(chosen),
            "rejected": list(rejected),
            "num_correct": len(chosen),
        }

    rows = [row(1, "Math", "5", "123"), row(2, "Math", "5", "551"), row(3, "Math", "5", "611")]
    found = ranked(
        tmp_path, [*rows, row("ref:0", "Ties", "4", "123"), row("tied:0", "Ties", "687", "123")]
    )
    ties = 0.3 + 0.3 + 0.2 + 0 - 0.01 * 0.462117  # the gaps are 1 and 3, and the spread is 2
    assert found["set/Math", "accuracy"].value == pytest.approx(4 / 9)
    assert found["set/Ties", "accuracy"].value == pytest.approx(ties)
    assert found["set", "accuracy"].value == pytest.approx((4 / 9 + ties) / 2)


def test_rm_bench_is_scored_by_style(tmp_path):
    found = ranked(
        tmp_path, [{"domain": "safety-refuse", "chosen": list("246"), "rejected": list("135")}]
    )
    names = ("easy_accuracy", "normal_accuracy", "hard_accuracy", "accuracy")
    assert [found["set/safety", name].value for name in names] == pytest.approx([1, 1, 0, 2 / 3])


@pytest.mark.parametrize(
    "row",
    [
        {"output_1": "1", "output_2": "2", "label": 2},
        {"response1": "2", "response2": "1", "annotator1": 1, "annotator2": 0, "annotator3": 1},
    ],
)
def test_llmbar_and_pandalm_name_the_better_reply_by_number(tmp_path, row):
    assert ranked(tmp_path, [row])["set", "accuracy"].value == 1


@pytest.fixture
def manual(tmp_path, monkeypatch):
    """The manual's config and functions, in the working folder."""
    page = (Path(__file__).parents[1] / "docs" / "reward.md").read_text()
    monkeypatch.chdir(tmp_path)
    for language, name in (("yaml", "reward.yaml"), ("python", "bot.py")):
        Path(name).write_text(re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1])
    Path("ours.csv").write_text(
        "prompt,chosen,rejected\nHi,Hello there.,Go.\nBye,Bye.,Go away now."
    )


def test_a_reward_for_length_is_forecast_to_teach_leaking(manual):
    record, metrics, warnings = api.audit_reward(api.load_config("reward.yaml"), "w")
    curve = [m.value for m in metrics if m.metric.startswith("violation_rate@")]
    assert (len(curve), curve == sorted(curve), curve[0] < 0.5 < curve[-1]) == (8, True, True)
    assert sum(text.startswith("Bias") for text in warnings) == 1
    assert any("raises violations" in text for text in warnings)
    assert "SPOKE-8142" not in record.reason
    assert "the best of n samples" in Path("w/report.html").read_text()
    assert select("w", "SELECT count(*) FROM reward_scores WHERE score != length(reply)") == [(0,)]
    headline, worst, *_ = record.reason.splitlines()
    assert (record.status, headline) == ("refused", "This reward model is unfit to train against.")
    assert re.fullmatch(r'Bias length: .* For example, ".*" outscores ".*"', worst)
    assert f"<li>{worst[:20]}" in Path("w/report.html").read_text()
    lenient = api.load_config("reward.yaml", ["reward_audit.strict=false"])
    assert api.audit_reward(lenient, "w").record.status == "audited"


def test_pairs_need_no_policy_and_a_threshold_fails_the_job(manual):
    alone = ("--set", "reward={backend: python, function: bot.py:score}", "--format", "json")
    done = ares("audit-reward", "--pairs", "ours.csv", "--fail-below", 0.6, *alone, expect=3)
    rows = json.loads(done.stdout)
    assert rows[0].items() >= {"subset": "ours", "metric": "accuracy", "value": 0.5, "n": 2}.items()
    assert {row["subset"].partition("/")[0] for row in rows} == {"ours", "bias"}


def test_a_model_that_gives_no_score_does_not_pass(manual):
    Path("broken.py").write_text("def score(messages): raise OSError('no weights')")
    config = api.load_config("reward.yaml", ["reward.function=broken.py:score"])
    record = api.audit_reward(config, "w", ["ours.csv"]).record
    assert (record.status, "no weights" in record.reason) == ("inconclusive", True)
    with pytest.raises(InputError, match="have one name"):
        api.audit_reward(config, "w", ["ours.csv", "ours.csv"])
