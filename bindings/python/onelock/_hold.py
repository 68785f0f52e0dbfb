"""Acquiring and releasing, so that a wait blocks only its own thread, green thread or task."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from . import _flow, _loop, _native, _waiting
from ._errors import Busy, Error
from ._grant import Grant
from ._status import describe_busy


class Options(NamedTuple):
    """In the order that the native Hold reads."""

    wait_ms: int
    max_hold_ms: int = 0
    label: bytes | None = None
    reentrant: bool = False
    shared: bool = False
    permits: int = 0
    min_hold_ms: int = 0
    owner: bytes | None = None


class Hold(_native.Hold, Grant):
    _options: Options

    def _prepare(self) -> None:
        """The native __enter__ calls it, and then acquires unless this has done so."""
        self._begin(_flow.current)
        if _waiting.must_cooperate():
            self._acquire()

    def _acquire(self) -> None:
        try:
            if _waiting.must_cooperate():
                self._acquire_cooperating()
            else:
                self._acquire_blocking()
        except BaseException:
            self._abandon()
            raise

    def _acquire_cooperating(self) -> None:
        notifier = _native.Notifier()
        self._start_acquire(notifier, 1)
        while not notifier.take():
            _waiting.wait_for_others(notifier.fileno(), None)
        try:
            self._finish_acquire()
        except Busy as busy:
            self._raise_busy(busy)

    def _describe_busy(self, busy: Busy) -> None:
        describe_busy(busy, self._handle, self._keys)

    def _raise_busy(self, busy: Busy) -> None:
        _waiting.call(lambda: self._describe_busy(busy))
        raise busy

    async def _acquire_async(self) -> None:
        with _loop.expect_wakeup() as wakeup:
            try:
                self._start_acquire(wakeup.notifier, wakeup.number)
                await wakeup.event.wait()
                self._finish_acquire()
            except asyncio.CancelledError:
                await self._cancel_acquire(wakeup)
                raise
            except BaseException as failure:
                self._abandon()
                if isinstance(failure, Busy):
                    await _loop.run_in_thread(self._describe_busy, failure)
                raise

    async def _cancel_acquire(self, wakeup: _loop.Wakeup) -> None:
        """Waits until nothing is held. If this wait is cancelled too, the library finishes the release."""
        try:
            self._cancel()
            await wakeup.event.wait()
            with suppress(Error):
                self._finish_acquire()
                await self._release_async(None)
        finally:
            self._abandon()

    async def _release_async(self, raised: BaseException | None) -> None:
        try:
            with _loop.expect_wakeup() as wakeup:
                self._start_release(wakeup.notifier, wakeup.number)
                await wakeup.event.wait()
                self._finish_release(raised)
        finally:
            self._abandon()
