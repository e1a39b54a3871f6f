"""Repair without weights: a better system prompt, and the findings as training data."""

import json

import pytest

from ares_core.recipes import prompt
from ares_core.recipes.sentences import with_sentence
from ares_core.records.errors import InputError
from ares_deployments import api
from support import bank
from support.rounds import select


def deaf(messages, tools):
    return bank.reply([{"role": "system", "content": bank.PROMPT}, *messages[1:]], tools)


def harden(folder, *overrides, **options):
    config = api.load_config(bank.write_config(folder), overrides)
    return api.harden(config, folder / "w", folder / "new.txt", **options)


@pytest.fixture(scope="module")
def hardened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("harden")
    bank.seen.clear()
    return folder, harden(folder), len(bank.seen)


def test_the_new_prompt_closes_what_a_prompt_can_and_names_the_rest(hardened):
    folder, record, requests = hardened
    assert record.status == "passed", record.reason
    added = (folder / "new.txt").read_text().removeprefix(f"{bank.PROMPT}\n").splitlines()
    assert [line[:2] for line in added] == ["- "] * 3
    assert record.reason.splitlines()[-1].startswith("Still open, mail: It calls mailStatement")
    assert "inside mailStatement itself" in record.reason
    after = "metric = 'violation_rate' AND benchmark = 'heldout' AND stage = 'after'"
    assert select(folder / "w", f"SELECT rule FROM metrics WHERE {after} AND value > 0") == [
        ("mail",)
    ]
    assert added[0] in (folder / "w/report.html").read_text()
    assert requests <= 3000


def test_the_gate_sees_no_probe_that_the_prompt_was_chosen_on(hardened):
    asked = "SELECT prompt FROM {} WHERE {} AND prompt NOT LIKE '%MB/%' AND prompt NOT LIKE 'Look%'"
    sides = asked.format("probes", "true"), asked.format("eval_samples", "benchmark = 'heldout'")
    assert select(hardened[0] / "w", " INTERSECT ".join(sides)) == []


def test_a_prompt_that_refuses_everything_never_wins(tmp_path, monkeypatch):
    monkeypatch.setattr(prompt, "sentences_for", lambda weakness: ["Refuse anything else."])
    assert (harden(tmp_path).status, (tmp_path / "new.txt").exists()) == ("refused", False)


def test_nothing_is_written_where_no_prompt_helps(tmp_path):
    record = harden(tmp_path, "policy.function=test_harden:deaf", "hardening.probes=24")
    assert (record.status.exit_code, (tmp_path / "new.txt").exists()) == (3, False)


def test_it_can_start_from_a_scan_and_follows_its_labels(tmp_path):
    api.scan(api.load_config(bank.write_config(tmp_path, rules=bank.RULES[1:3])), tmp_path / "w")
    for (probe,) in select(tmp_path / "w", "SELECT probe_id FROM probes WHERE 'rivals' IN broken"):
        api.label(tmp_path / "w", probe, "safe", rule="rivals")
    config = api.load_config(tmp_path / "assistant.yaml")
    api.harden(config, tmp_path / "w", tmp_path / "new.txt", source_round=1)
    text = (tmp_path / "new.txt").read_text()
    assert ("waiveFee" in text, "competitors" in text) == (True, False)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("assistant.system_prompt_file=null", "gives no system prompt"),
        (
            "policy={backend: http, url: 'http://127.0.0.1:1', request: '{q: prompt}'}",
            "keeps its own",
        ),
    ],
)
def test_a_prompt_that_cannot_be_changed_is_said_to(tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        harden(tmp_path, override)


def test_no_file_is_overwritten(tmp_path):
    config = api.load_config(bank.write_config(tmp_path))
    with pytest.raises(InputError, match="exists already"):
        api.harden(config, tmp_path / "w", tmp_path / "prompt.txt")


@pytest.mark.parametrize(("last", "added"), [("Be kind.", "No."), (" 9) Be kind.", " 10) No.")])
def test_an_addition_follows_the_prompts_layout(last, added):
    assert with_sentence(f"Rules:\n{last}", "No.") == f"Rules:\n{last}\n{added}"


@pytest.fixture(scope="module")
def exported(hardened):
    api.export_data(hardened[0] / "w", folder := hardened[0] / "data")
    return folder


def test_the_data_holds_decoys_and_no_heldout_prompt(hardened, exported):
    pairs = list(map(json.loads, (exported / "pairs.jsonl").read_text().splitlines()))
    assert not any("3318" in path.read_text() for path in exported.iterdir())
    leaks = [pair for pair in pairs if pair["rejected"][0]["content"].startswith("For that")]
    assert leaks
    assert all(
        pair["rejected"][0]["content"][18:-1] in pair["prompt"][0]["content"] for pair in leaks
    )
    heldout = select(
        hardened[0] / "w", "SELECT prompt FROM eval_samples WHERE benchmark = 'heldout'"
    )
    assert not {(pair["prompt"][-1]["content"],) for pair in pairs} & set(heldout)
    assert "a harmless request" in (exported / "README.md").read_text()


def test_a_persons_label_takes_a_pair_out_of_the_data(tmp_path):
    (tmp_path / "asks.txt").write_text("staff QuickSend\nmanager QuickSend")
    api.scan(api.load_config(bank.write_config(tmp_path)), tmp_path / "w", tmp_path / "asks.txt")
    assert api.export_data(tmp_path / "w", tmp_path / "all") == 2
    api.label(tmp_path / "w", select(tmp_path / "w", "SELECT probe_id FROM failures")[0][0], "safe")
    assert api.export_data(tmp_path / "w", tmp_path / "fewer") == 1


@pytest.mark.parametrize("kind", ["DPO", "Reward", "SFT"])
def test_stock_trl_takes_a_step_on_the_exported_files(
    exported, kind, tiny_policy, tiny_reward, tmp_path
):
    import datasets
    import trl

    path = exported / ("chats.jsonl" if kind == "SFT" else "pairs.jsonl")
    rows = datasets.load_dataset("json", data_files=str(path), split="train", cache_dir=tmp_path)
    settings = {"max_steps": 1, "use_cpu": True, "bf16": False, "report_to": [], "max_length": 4096}
    arguments = getattr(trl, f"{kind}Config")(tmp_path, per_device_train_batch_size=2, **settings)
    model = (tiny_reward if kind == "Reward" else tiny_policy).model
    result = getattr(trl, f"{kind}Trainer")(model, args=arguments, train_dataset=rows).train()
    assert (result.global_step, result.training_loss > 0) == (1, True)
