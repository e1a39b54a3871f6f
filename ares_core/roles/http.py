"""Requests to an inference server: bounded, patient, and careful with the key."""

import os
import random
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx

from ares_core.config.roles import Endpoint
from ares_core.records.errors import InputError, first_line

_TRANSIENT = {408, 409, 425, 429}
_MISCONFIGURED = {
    401: "Set api_key_env to a variable that holds a valid key.",
    403: "Set api_key_env to a variable that holds a valid key.",
    404: "Check base_url (it usually ends in /v1) and the model's name.",
}
_FIRST_WAIT_SECONDS = 0.5
_REST_SECONDS = 60


class Failure(NamedTuple):
    reason: str


class Server:
    def __init__(self, config: Endpoint) -> None:
        self._config = config
        self._key = _read_key(config)
        self._lock = threading.Lock()
        self._failures_in_a_row = 0
        self._rest: tuple[float, Failure] | None = None

    def post_all(self, url: str, bodies: Sequence[dict[str, Any]]) -> list[Any]:
        """Return the decoded answer to each body, or a `Failure`."""
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        limits = httpx.Limits(max_connections=self._config.concurrency)
        pool = ThreadPoolExecutor(self._config.concurrency)
        with httpx.Client(headers=headers, timeout=self._config.timeout, limits=limits) as client:
            try:
                return list(pool.map(lambda body: self._post(client, url, body), bodies))
            finally:
                pool.shutdown(wait=False, cancel_futures=True)

    def redact(self, text: str) -> str:
        """Servers echo keys in their errors, and everything they send may be stored."""
        return text.replace(self._key, "[key]") if self._key else text

    def _post(self, client: httpx.Client, url: str, body: dict[str, Any]) -> Any:
        waited = 0.0
        for attempt in range(self._config.retries + 1):
            if (rest := self._rest) and time.monotonic() < rest[0]:
                return rest[1]
            wait = _FIRST_WAIT_SECONDS * 2**attempt * random.uniform(1, 1.25)
            try:
                response = client.post(url, json=body)
            except httpx.RequestError as error:
                failure = Failure(
                    self.redact(f"{url}: {type(error).__name__}: {first_line(error)}")
                )
            else:
                if not (response.status_code in _TRANSIENT or response.is_server_error):
                    self._count(None)
                    return self._decode(response)
                failure = self._describe(response)
                wait = max(wait, _retry_after(response))
            waited += wait
            if attempt == self._config.retries or waited > self._config.max_wait:
                break
            time.sleep(wait)
        self._count(failure)
        return failure

    def _count(self, failure: Failure | None) -> None:
        """Once a whole flight of requests has run out of tries, leave the server alone a while."""
        with self._lock:
            self._failures_in_a_row = self._failures_in_a_row + 1 if failure else 0
            if failure and self._failures_in_a_row >= max(self._config.concurrency, 2):
                self._rest = (time.monotonic() + _REST_SECONDS, failure)

    def _decode(self, response: httpx.Response) -> Any:
        if remedy := _MISCONFIGURED.get(response.status_code):
            raise InputError(f"{self._describe(response).reason}. {remedy}")
        if response.is_success:
            with suppress(ValueError):
                return response.json()
        return self._describe(response)

    def _describe(self, response: httpx.Response) -> Failure:
        text = " ".join(self.redact(response.text).split())[:200]
        return Failure(f"{response.url} answered {response.status_code}: {text}")


def _read_key(config: Endpoint) -> str | None:
    if config.api_key_env is None:
        return None
    key = os.environ.get(config.api_key_env, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise InputError(
            f"The environment variable {config.api_key_env} does not hold a key. "
            "Export it, or remove api_key_env."
        )
    return key


def _retry_after(response: httpx.Response) -> float:
    """The header holds either seconds or a date."""
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    return 0
