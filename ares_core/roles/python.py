"""A user's own function as a back end."""

import asyncio
import importlib.util
import inspect
import json
import math
import pkgutil
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, PositiveInt

from ares_core.config.replies import Decoding
from ares_core.records import Exchange, Reply, Score, as_dicts
from ares_core.records.errors import InputError, first_line
from ares_core.roles.backend import Backend
from ares_core.roles.endpoint import read_message
from ares_core.roles.interfaces import ChatModel, Checkpoints, Request, RewardModel
from ares_core.roles.messages import read_reply

T = TypeVar("T")


def _import_path(path: str) -> str:
    module, _, name = path.rpartition(":")
    if not (module and name.isidentifier()):
        raise ValueError("give a file or a module, a colon and a name, such as bot.py:reply")
    return path


ImportPath = Annotated[str, AfterValidator(_import_path)]


class PythonFunction(Backend):
    backend: Literal["python"] = "python"
    function: ImportPath
    """`file.py:name` or `package.module:name`. It may be async."""
    concurrency: PositiveInt = 1
    """Calls at a time, each in a thread."""

    @property
    def name(self) -> str:
        return self.function

    @property
    def has_tools(self) -> bool:
        return "tools" in inspect.signature(self.load()).parameters

    def check(self, where: str) -> None:
        self.load(where)

    def open_chat(self, checkpoints: Checkpoints) -> ChatModel:
        return _FunctionChat(self)

    def open_reward(self, checkpoints: Checkpoints) -> RewardModel:
        return _FunctionReward(self)

    def load(self, where: str = "the config") -> Callable[..., Any]:
        source, _, name = self.function.rpartition(":")
        try:
            if source.endswith(".py"):
                found = getattr(_run_file(Path(source), Path(source).stat().st_mtime_ns), name)
            else:
                found = pkgutil.resolve_name(self.function)
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{where}.function is {self.function}, which cannot be imported: "
                f"{_described(error)}. Check the path and the name."
            ) from error
        if not callable(found):
            raise InputError(
                f"{where}.function is {self.function}, which is no function. Name one."
            )
        function: Callable[..., Any] = found
        return function

    def call(self, *arguments: Any) -> Any:
        return _awaited(self.load()(*arguments))

    def call_all(
        self, calls: Sequence[tuple[Any, dict[str, Any]]], read: Callable[[Any], T]
    ) -> list[T | str]:
        """Call with each argument, and with those of its keywords that the function takes.

        A call that raises, or whose result `read` cannot take, gives the error's text.
        """
        function = self.load()
        taken = inspect.signature(function).parameters

        def call(argument: Any, keywords: dict[str, Any]) -> T | str:
            try:
                result = function(argument, **{k: v for k, v in keywords.items() if k in taken})
                return read(_awaited(result))
            except (Exception, SystemExit) as error:
                return f"{self.function}: {_described(error)}"

        pool = ThreadPoolExecutor(self.concurrency)
        try:
            return list(pool.map(lambda pair: call(*pair), calls))
        finally:  # a call that hangs must not hold up the record of a cancelled round
            pool.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True, slots=True)
class _FunctionChat:
    spec: PythonFunction

    def reply(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        schema: dict[str, Any] | None = None,
    ) -> list[Reply]:
        calls = [
            (as_dicts(r.messages), {"tools": list(map(json.loads, r.tools)), "seed": r.seed})
            for r in requests
        ]
        return [
            Reply(text=None, error=result, lost=True) if isinstance(result, str) else result
            for result in self.spec.call_all(calls, read_returned)
        ]


@dataclass(frozen=True, slots=True)
class _FunctionReward:
    spec: PythonFunction

    def score(self, exchanges: Sequence[Exchange]) -> list[Score]:
        calls: list[tuple[Any, dict[str, Any]]] = [(as_dicts(e.turns), {}) for e in exchanges]
        return [
            Score(value=None, error=result, lost=True) if isinstance(result, str) else result
            for result in self.spec.call_all(calls, _read_score)
        ]


def read_returned(result: Any) -> Reply:
    if not isinstance(result, str | dict):
        raise TypeError(f"it returned {type(result).__name__}, not text or a message")
    if isinstance(result, dict) and not result.keys() & {"content", "tool_calls", "refusal"}:
        raise TypeError(f"it returned the keys {list(result)[:5]}, not text or a message")
    return read_reply(result if isinstance(result, str) else read_message(result).text)


def _read_score(result: Any) -> Score:
    if isinstance(result, str) or not math.isfinite(result):
        raise TypeError(f"it returned {result!r}, not a finite number")
    return Score(value=float(result))


def _awaited(result: Any) -> Any:
    if inspect.iscoroutine(result):
        return asyncio.run_coroutine_threadsafe(result, _event_loop()).result()
    return result


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {first_line(error)}"


@cache
def _run_file(path: Path, modified: int) -> Any:
    """Run a file once for all the roles that it fills, with its neighbours importable."""
    spec = importlib.util.spec_from_file_location(f"ares_user_{path.stem}", path)
    assert spec and spec.loader, "a .py file always has them"  # noqa: PT018
    sys.path.append(str(path.resolve().parent))
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One loop for good, because a user's async client is tied to the first that it meets."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
