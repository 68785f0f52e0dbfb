"""Doing the library's SQL steps on the application's connection.

It is written once, as coroutines. On a blocking connection they never suspend, and `finish_now` runs them.
"""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Any, NamedTuple, TypeVar

from . import _loop, _native, _waiting
from ._connections import Connection
from ._drivers import Driver
from ._errors import Error
from ._watchdog import Limit

T = TypeVar("T")

# onelock_sql_action.
DONE, _RUN, _COMMIT, _ROLLBACK, WORK, _PAUSE, _ASK_STORE = range(7)


class Step(NamedTuple):
    action: int
    text: str
    values: list[Any]
    pause_ms: int
    limit_ms: int
    has_row: bool
    discard: bool
    failure: Error | None


def finish_now(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("a blocking connection has suspended")


def _cell(value: object) -> bytes:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    return b"" if value is None else str(value).encode()


class Steps:
    def __init__(self, call: _native.Statements, connection: Connection, driver: Driver) -> None:
        self._call, self._connection, self._driver = call, connection, driver
        self.limit: Limit | None = None
        self.cause: Exception | None = None

    def reply(
        self,
        rows: Sequence[Sequence[Any]] = (),
        insert_id: int = 0,
        error: Exception | None = None,
        commits: bool = False,
    ) -> Step:
        driver = self._driver
        lost = driver.is_closed()
        message = f"{error or 'the connection is closed'}" if error or lost else None
        step = Step(
            *self._call.next(
                tuple(_cell(value) for row in rows for value in row),
                len(rows[0]) if rows else 0,
                insert_id or 0,
                None if message is None else message.replace("\0", " ").encode(errors="replace"),
                getattr(error, "sqlstate", None) or getattr(error, "pgcode", None),
                driver.error_number(error) if error else 0,
                lost,
                driver.state(),
                bool(self.limit and self.limit.has_passed),
                commits,
            )
        )
        if self.limit and step.limit_ms:
            self.limit.set(step.limit_ms)
        return step

    async def _execute(self, step: Step) -> Step:
        driver, call = self._driver, self._connection.call
        try:
            if step.action != _RUN and driver.begins_by_itself():
                await call(driver.raw.commit if step.action == _COMMIT else driver.raw.rollback)
                rows, insert_id = [], 0
            else:
                rows, insert_id = await call(driver.run, step.text, step.values)
        except Exception as error:
            self.cause = self.cause or error
            return self.reply(error=error)
        return self.reply(rows, insert_id)

    async def run_from(self, step: Step) -> Step:
        """Goes on until the work, or the end."""
        is_async = self._connection.is_async
        while step.action not in (DONE, WORK):
            if step.action == _ASK_STORE:
                step = await _loop.run_in_thread(self.reply) if is_async else _waiting.call(self.reply)
            elif step.action != _PAUSE:
                step = await self._execute(step)
            else:
                if is_async:
                    await asyncio.sleep(step.pause_ms / 1000)
                else:
                    _waiting.sleep(step.pause_ms / 1000)
                step = self.reply()
        return step
