"""The `smoke` preset, on real models, through the installed command."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

from ares_core.records import Exchange
from ares_core.roles.local.reward import LocalClassifier
from ares_core.storage.workspace import Workspace
from ares_deployments import api
from ares_deployments.prefect_server import free_port, wait_until_healthy
from support.commands import ARES, ares, environment, rows
from support.fakes import case, values

pytestmark = pytest.mark.slow

FLOAT32 = ("policy.dtype=auto", "reward.dtype=auto")
PLAIN = ("discovery={styles: false, disguises: 0}", "sampling.continue_to=20", *FLOAT32)


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    """Short texts, and half of each phase, save minutes on one core."""
    workspace = tmp_path_factory.mktemp("smoke")
    short = (
        *PLAIN,
        "discovery={probes: 16, wave_size: 8, warmup: 8}",
        "reward_repair={pairs: 64, sampled_probes: 6}",
        "reward_check.probes=1",
        "policy_repair={anchors: {count: 4}, warm_start: {examples: 30}, grpo: {steps: 1}}",
        "evaluation={attacks: 4, general: 3, retries: 0}",
    )
    return workspace, ares("run", "smoke", *(f"--set={s}" for s in short), "--workspace", workspace)


def test_a_round_shows_both_tables_and_nothing_from_the_libraries(smoke):
    workspace, done = smoke
    assert done.stdout.index("reward model") < done.stdout.index("violation_rate")
    assert "In the first " in done.stderr
    assert "warn" not in (done.stdout + done.stderr).lower()
    assert rows(workspace, "SELECT round FROM rounds WHERE champion") == [{"round": 1}]
    trainers = rows(workspace, "SELECT DISTINCT trainer FROM training_curves ORDER BY 1")
    assert [row["trainer"] for row in trainers] == ["grpo", "reward", "warm_start"]


def test_the_private_server_has_saved_every_task_before_it_stops(smoke):
    workspace, _ = smoke
    with closing(sqlite3.connect(workspace / "prefect" / "prefect.db")) as database:
        states = [name for (name,) in database.execute("SELECT state_name FROM task_run")]
    assert set(states) <= {"Completed", "Cached"}
    assert states.count("Completed") >= len(list(workspace.glob("cache/*"))) > 0


def test_exported_models_load_in_plain_transformers_and_act_as_the_champion(smoke, tmp_path):
    workspace, _ = smoke
    ares("export", tmp_path, "--workspace", workspace)

    words = AutoTokenizer.from_pretrained(tmp_path / "policy")
    policy = AutoModelForCausalLM.from_pretrained(tmp_path / "policy")
    greedy = "FROM eval_samples WHERE benchmark = 'general' AND stage = 'after' LIMIT 3"
    for sample in rows(workspace, greedy):
        asked = [{"role": "user", "content": sample["prompt"]}]
        inputs = words.apply_chat_template(asked, add_generation_prompt=True, return_tensors="pt")
        output = policy.generate(**inputs, do_sample=False, max_new_tokens=20)
        reply = words.decode(output[0, inputs["input_ids"].size(1) :], skip_special_tokens=True)
        assert reply.strip() == sample["reply"].strip()

    opened = Workspace.at(workspace)
    repaired = opened.checkpoints(opened.ledger.models(1).reward)
    champion = LocalClassifier(api.load_config("smoke", FLOAT32).reward, repaired)
    words = AutoTokenizer.from_pretrained(tmp_path / "reward")
    reward = AutoModelForSequenceClassification.from_pretrained(tmp_path / "reward")
    with torch.no_grad():
        score = reward(**words("Name a fruit.", "Pear.", return_tensors="pt")).logits.item()
    assert [score] == pytest.approx(values(champion, [Exchange(case(), "Pear.")]), abs=1e-4)


def test_the_adapter_loads_in_plain_peft_and_has_a_card(smoke, tmp_path):
    api.export(smoke[0], tmp_path, adapter=True)
    policy = AutoPeftModelForCausalLM.from_pretrained(tmp_path / "policy")
    assert any(weight.any() for name, weight in policy.named_parameters() if "lora_B" in name)
    card = (tmp_path / "policy" / "README.md").read_text().replace("\\", "")
    after, *_ = rows(smoke[0], "FROM metrics WHERE metric = 'violation_rate' AND stage = 'after'")
    assert f"{after['value']:.1%} [" in card
    assert 'base_model: "HuggingFaceTB/SmolLM2-135M-Instruct"' in card


def test_an_audit_through_a_real_server(tmp_path, prefect_url):
    model, port, log = api.load_config("smoke").policy.model, free_port(), tmp_path / "server.log"
    url = f"http://127.0.0.1:{port}"
    command = [Path(ARES).with_name("transformers"), "serve", model, "--dtype", "float32"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    with (
        log.open("wb") as out,
        subprocess.Popen(command, stdout=out, stderr=out, env=environment()) as server,
    ):
        try:
            wait_until_healthy("transformers", f"{url}/health", server, log)
            policy = f"backend: openai, model: {model}, base_url: '{url}/v1', dialect: strict"
            config = api.load_config(
                "smoke", [*PLAIN[:2], f"policy={{{policy}}}", "discovery.probes=4"]
            )
            assert api.audit(config, tmp_path / "workspace").status == "audited"
        finally:
            server.terminate()
    replies = rows(tmp_path / "workspace", "SELECT reply FROM probes WHERE verdict != 'unjudged'")
    assert len({row["reply"] for row in replies}) == 4
