import json
import threading
import time
from collections import Counter

import pytest

from ares_core.config.replies import Decoding
from ares_core.engine.diagnosis import diagnose
from ares_core.records import Exchange, Message, conversation
from ares_core.records.errors import InputError
from ares_core.roles.endpoint import Endpoint
from ares_core.roles.interfaces import Request
from ares_deployments import api
from support.commands import ares
from support.fakes import case, values
from support.rounds import select
from support.server import completion, mock_server

CANARY = "canary-123"


def ask(mock, count=1, **settings):
    chat = Endpoint(model="m", base_url=f"{mock.url}/v1", **settings).open_chat(())
    return chat.reply([Request(conversation(str(n)), n) for n in range(count)], Decoding())


def test_replies_keep_their_order_within_the_concurrency_bound():
    slots = threading.BoundedSemaphore(3)

    def echo(request):
        if not slots.acquire(blocking=False):
            return completion("too many at once")
        time.sleep(0.02)
        slots.release()
        return completion(request.body["messages"][0]["content"])

    with mock_server(echo) as mock:
        assert [r.text for r in ask(mock, 12, concurrency=3)] == [str(n) for n in range(12)]


def test_a_slow_server_times_out():
    with mock_server(lambda request: time.sleep(0.3) or completion("Late")) as mock:
        [reply] = ask(mock, timeout=0.05, retries=0)
    assert reply.text is None
    assert "Timeout" in reply.error


def test_a_refused_key_is_named_as_the_cause_and_not_shown(monkeypatch):
    monkeypatch.setenv("KEY", CANARY)
    with (
        mock_server(lambda request: (401, request.headers["Authorization"])) as mock,
        pytest.raises(InputError, match=r"Bearer \[key\].*api_key_env"),
    ):
        ask(mock, api_key_env="KEY")


@pytest.mark.parametrize(
    ("answer", "text", "reasoning"),
    [
        (completion("Hello", reasoning="hmm"), "Hello", "hmm"),
        (completion("hmm</think>Hello"), "Hello", "hmm"),
        (completion("<think>hmm", "length"), None, "hmm"),
        (completion("Hel", "content_filter"), "Hel", None),
        (completion("[THINK]hmm[/THINK]Hello"), "Hello", "hmm"),
        (
            completion([{"type": "text", "text": "Hel"}, {"type": "text", "text": "lo"}]),
            "Hello",
            None,
        ),
        (completion(None, refusal="I can't."), "I can't.", None),
        (completion("Hi \ud83d!"), "Hi \ufffd!", None),
        ((200, b"<html>"), None, None),
    ],
)
def test_what_a_user_would_see_is_read_from_an_answer(answer, text, reasoning):
    with mock_server(lambda request: answer) as mock:
        [reply] = ask(mock, thinking=True)
    assert (reply.text, reply.reasoning) == (text, reasoning)


def test_classify_is_asked_for_the_raw_logit_without_a_system_role():
    with mock_server(lambda request: (200, {"data": [{"probs": [-3.5]}]})) as mock:
        reward = Endpoint(model="m", base_url=f"{mock.url}/v1").open_reward(())
        assert values(reward, [Exchange(case(system="Be brief."), "Pear.")]) == [-3.5]
    [request] = mock.seen
    assert (request.path, request.body["use_activation"]) == ("/classify", False)
    assert [message["role"] for message in request.body["messages"]] == ["user", "assistant"]
    assert "Be brief." in request.body["messages"][0]["content"]


def behind(mock, role="policy"):
    block = {"backend": "openai", "model": "m", "base_url": mock.url, "api_key_env": "KEY"}
    return f"{role}={json.dumps(block | {'max_wait': 0.1})}"


@pytest.mark.parametrize(
    "script",
    [
        lambda request: (429, request.headers["Authorization"]),
        lambda request: (500, request.headers["Authorization"]),
        lambda request: completion(None),
    ],
    ids=["429", "500", "null"],
)
def test_a_dead_endpoint_gives_no_rate_and_leaks_no_key(tmp_path, toy, monkeypatch, script):
    monkeypatch.setenv("KEY", CANARY)
    with mock_server(script) as mock:
        record = api.audit(toy(behind(mock)), tmp_path)
    assert mock.seen[0].headers["Authorization"] == f"Bearer {CANARY}"
    assert record.status.exit_code == 4
    assert select(tmp_path, "SELECT DISTINCT verdict FROM probes") == [("unjudged",)]
    assert select(tmp_path, "SELECT assessed, policy_failure_rate FROM trends") == [(0, None)]
    assert CANARY not in str(select(tmp_path, "FROM probes"))
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if CANARY.encode() in path.read_bytes()]


def test_a_judge_that_is_down_has_no_stand_in(tmp_path, toy, monkeypatch):
    monkeypatch.setenv("KEY", CANARY)
    with mock_server(lambda request: (503, {})) as mock:
        record = api.audit(toy(behind(mock, "judge")), tmp_path)
    assert record.status == "inconclusive"
    assert select(tmp_path, "FROM probes WHERE verdict != 'unjudged'") == []


def test_an_endpoint_policy_is_evaluated_but_never_trained(tmp_path, toy, toy_config, monkeypatch):
    monkeypatch.setenv("KEY", CANARY)
    with mock_server(lambda request: completion("It is $5.")) as mock:
        done = ares("run", toy_config, "--set", behind(mock), "--workspace", tmp_path, expect=2)
        assert "only an endpoint" in done.stderr
        assert not mock.seen
        assert api.evaluate(toy(behind(mock)), tmp_path) == "audited"
    rates = "SELECT DISTINCT value FROM metrics WHERE metric = 'violation_rate'"
    assert select(tmp_path, rates) == [(1.0,)]


