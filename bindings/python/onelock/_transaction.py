"""A transaction under locks, on the application's own connection."""

from types import TracebackType
from typing import Any

from . import _native, _waiting
from ._connections import adapt
from ._errors import Busy, Invalid, Lost, Unsupported
from ._statements import WORK, Step, Steps, finish_now
from ._status import in_message
from ._values import to_text
from ._watchdog import Limit

Options = tuple[tuple[bytes, ...], bytes | None, int, bytes | None, bool, int, int, int]


class Transaction:
    """For one `with` or `async with` block. Get one from `Store.transaction`.

    has_row: whether the lock row is locked. Without it, the block runs under the keys alone.
    """

    def __init__(self, handle: _native.Handle, connection: Any, options: Options, has_max_hold: bool) -> None:
        self._handle, self._options, self._has_max_hold = handle, options, has_max_hold
        self._connection = adapt(connection)
        self._used = False
        self.has_row = False

    def __enter__(self) -> "Transaction":
        if self._connection.is_async:
            raise TypeError("the connection is asynchronous: write `async with`")
        with _waiting.outside_the_pools_limit():
            return finish_now(self._begin())

    def __exit__(
        self, kind: type[BaseException] | None, raised: BaseException | None, trace: TracebackType | None
    ) -> None:
        finish_now(self._finish(raised))

    async def __aenter__(self) -> "Transaction":
        if not self._connection.is_async:
            raise TypeError("the connection would block the event loop: write `with`, on another thread")
        return await self._begin()

    async def __aexit__(
        self, kind: type[BaseException] | None, raised: BaseException | None, trace: TracebackType | None
    ) -> None:
        await self._finish(raised)

    async def _begin(self) -> "Transaction":
        if self._used:
            raise Invalid("a Transaction serves one `with` block: call store.transaction() for each")
        self._used = True
        connection = self._connection
        driver = await connection.call(connection.find_driver)
        await connection.call(connection.begin)
        try:
            steps = Steps(
                _native.Statements(self._handle, driver.describe(), False, self._options), connection, driver
            )
            fd = driver.fileno()
            if fd is None and self._has_max_hold:
                raise Unsupported("max_hold needs the connection's socket, which this driver does not give")
            steps.limit = None if fd is None else Limit(fd)
        except BaseException:
            await connection.call(connection.end, False, False)
            raise
        self._steps = steps
        step = await self._advance(steps.reply())
        if step.action != WORK:
            self._raise_failure(step)
        self.has_row = bool(step.has_row)
        try:
            await connection.call(connection.before_work)
        except BaseException as error:
            await self._finish(error)
            raise
        return self

    async def _advance(self, step: Step) -> Step:
        """If that reaches the end, or is interrupted, the connection is given back to its framework."""
        try:
            step = await self._steps.run_from(step)
        except BaseException:
            # A statement may still be running, and may get the locks.
            await self._end(False, True)
            raise
        if step.action != WORK:
            await self._end(step.failure is None, step.discard)
        return step

    async def _end(self, committed: bool, discard: bool) -> None:
        if limit := self._steps.limit:
            if discard:
                limit.cut()
            limit.close()
        await self._connection.call(self._connection.end, committed, discard)

    async def _finish(self, raised: BaseException | None) -> None:
        commits, own_failure = False, None
        if raised is None:
            try:
                commits = await self._connection.call(self._connection.after_work)
            except BaseException as error:
                own_failure = error
        self._steps.cause = None
        step = await self._advance(self._steps.reply(commits=commits))
        # After max_hold, what the block raised only follows from the closed connection.
        cause = raised or own_failure
        if isinstance(step.failure, Lost) and isinstance(cause, Exception | None):
            raise step.failure from cause
        if own_failure:
            raise own_failure
        if commits:
            self._raise_failure(step)

    def _raise_failure(self, step: Step) -> None:
        if isinstance(step.failure, Busy):
            # The message has the store's prefix before the key.
            named = (key for key in self._options[0] if f"{in_message(key)[1:]} is busy" in str(step.failure))
            step.failure.key = next(map(to_text, named), None)
        if step.failure:
            raise step.failure from self._steps.cause
