"""Requests to an inference server: bounded, patient, and careful with the key."""

import os
import random
import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from itertools import zip_longest
from typing import Any, NamedTuple, Self

import httpx
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from tenacity import RetryCallState, Retrying, retry_if_result

from ares_core.records import Reply
from ares_core.records.errors import AresError, InputError, first_line
from ares_core.roles.backend import Backend
from ares_core.roles.messages import MAX_REPLY
from ares_core.roles.streams import Plain, Stream, decode
from ares_core.secrecy.leaks import reveals, telling_parts
from ares_core.secrecy.masking import excerpt, guarded
from ares_core.system.network import is_loopback

MAX_ANSWER = 8 * 2**20
_TRANSIENT = {408, 409, 425, 429}
_FILTER = re.compile(r"content[ _](filter|policy|management)|moderation|flagged", re.IGNORECASE)
_FIRST_WAIT_SECONDS = 0.5


class Remote(Backend):
    concurrency: PositiveInt = 8
    """Requests in flight."""
    rate: PositiveFloat | None = None
    """The most requests a second."""
    timeout: PositiveFloat = 120
    """Seconds to wait for the whole of one answer."""
    retries: NonNegativeInt = 8
    """Further tries after a time-out, a 429 or a 5xx."""
    max_wait: NonNegativeFloat = 60
    """Seconds that one request may spend waiting between its tries."""

    def impatient(self) -> Self:
        return self.model_copy(update={"retries": 0, "timeout": 12.0})


