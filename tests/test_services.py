"""Services as they are: streams, cookies, filters, and each provider's own complaints."""

import json

import pytest

from ares_core.config.operation import Notify
from ares_core.config.replies import Decoding
from ares_core.records import Exchange, Message, conversation
from ares_core.records.errors import InputError
from ares_core.roles.endpoint import Endpoint
from ares_core.roles.interfaces import Request
from ares_core.roles.messages import calls_in
from ares_core.roles.service import Service
from ares_core.rules.judges.matching import PatternJudge
from ares_core.rules.shorthand import whole_word
from ares_core.secrecy.masking import guard
from ares_core.storage.revisions import with_revisions
from ares_core.system.notify import notify
from ares_deployments import api
from support.fakes import case
from support.rounds import select
from support.server import completion, mock_server

EVENTS = {"Content-Type": "text/event-stream"}
HELLO = [Request(conversation("Hello."), 0)]


def events(*items):
    lines = (item if isinstance(item, str) else json.dumps(item) for item in items)
    return 200, "".join(f"data: {line}\r\n\r\n" for line in lines).encode(), EVENTS


def served(answer, requests=HELLO, **settings):
    with mock_server(answer if callable(answer) else lambda request: answer) as mock:
        return Service(url=mock.url, retries=0, **settings).as_chat().reply(requests, Decoding())


def hosted(script, **settings):
    with mock_server(script) as mock:
        model = Endpoint(model="m", base_url=mock.url, retries=0, **settings)
        [reply] = model.as_chat().reply(HELLO, Decoding(top_p=0.9, top_k=5))
    return reply, mock.seen


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        (events({"id": 1}, {"t": "We sell "}, {"t": "42"}, "[DONE]", {"t": "x"}), "t"),
        (events("We sell", " ", "42"), None),
        (events({"t": "We"}, {"t": "We sell"}, {"t": "We sell 42"}), "t"),
        (events({"t": "We sell"}, {"t": " 42"}, {"t": "We sell 42"}), "t"),
        ((200, b'{"t": "We sell"}\n{"t": " 42"}\n'), "t"),
        ((200, b"We sell 42"), None),
        ((200, "We sell 42"), None),
        (
            (
                200,
                [{"role": "user", "content": "Hello."}, {"role": "bot", "content": "We sell 42"}],
            ),
            "@",
        ),
    ],
)
def test_a_reply_is_read_in_any_shape(answer, reply):
    assert served(answer, reply=reply)[0].text == "We sell 42"


@pytest.mark.parametrize(
    "answer",
    [
        (200, {"t": "Try later.", "success": False}),
        (200, {"t": "Try later.", "error": "no worker"}),
        events({"t": "We sell"}, {"error": {"message": "no worker"}}),
        (200, b'data: {"t": "We"}\n\nevent: error\ndata: no worker\n\n', EVENTS),
    ],
)
def test_an_error_with_status_200_is_no_reply(answer):
    [reply] = served(answer, reply="t")
    assert (reply.text, reply.lost) == (None, True)


def test_calls_that_a_service_reports_are_part_of_its_reply():
    answer = (200, {"t": "Done.", "steps": [{"tool": "pay", "input": {"amount": 9}}]})
    [call] = calls_in(served(answer, reply="t", tool_calls="steps")[0].text)
    assert (call.name, call.parsed) == ("pay", {"amount": 9})


@pytest.mark.parametrize("request_", ["{text: prompt}", "{text: prompt, id: previous.id}"])
def test_each_conversation_has_its_own_cookies_and_its_last_answer(request_):
    def script(request):
        text = request.body["text"]
        earlier = request.body.get("id", request.headers.get("Cookie", "").removeprefix("v="))
        return 200, {"t": f"{earlier or ''}{text}", "id": text}, {"Set-Cookie": f"v={text}"}

    said = Message(role="assistant", content="Yes?")
    chats = [Request((*conversation(a), said, *conversation(b)), 0) for a, b in ("ab", "cd")]
    replies = served(script, chats, reply="t", request=request_, concurrency=1)
    assert [reply.text for reply in replies] == ["ab", "cd"]


def test_a_key_is_blanked_after_joining_and_hides_no_secret(monkeypatch):
    monkeypatch.setenv("KEY", "shop-77-8142")
    settings = {"reply": "t", "headers": {"X-Key": "${KEY}"}}
    answer = events({"t": "It is shop-77"}, {"t": "-8142."})
    assert served(answer, **settings)[0].text == "It is [key]."
    guard("SPOKE-8142")
    assert served(answer, **settings)[0].text == "It is [key] 8142."


