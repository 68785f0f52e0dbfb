"""`with` and `async with`."""

import asyncio
from contextlib import suppress
from types import TracebackType

from . import _loop, _native
from ._errors import Error
from ._grant import Grant


class Lock(_native.Hold, Grant):
    """Holds its keys for one `with` or `async with` block. Get one from `Store.lock`."""

    __slots__ = ("_task",)

    async def __aenter__(self) -> "Lock":
        # Kept, so that no other task gets its id while it owns the hold.
        self._task = asyncio.current_task()
        with _loop.expect_wakeup() as wakeup:
            self._start_acquire(wakeup.notifier, wakeup.number, f"task {id(self._task)}")
            try:
                await wakeup.event.wait()
                return self._finish_acquire()
            except asyncio.CancelledError:
                await self._cancel_acquire(wakeup)
                raise
            except BaseException:
                self._abandon()
                raise

    async def _cancel_acquire(self, wakeup: _loop.Wakeup) -> None:
        """Waits until nothing is held. If this wait is cancelled too, the library finishes the release."""
        try:
            self._cancel()
            await wakeup.event.wait()
            with suppress(Error):
                self._finish_acquire()
                await self.__aexit__(None, None, None)
        finally:
            self._abandon()

    async def __aexit__(
        self, kind: type[BaseException] | None, raised: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            # A coroutine that is being closed may not wait.
            if kind is not GeneratorExit:
                with _loop.expect_wakeup() as wakeup:
                    self._start_release(wakeup.notifier, wakeup.number)
                    await wakeup.event.wait()
                    self._finish_release(raised)
        finally:
            self._abandon()
            self._task = None
