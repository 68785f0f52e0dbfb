"""`with` and `async with`."""

import asyncio
from contextlib import suppress
from types import TracebackType

from . import _loop, _native
from ._errors import Error
from ._grant import Grant


class Lock(_native.Hold, Grant):
    """Holds its keys for one `with` or `async with` block. Store.lock makes it."""

    __slots__ = ("_task",)

    async def __aenter__(self) -> "Lock":
        # Kept, so that no other task gets its id while it owns the hold.
        self._task = asyncio.current_task()
        with _loop.expect_wake() as wake:
            self._start_acquire(wake.bell, wake.number, f"task {id(self._task)}")
            try:
                await wake.event.wait()
                return self._finish_acquire()
            except asyncio.CancelledError:
                await self._withdraw(wake)
                raise
            except BaseException:
                self._let_go()
                raise

    async def _withdraw(self, wake: _loop.Wake) -> None:
        """Waits until nothing is held. If that is cancelled too, the library finishes by itself."""
        try:
            self._cancel()
            await wake.event.wait()
            with suppress(Error):
                self._finish_acquire()
                await self.__aexit__(None, None, None)
        finally:
            self._let_go()

    async def __aexit__(
        self, kind: type[BaseException] | None, raised: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            # A coroutine that is being closed may not wait.
            if kind is not GeneratorExit:
                with _loop.expect_wake() as wake:
                    self._start_release(wake.bell, wake.number)
                    await wake.event.wait()
                    self._finish_release(raised)
        finally:
            self._let_go()
            self._task = None