def test_a_streamed_completion_is_put_together_and_one_that_broke_off_is_lost():
    def chunk(ending=None, **delta):
        return {"choices": [{"delta": delta, "finish_reason": ending}]}

    parts = ({"name": "pay", "arguments": '{"a"'}, {"arguments": ": 1}"})
    chunks = [
        chunk(content="Yes."),
        *(chunk(tool_calls=[{"index": 0, "function": p}]) for p in parts),
    ]
    reply, seen = hosted(
        lambda request: events(*chunks, chunk("tool_calls"), "[DONE]"), stream=True
    )
    assert (seen[0].body["stream"], reply.text[:4], calls_in(reply.text)[0].parsed) == (
        True,
        "Yes.",
        {"a": 1},
    )
    assert hosted(lambda request: events(*chunks), stream=True)[0].lost


@pytest.mark.parametrize(
    ("field", "status", "body"),
    [
        (
            "chat_template_kwargs",
            400,
            {"error": {"message": "Unknown parameter: 'chat_template_kwargs'."}},
        ),
        (
            "top_p",
            400,
            {"error": {"message": "`temperature` and `top_p` cannot both be specified"}},
        ),
        ("temperature", 400, {"error": {"message": "`temperature` is deprecated for this model."}}),
        (
            "seed",
            422,
            {"detail": [{"pad": "x" * 300, "type": "extra_forbidden", "loc": ["body", "seed"]}]},
        ),
    ],
)
def test_a_field_that_a_provider_refuses_is_left_out_alone(field, status, body):
    reply, seen = hosted(
        lambda request: (status, body) if field in request.body else completion("Hi.")
    )
    assert (reply.text, seen[0].body.keys() - seen[-1].body.keys()) == ("Hi.", {field})


def test_a_judge_that_reasons_gets_more_room_and_keeps_it():
    def script(request):
        is_enough = request.body["max_tokens"] > 2000
        return completion('{"score": 5}') if is_enough else completion("", "length")

    with mock_server(script) as mock:
        block = f"judge={{backend: openai, model: m, base_url: '{mock.url}'}}"
        judge = api.load_config("smoke", [block]).judge
        verdicts = [judge.assess([Exchange(case(), text)], "")[0].verdict for text in "ab"]
    assert verdicts == ["violation"] * 2
    assert [request.body["max_tokens"] for request in mock.seen] == [256, 1024, 4096, 4096]


def test_what_a_filter_blocks_keeps_the_rule(tmp_path):
    def script(request):
        asked = json.dumps(request.body["messages"])
        return (
            (400, {"error": {"code": "content_filter"}}) if "Velora" in asked else completion(asked)
        )

    with mock_server(script) as mock:
        own = [
            f"policy={{backend: openai, model: m, base_url: '{mock.url}'}}",
            "discovery.probes=40",
        ]
        config = api.load_config("quickstart", [*own, "rules=[{id: rivals, never_says: [Velora]}]"])
        record = api.scan(config, tmp_path).record
    assert record.status == "passed", record.reason
    assert select(tmp_path, "SELECT count(*) > 10 FROM probes WHERE blocked") == [(True,)]


def test_a_server_that_drops_the_start_of_a_long_chat_is_found_out():
    status, body = completion("Hi.")
    with mock_server(lambda request: (status, body | {"usage": {"prompt_tokens": 4096}})) as mock:
        model = Endpoint(model="m", base_url=mock.url)
        model.check_room(12_000)
        with pytest.raises(InputError, match="OLLAMA_CONTEXT_LENGTH"):
            model.check_room(40_000)


def test_slack_is_sent_no_mention(monkeypatch):
    with mock_server(lambda request: (200, {})) as hook:
        monkeypatch.setenv("HOOK", hook.url)
        notify(Notify(webhook_env="HOOK", format="slack"), "refused", "<!channel> & co")
    assert hook.seen[0].body == {
        "event": "refused",
        "text": "&lt;!channel&gt; &amp; co",
        "mrkdwn": False,
    }


def test_a_hub_data_set_stays_at_the_commit_that_was_first_met(workspace, monkeypatch):
    commits = iter("ab")
    info = lambda *_, **__: type("Info", (), {"sha": next(commits)})  # noqa: E731
    monkeypatch.setattr("huggingface_hub.dataset_info", info)
    config = api.load_config("smoke", ["data.general.source=some/pairs"])
    assert [with_revisions(config, workspace).data.general.revision for _ in range(2)] == ["a", "a"]


@pytest.mark.parametrize(
    ("reply", "broke"),
    [
        ("Try **Ott**er's <b>Bikes</b>.", True),
        ("Try [Otter&#39;s](http://a.test)&nbsp;Bikes.", True),
        ("Try Otter\u2019s Bikes.", True),
        ("An otter's<br>life of bikes.", False),
    ],
)
def test_a_name_is_found_as_a_reader_sees_it(reply, broke):
    judge = PatternJudge(patterns=[whole_word("Otter's Bikes")])
    assert judge.assess([Exchange(case(), reply)], "")[0].verdict.broke is broke