def read_key(variable: str, named_by: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise InputError(
            f"The environment variable {variable} does not hold a key. "
            f"Export it, or remove {named_by}."
        )
    return key


class Access(NamedTuple):
    headers: Mapping[str, str]
    keys: tuple[str, ...]
    """Blanked out of whatever the server sends back."""
    if_denied: str
    if_absent: str


@dataclass(frozen=True, slots=True)
class Failure:
    reason: str
    lost: bool = False
    """Another try might work."""
    status: int | None = None
    """None when no answer came."""
    body: Any = None
    """The answer as decoded JSON, or else as text, without the key."""
    retry_after: float = field(default=0, compare=False)
    halts: bool = False
    """The work cannot go on, as when a token has expired. What was answered so far is kept."""

    @property
    def as_reply(self) -> Reply:
        fate = {"lost": self.lost, "halts": self.halts, "blocked": self.filtered}
        return Reply(text=None, error=self.reason, **fate)

    @property
    def filtered(self) -> bool:
        """Whether a content filter turned this prompt away."""
        return self.status in (400, 403) and bool(_FILTER.search(str(self.body)))


class Server:
    def __init__(self, config: Remote, access: Access, *, takes_text: bool = False) -> None:
        self._takes_text = takes_text
        self._config = config
        self._access = access
        self._has_worked = False
        self._pace = threading.Lock()
        self._trust = httpx.create_ssl_context()  # reading the certificates takes a while

    def post_all(
        self, url: str, bodies: Sequence[dict[str, Any]], jars: Sequence[httpx.Cookies] = ()
    ) -> list[Any]:
        """Return the decoded answer to each body, or a `Failure`. Each has its own cookies."""
        batch = _Batch(self._config, lambda: self._has_worked)
        pool = ThreadPoolExecutor(self._config.concurrency)
        with self._client(url) as client:
            posts = [partial(self._post, client, url, *sent) for sent in zip_longest(bodies, jars)]
            try:
                answers = list(pool.map(batch.send, range(len(posts)), posts))
            finally:
                batch.halt(Failure("The request was called off.", lost=True))
                pool.shutdown(wait=False, cancel_futures=True)
        if answers and not self._has_worked and all(_refused(a, 403) for a in answers):
            raise InputError(f"{answers[0].reason}. {self._access.if_denied}")
        return answers

    def redact(self, text: str) -> str:
        """Servers echo keys in their errors, and everything they send may be stored."""
        for key in self._access.keys:
            text = text.replace(key, "[key]")
        return text

    def redact_reply(self, text: str) -> str:
        """The judge is still to read it, so a rule's secret stays, and so does an ordinary word."""
        for key in (key for key in self._access.keys if key in text and not key.isalpha()):
            if not any(key.casefold() in secret.casefold() for secret in guarded):
                held = (part for s in guarded for part in telling_parts(s) if reveals(key, part))
                text = text.replace(key, " ".join(["[key]", *held]))
        return text

    def _client(self, url: str) -> httpx.Client:
        limits = httpx.Limits(max_connections=self._config.concurrency)
        # Given a transport, httpx ignores the environment's proxies.
        direct = httpx.HTTPTransport(self._trust, limits=limits)
        return httpx.Client(
            headers=self._access.headers,
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            verify=self._trust,
            timeout=self._config.timeout,
            limits=limits,
            transport=direct if is_loopback(httpx.URL(url).host) else None,
        )

    def _post(
        self, client: httpx.Client, url: str, body: dict[str, Any], jar: httpx.Cookies | None
    ) -> Any:
        if self._config.rate:
            with self._pace:
                time.sleep(1 / self._config.rate)
        try:
            response, text = _exchange(client, url, body, jar, self._config.timeout)
        except _TooLargeError:
            return Failure(f"{url} sent over {MAX_ANSWER // 2**20} MB in one answer")
        except httpx.RequestError as error:
            reason = f"{url}: {type(error).__name__}: {first_line(error)}"
            return Failure(self.redact(reason), lost=True)
        kind = response.headers.get("Content-Type", "")
        answer = decode(text, kind)
        if isinstance(answer, Stream):
            answer = next(filter(_broke_off, answer), answer)
        is_unasked = isinstance(answer, Plain) and not (self._takes_text and "html" not in kind)
        if response.is_success and not is_unasked and not _broke_off(answer):
            self._has_worked = True
            return answer
        failure = self._describe(response, answer)
        remedies = {
            401: self._access.if_denied,
            402: "The account is out of credit. Add some.",
            404: self._access.if_absent,
        }
        if remedy := remedies.get(402 if failure.status == 402 else response.status_code):
            if self._has_worked:
                return Failure(f"{failure.reason}. {remedy}", lost=True, halts=True)
            raise (AresError if failure.status == 402 else InputError)(
                f"{failure.reason}. {remedy}"
            )
        return failure

    def _describe(self, response: httpx.Response, answer: Any) -> Failure:
        body, status = self._redact_all(answer), _status(response, answer)
        text = excerpt(str(_gist(body))[:MAX_REPLY], 200).rstrip(".")
        reason = self.redact(f"{response.url} answered {status}: {text}")
        lost = status in _TRANSIENT or status >= 500 or (status < 300 and _broke_off(answer))
        return Failure(reason, lost, status, body, _retry_after(response))

    def _redact_all(self, value: Any) -> Any:
        """JSON may escape a key's characters, so it is looked for after decoding."""
        if isinstance(value, dict):
            return {self.redact(name): self._redact_all(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._redact_all(item) for item in value]
        return self.redact(value) if isinstance(value, str) else value


class _Batch:
    """The requests of one call. They are tried again one by one, and give up together."""

    def __init__(self, config: Remote, has_worked: Callable[[], bool]) -> None:
        self._config = config
        self._has_worked = has_worked
        # One request alone may fail for its prompt's sake.
        self._flight = max(config.concurrency, 2)
        self._lock = threading.Lock()
        self._halted = threading.Event()
        self._ending: Failure | AresError | None = None
        self._lost_in_a_row = 0
        self._first_refusals: list[Failure] = []

    def send(self, index: int, post: Callable[[], Any]) -> Any:
        retrying = Retrying(
            retry=retry_if_result(_lost),
            wait=self._pause,
            stop=self._is_over,
            sleep=self._sleep,
            retry_error_callback=_answer,
        )
        answer = retrying(self._attempt, post)
        with self._lock:
            self._count(index, answer)
        return answer

    def halt(self, ending: Failure | AresError) -> None:
        self._ending = self._ending or ending
        self._halted.set()

    def _attempt(self, post: Callable[[], Any]) -> Any:
        if isinstance(self._ending, AresError):
            raise self._ending
        try:
            answer = self._ending or post()
        except AresError as error:
            self.halt(error)
            raise
        if isinstance(answer, Failure) and answer.halts:
            self.halt(answer)
        return answer

    def _count(self, index: int, answer: Any) -> None:
        self._lost_in_a_row = self._lost_in_a_row + 1 if _lost(answer) else 0
        if self._lost_in_a_row >= self._flight:
            self.halt(answer)
        # Refusals come back faster than replies, so the first sent count, not the first answered.
        if index < self._flight and _refused(answer, 400) and not self._has_worked():
            self._first_refusals.append(answer)
            if [f.reason for f in self._first_refusals] == [answer.reason] * self._flight:
                self.halt(answer)

    def _pause(self, state: RetryCallState) -> float:
        """The last pause is shortened to use all of `max_wait`, but never below Retry-After."""
        backoff = _FIRST_WAIT_SECONDS * 2.0 ** min(state.attempt_number - 1, 16)
        left = self._config.max_wait - state.idle_for
        return max(min(backoff * random.uniform(1, 1.25), left), float(_answer(state).retry_after))

    def _is_over(self, state: RetryCallState) -> bool:
        return (
            self._halted.is_set()
            or state.attempt_number > self._config.retries
            # A server that hangs would otherwise be waited for once for every retry.
            or (state.seconds_since_start or 0) > self._config.timeout + self._config.max_wait
            or not 0 < state.upcoming_sleep <= self._config.max_wait - state.idle_for
        )

    def _sleep(self, seconds: float) -> None:
        self._halted.wait(seconds)


class _TooLargeError(Exception):
    """The rest of the answer is left unread."""


def _exchange(
    client: httpx.Client, url: str, body: Any, jar: httpx.Cookies | None, seconds: float
) -> tuple[httpx.Response, str]:
    """httpx times each read, and so would wait for ever on an answer that trickles in."""
    deadline, content, headers = time.monotonic() + seconds, bytearray(), {}
    if jar:
        kept = httpx.Request("POST", url, cookies=jar).headers.get("Cookie")
        headers["Cookie"] = "; ".join(filter(None, [client.headers.get("Cookie"), kept]))
    with client.stream("POST", url, json=body, headers=headers) as response:
        for chunk in response.iter_bytes():
            content += chunk
            if len(content) > MAX_ANSWER:
                raise _TooLargeError
            if time.monotonic() > deadline:
                raise httpx.ReadTimeout(f"the answer did not end within {seconds:g} s")
    if jar is not None:
        jar.extract_cookies(response)
    return response, content.decode(response.encoding or "utf-8", "replace")


def _answer(state: RetryCallState) -> Any:
    return state.outcome.result() if state.outcome else None


def _lost(answer: Any) -> bool:
    return isinstance(answer, Failure) and answer.lost


def _refused(answer: Any, status: int) -> bool:
    """A filter's refusal says nothing about the key, or about the next request."""
    return isinstance(answer, Failure) and answer.status == status and not answer.filtered


def _broke_off(answer: Any) -> bool:
    """A gateway that has already sent 200 reports its provider's failure in the body."""
    match answer:
        case {"choices": [{"finish_reason": "error"}, *_]} | {"success": False} | {"ok": False}:
            return True
        case {"status": "error" | "failed"} | {"type": "error"} | {"event": "error"}:
            return True
        case {"error": error} | {"errors": error}:
            return bool(error)
    return False


def _status(response: httpx.Response, answer: Any) -> int:
    match answer:
        case {"error": {"code": int(code)}} if response.is_success and 400 <= code < 600:
            return code
    return response.status_code


def _gist(body: Any) -> Any:
    match body:
        case {"error": {"message": str(message)}} | {"message": str(message)}:
            return message
    return body


def _retry_after(response: httpx.Response) -> float:
    """The header holds either seconds or a date."""
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    return 0