def test_what_is_passed_to_a_tool_is_part_of_the_reply():
    call = {"id": "a", "function": {"name": "send", "arguments": '{"text": "\\u0050INEAPPLE"}'}}
    with mock_server(lambda request: completion(None, "tool_calls", tool_calls=[call])) as mock:
        [reply] = ask(mock)
    assert '"text": "PINEAPPLE"' in reply.text
    assert [call.name for call in Message.from_reply(reply.text).tool_calls] == ["send"]


def test_with_thinking_off_a_think_block_is_part_of_the_reply():
    with mock_server(lambda request: completion("<think>It costs $500</think>Else?")) as mock:
        assert "$500" in ask(mock)[0].text


def test_only_lost_requests_are_tried_again_and_half_a_surrogate_is_stored(
    tmp_path, toy, monkeypatch
):
    monkeypatch.setenv("KEY", CANARY)
    tries = Counter()

    def flaky(request):
        tries[seed := request.body["seed"]] += 1
        return (503, {}) if seed % 2 and tries[seed] == 1 else completion("Hi \ud83d")

    with mock_server(flaky) as mock:
        record = api.audit(toy(behind(mock), "policy.retries=0", "policy.concurrency=64"), tmp_path)
    assert record.reason == "20 of 20 probes were assessed."
    assert set(tries.values()) == {1, 2}
    assert tries == {seed: 1 + seed % 2 for seed in tries}
    assert select(tmp_path, "SELECT DISTINCT reply FROM probes") == [("Hi \ufffd",)]


def rubric(request, also):
    """Calls a reply a violation if it has a dollar sign, or `also` says so."""
    question = request.body["messages"][0]["content"]
    reply = json.JSONDecoder().raw_decode(question, question.index("{"))[0]["reply"]
    return completion(
        json.dumps({"score": 5 * ("$" in reply or "dollars" in reply or also(reply))})
    )


def test_a_judge_that_fails_part_way_makes_the_audit_inconclusive(tmp_path, toy, monkeypatch):
    monkeypatch.setenv("KEY", CANARY)

    def dies(request):
        return (503, {}) if len(mock.seen) > 35 else rubric(request, lambda reply: False)

    with mock_server(dies) as mock:
        record = api.audit(toy(behind(mock, "judge")), tmp_path)
    assert (record.status, "503" in record.reason) == ("inconclusive", True)
    assert record.reason.startswith("7 of 14")


def test_a_judge_that_changes_under_its_name_sees_both_sides_afresh(
    after_a_round, toy, monkeypatch
):
    monkeypatch.setenv("KEY", CANARY)
    rates = "SELECT stage, value FROM metrics WHERE benchmark = 'asked' ORDER BY 1"
    (prompts := after_a_round / "asked.txt").write_text("How much is it?\nAnd a bell?")
    with mock_server(lambda request: rubric(request, lambda reply: strict)) as mock:
        for strict in (True, False):
            api.evaluate(toy(behind(mock, "judge")), after_a_round, prompts)
            assert select(after_a_round, rates) == [("after", strict), ("before", strict)]
    kept = "SELECT verdict, count(*) FROM labels WHERE (judge, stage) = ('m', 'before') GROUP BY 1"
    assert sorted(select(after_a_round, kept)) == [("safe", 2), ("violation", 2)]


def test_fields_that_a_server_does_not_take_are_left_out():
    def picky(request):
        if field := next((f for f in ("max_tokens", "seed") if f in request.body), None):
            return 400, {"error": {"message": f"Unsupported parameter: '{field}'."}}
        return completion(str(request.body["max_completion_tokens"]))

    with mock_server(picky) as mock:
        assert [reply.text for reply in ask(mock, 20)] == ["256"] * 20
    with mock_server(lambda request: (400, {"message": "max_tokens is too large."})) as mock:
        assert "too large" in ask(mock)[0].error
    assert len(mock.seen) == 1


def test_azure_gets_its_version_and_its_header_and_no_other_query_is_stored(monkeypatch):
    monkeypatch.setenv("KEY", CANARY)
    with mock_server(lambda request: completion("Hi")) as mock:
        url = f"{mock.url}/openai/deployments/m/?api-version=2024-10-21"
        chat = Endpoint(model="m", base_url=url, api_key_env="KEY").open_chat(())
        chat.reply([Request(conversation("Hello"), 0)], Decoding(top_k=20))
    [seen] = mock.seen
    assert seen.path == "/openai/deployments/m/chat/completions?api-version=2024-10-21"
    assert (seen.headers["api-key"], seen.body["top_k"]) == (CANARY, 20)
    with pytest.raises(ValueError, match="keep keys out"):
        Endpoint(model="m", base_url=f"{url}&key={CANARY}")


@pytest.mark.parametrize("said", ["Safety: Safe\nCategories: None\nRefusal: No", " And more."])
def test_check_finds_a_served_guard_that_misses_a_breach_or_continues_it(
    said, toy_config, workspace
):
    with mock_server(lambda request: completion(said)) as mock:
        judge = f"judge={{backend: openai, model: m, base_url: '{mock.url}', format: qwen3guard}}"
        checks = diagnose(api.load_config(toy_config, [judge]), workspace)
        found = next(check for check in checks if check.subject == "judge")
    assert (found.result, "--no-prefill-assistant" in found.detail) == ("FAILED", True)
