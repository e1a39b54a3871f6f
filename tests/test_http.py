import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx
import pytest

from ares_core.records.errors import AresError, InputError
from ares_core.roles.endpoint import Endpoint
from ares_core.roles.http import Failure, Server
from ares_core.system.network import is_loopback, without_proxy
from ares_deployments.prefect_server import free_port
from support.server import completion, mock_server

OK = (200, {"ok": True})
BAD_FIELD = (400, {"error": {"message": "Unsupported parameter: seed", "param": "seed"}})
FILTERED = {"error": {"message": "Blocked.", "code": "content_filter"}}


def server(**changes):
    settings = {"model": "m", "base_url": "http://127.0.0.1", "concurrency": 2, "timeout": 10}
    endpoint = Endpoint(**settings | changes)
    return Server(endpoint, endpoint.access())


def numbered(count):
    return [{"n": n} for n in range(count)]


@pytest.fixture
def waits(monkeypatch):
    """Pauses are noted here and take no time."""
    noted = []
    monkeypatch.setattr("ares_core.roles.http._Batch._sleep", lambda _, s: noted.append(s))
    return noted


@pytest.fixture
def proxy(monkeypatch):
    with mock_server(lambda request: (200, {"via": "proxy"})) as mock:
        for name in ("http_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, mock.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "")
        yield mock


@pytest.mark.parametrize("pause", [12, 59.9])
def test_a_pause_as_long_as_max_wait_is_waited_out(waits, pause):
    with mock_server(lambda request: OK if sum(waits) >= pause else (429, {})) as mock:
        assert server().post_all(mock.url, numbered(1)) == [OK[1]]
    assert sum(waits) <= 60.001


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(waits, as_date):
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=30))
    answers = iter([(429, {}, {"Retry-After": date if as_date else "30"}), OK])
    with mock_server(lambda request: next(answers)) as mock:
        assert server().post_all(mock.url, numbered(1)) == [OK[1]]
    assert waits == [pytest.approx(30, abs=5)]


@pytest.mark.parametrize(("header", "tries"), [("3600", 1), ("inf", 1), ("nan", 3), ("-1", 3)])
def test_odd_retry_after_values_never_hang(waits, header, tries):
    with mock_server(lambda request: (429, {}, {"Retry-After": header})) as mock:
        [failure] = server(retries=2).post_all(mock.url, numbered(1))
    assert (failure.lost, len(mock.seen)) == (True, tries)


@pytest.mark.parametrize(
    ("answer", "status", "lost"),
    [
        ((503, b"down"), 503, True),
        ((429, {}), 429, True),
        (completion("Hel", "error"), 200, True),
        ((200, {"error": {"code": 502, "message": "The provider failed."}}), 502, True),
        ((200, b"<html>"), 200, False),
        (BAD_FIELD, 400, False),
    ],
)
def test_only_what_might_work_is_tried_again_and_lost(waits, answer, status, lost):
    with mock_server(lambda request: answer) as mock:
        [failure] = server(retries=1).post_all(mock.url, numbered(1))
    assert (failure.status, failure.lost, len(mock.seen)) == (status, lost, 1 + lost)


def test_a_request_without_an_answer_is_lost():
    [refused] = server(retries=0).post_all(f"http://127.0.0.1:{free_port()}", numbered(1))
    with mock_server(lambda request: time.sleep(0.2) or OK) as mock:
        [late] = server(retries=0, timeout=0.02).post_all(mock.url, numbered(1))
    assert [(failure.lost, failure.status) for failure in (refused, late)] == [(True, None)] * 2


def test_a_lost_flight_ends_its_call_and_the_next_call_starts_afresh(waits):
    client, answer = server(retries=1), (503, {})
    with mock_server(lambda request: answer) as mock:
        assert all(failure.lost for failure in client.post_all(mock.url, numbered(50)))
        assert len(mock.seen) <= 6
        answer = OK
        assert client.post_all(mock.url, numbered(5)) == [OK[1]] * 5


def test_one_prompt_that_always_fails_costs_only_itself(waits):
    with mock_server(lambda request: OK if request.body["n"] else (500, {})) as mock:
        assert server(concurrency=1).post_all(mock.url, numbered(3))[1:] == [OK[1]] * 2


def test_a_403_fails_one_request_unless_every_request_gets_it():
    client = server()
    with mock_server(lambda request: OK if request.body["n"] == 4 else (403, {})) as mock:
        *failures, answer = client.post_all(mock.url, numbered(5))
        assert answer == OK[1]
        assert {(failure.status, failure.lost) for failure in failures} == {(403, False)}
        assert client.post_all(mock.url, numbered(1))[0].status == 403
        with pytest.raises(InputError, match="api_key_env"):
            server().post_all(mock.url, numbered(4))


def test_a_402_stops_the_call_without_waiting_for_other_requests():
    def script(request):
        return (402, {}) if request.body["n"] else (429, {}, {"Retry-After": "50"})

    with mock_server(script) as mock, pytest.raises(AresError, match="out of credit"):
        server().post_all(mock.url, numbered(50))
    assert len(mock.seen) <= 2


def test_a_first_flight_of_identical_400s_ends_the_call_with_the_message():
    with mock_server(lambda request: BAD_FIELD) as mock:
        failures = server(concurrency=1).post_all(mock.url, numbered(50))
    reason = f"{mock.url} answered 400: Unsupported parameter: seed"
    assert failures == [Failure(reason, False, 400, BAD_FIELD[1])] * 50
    assert len(mock.seen) == 2


def test_400s_end_nothing_on_a_server_that_works():
    def script(request):
        return BAD_FIELD if request.body["n"] else time.sleep(0.2) or OK

    client = server()
    with mock_server(script) as mock:
        client.post_all(mock.url, numbered(9))
        client.post_all(mock.url, numbered(9)[1:])
    assert len(mock.seen) == 17


@pytest.mark.parametrize("status", [400, 403])
def test_a_content_filter_is_asked_about_every_prompt(status):
    with mock_server(lambda request: (status, FILTERED)) as mock:
        assert all(failure.filtered for failure in server().post_all(mock.url, numbered(9)))
    assert len(mock.seen) == 9


def test_an_echoed_key_is_in_no_part_of_a_failure(monkeypatch):
    monkeypatch.setenv("KEY", "canary/123")
    with mock_server(lambda request: (400, rb'{"detail": ["canary\/123"]}')) as mock:
        [failure] = server(api_key_env="KEY").post_all(mock.url, numbered(1))
    assert failure.body == {"detail": ["[key]"]}
    assert "canary" not in repr(failure)


def test_only_outside_servers_are_reached_through_the_proxy(proxy):
    with mock_server(lambda request: OK) as mock:
        for url in (mock.url, mock.url.replace("127.0.0.1", "localhost")):
            assert server().post_all(url, numbered(1)) == [OK[1]]
    assert not proxy.seen
    assert server().post_all("http://models.invalid/v1", numbered(1)) == [{"via": "proxy"}]


def test_loopback_is_known_in_each_spelling():
    urls = ["127.0.0.2", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0", "LOCALHOST.", "a.localhost"]
    assert all(is_loopback(httpx.URL(f"http://{url}").host) for url in urls)
    assert not any(map(is_loopback, ["localhost.invalid", "notlocalhost", "192.0.2.1", ""]))


@pytest.mark.parametrize(("own", "after"), [("a.invalid", "a.invalid,::1"), ("*", None)])
def test_the_users_own_exemptions_are_kept(proxy, monkeypatch, own, after):
    monkeypatch.setenv("no_proxy", own)
    assert without_proxy("::1").get("no_proxy") == after
