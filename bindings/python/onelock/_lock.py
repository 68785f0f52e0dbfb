"""`with` and `async with`."""

import asyncio
import sys
from contextlib import suppress
from types import TracebackType
from typing import Any, NamedTuple

from . import _django, _flow, _loop, _native, _waiting, _work
from ._errors import Busy, Error, Lost
from ._grant import Grant
from ._status import describe_busy
from ._values import to_text

_FRAMEWORKS = ("anyio", "django", "eventlet", "gevent")


class Options(NamedTuple):
    native: tuple[int, int, bytes | None, bool, bool, int, int]
    owner: bytes | None


class Lock(_native.Hold, Grant):
    """Holds its keys for one `with` or `async with` block. Get one from `Store.lock`."""

    __slots__ = ("_handle", "_keys", "_owner", "_transactions", "_future")
    _handle: _native.Handle
    _keys: tuple[bytes, ...]
    _owner: bytes | None
    _transactions: list[_django.Transaction]
    _future: Any

    @staticmethod
    def _new(handle: _native.Handle, keys: tuple[bytes, ...], options: Options) -> "Lock":
        lock = Lock(handle, keys, *options.native)
        lock._handle, lock._keys, lock._owner, lock._future = handle, keys, options.owner, None
        return lock

    def _begin(self, transactions: list[_django.Transaction], cooperates: bool) -> None:
        self._mark_used()
        flow = None if self._owner else _flow.current()
        self._owner = flow.name if flow else self._owner
        self._transactions = transactions
        # A key that is only kept for the commit is free as far as its owner knows.
        enters = bool(transactions) and any(
            each.find(name) for each in transactions for name in self._names()
        )
        self._set_owner(flow, self._owner or b"", enters, cooperates or bool(transactions))

    def _names(self) -> list[Any]:
        return [(self._handle, self._owner, key) for key in self._keys]

    # ---- `with`. The native __enter__ and __exit__ call these ----

    def _prepare(self) -> None:
        if sys.modules.keys().isdisjoint(_FRAMEWORKS):
            return self._begin([], False)
        cooperates = _waiting.must_cooperate()
        self._begin(_django.open_transactions(), cooperates)
        if not cooperates:
            return
        notifier = _native.Notifier()
        try:
            self._start_acquire(notifier, 1)
            while not notifier.take():
                _waiting.wait_for_others(notifier.fileno(), None)
            self._finish_acquire()
        except BaseException as failure:
            self._abandon()
            if isinstance(failure, Busy):
                self._raise_busy(failure)
            raise

    def _raise_busy(self, busy: Busy) -> None:
        _waiting.call(lambda: describe_busy(busy, self._handle, self._keys))
        raise busy

    def _keep_until_done(self, result: object) -> bool:
        """False unless it is a future. That work goes on elsewhere, so this flow stops owning the hold."""
        if not isinstance(result, _work.FUTURES):
            return False
        if not result.done():
            self._future = result
            self._set_owner(None, b"", False, True)
        return True

    def _leave(self, raised: BaseException | None) -> None:
        transactions = _django.still_open(self._transactions)
        if self._future:
            self._future.add_done_callback(lambda future: self._abandon())
            self._future = None
        elif transactions and self.held:
            _django.Deferred(
                transactions, self._names(), self._check_before_commit, self._release_after_commit
            )
        else:
            _waiting.call(lambda: self._release(raised))

    def _check_before_commit(self) -> None:
        if not self.held:
            raise Lost(f'the lock on "{to_text(self._keys[0])}" was lost, so the transaction was rolled back')

    def _release_after_commit(self, committed: bool | None) -> None:
        with suppress(Lost):  # It is logged, and the transaction's result is already decided.
            _waiting.call(lambda: self._release(None))

    # ---- `async with` ----

    async def __aenter__(self) -> "Lock":
        self._begin([], False)
        try:
            return await self._acquire_async()
        except Busy as busy:
            await _loop.run_in_thread(describe_busy, busy, self._handle, self._keys)
            raise

    async def _acquire_async(self) -> "Lock":
        with _loop.expect_wakeup() as wakeup:
            try:
                self._start_acquire(wakeup.notifier, wakeup.number)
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
        if self._future:
            return self._leave(raised)
        try:
            # A coroutine that is being closed may not wait.
            if kind is not GeneratorExit:
                with _loop.expect_wakeup() as wakeup:
                    self._start_release(wakeup.notifier, wakeup.number)
                    await wakeup.event.wait()
                    self._finish_release(raised)
        finally:
            self._abandon()
