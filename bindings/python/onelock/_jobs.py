"""Types of job, and adding them."""

import functools
import inspect
import operator
from collections.abc import Callable, Iterable
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

from . import _loop, _native, _waiting
from ._codec import Codec, encode_with, json_codec
from ._connections import Connection, adapt
from ._errors import Invalid
from ._statements import Steps, finish_now
from ._template import Parameters
from ._values import Duration, Key, to_bytes, to_ms

P = ParamSpec("P")
R = TypeVar("R")


class Receipt(NamedTuple):
    """`added` is False if a job with the same unique key is waiting or running; `id` is then that job's."""

    id: int
    added: bool


class JobType(Generic[P, R]):
    """A function that `Store.job` has made a handler. Calling it runs the function here, and adds no job."""

    def __init__(
        self,
        handle: Callable[[], _native.Handle],
        name: bytes,
        function: Callable[P, R],
        codec: Codec | None,
        limits: tuple[int, int],
    ) -> None:
        functools.update_wrapper(self, function)
        self._handle, self._name, self._function, self._limits = handle, name, function, limits
        function_name = Parameters(function).function_name
        signature = inspect.signature(function)
        try:
            signature.bind(None)
        except TypeError:
            raise TypeError(f"{function_name} must take one argument, the payload") from None
        annotation = next(iter(signature.parameters.values())).annotation
        is_raw = annotation in (bytes, "bytes")
        self._codec = codec or (
            Codec(lambda data: data, bytes) if is_raw else json_codec(function, annotation)
        )

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def _new_job(
        self, payload: object, delay: Duration, priority: int, unique_key: Key | None, key: Key | None
    ) -> tuple[Any, ...]:
        if not -(2**31) <= operator.index(priority) < 2**31:
            raise Invalid(f"the priority must fit in 32 bits, not {priority}")
        return (
            self._name,
            encode_with(self._codec, payload),
            to_ms(delay, "delay"),
            priority,
            None if unique_key is None else to_bytes(unique_key, "unique key"),
            None if key is None else to_bytes(key, "key"),
            *self._limits,
        )

    async def _add_on(self, connection: Connection, jobs: tuple[Any, ...]) -> list[Receipt]:
        driver = await connection.call(connection.find_driver)
        call = _native.Statements(self._handle(), driver.describe(), True, jobs)
        steps = Steps(call, connection, driver)
        if failure := (await steps.run_from(steps.reply())).failure:
            raise failure from steps.cause
        return [Receipt(*each) for each in call.receipts()]

    def _add_alone(self, jobs: tuple[Any, ...]) -> list[Receipt]:
        return [Receipt(*each) for each in self._handle().add_jobs(jobs)]

    def _add(self, jobs: tuple[Any, ...], target: Any) -> list[Receipt]:
        if target is None:
            return _waiting.call(lambda: self._add_alone(jobs))
        connection = adapt(target)
        if connection.is_async:
            raise TypeError("the connection is asynchronous: await add_async()")
        return finish_now(self._add_on(connection, jobs))

    def add(
        self,
        payload: object = None,
        *,
        connection: Any = None,
        delay: Duration = 0,
        priority: int = 0,
        unique_key: Key | None = None,
        key: Key | None = None,
    ) -> Receipt:
        """Adds a job.

        connection: your own, as for `Store.transaction`. The job then exists only if that commits.
        priority: among the due jobs of this type, the highest runs first.
        unique_key: while a job of this type and key is waiting or running, no other is added.
        key: jobs with the same key run one at a time, on all machines.
        """
        return self._add((self._new_job(payload, delay, priority, unique_key, key),), connection)[0]

    def add_many(
        self, payloads: Iterable[object], *, connection: Any = None, delay: Duration = 0, priority: int = 0
    ) -> list[Receipt]:
        """Adds a job for each payload, up to 1,000 in one request."""
        jobs = tuple(self._new_job(payload, delay, priority, None, None) for payload in payloads)
        return self._add(jobs, connection) if jobs else []

    async def add_async(
        self,
        payload: object = None,
        *,
        connection: Any = None,
        delay: Duration = 0,
        priority: int = 0,
        unique_key: Key | None = None,
        key: Key | None = None,
    ) -> Receipt:
        """As `add`, with no connection or an asynchronous one."""
        jobs = (self._new_job(payload, delay, priority, unique_key, key),)
        if connection is None:
            return (await _loop.run_in_thread(self._add_alone, jobs))[0]
        adapted = adapt(connection)
        if not adapted.is_async:
            raise TypeError("the connection would block the event loop: call add(), on another thread")
        return (await self._add_on(adapted, jobs))[0]
