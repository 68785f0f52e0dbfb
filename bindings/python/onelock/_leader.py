"""Leadership: a lock that waits through outages, and tells its block of a loss."""

import asyncio
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from types import TracebackType

from . import _loop, _native, _waiting
from ._errors import Exhausted, Invalid, Unavailable
from ._grant import Grant
from ._lock import Lock
from ._values import Duration, to_wait_ms

_RETRY_PAUSE = 1.0


class Term(Grant):
    """One term as the leader, for one `with` or `async with` block. Get one from `Store.leader`."""

    def __init__(self, new_lock: Callable[[], Lock]) -> None:
        self._new_lock = new_lock
        self._lock: Lock | None = None
        self._notifier: _native.Notifier | None = None
        self._cleanup = ExitStack()
        self._cancelled_task = False

    def _tokens(self) -> tuple[int, ...]:
        return self._started()._tokens()

    def _remaining_ms(self) -> int:
        return self._lock._remaining_ms() if self._lock else 0

    def _started(self) -> Lock:
        if self._lock is None:
            raise Invalid("the term has not begun: use it in `with` or `async with`")
        return self._lock

    def _candidate(self, notifier: _native.Notifier, number: int) -> Lock:
        if self._lock:
            raise Invalid("a Term serves one `with` block: call store.leader() for each")
        lock = self._new_lock()
        lock._watch_loss(notifier, number)
        return lock

    def wait(self, timeout: Duration | None = None) -> bool:
        """In a `with` block: sleeps until the term is lost, or for `timeout`. Returns whether it is lost."""
        if self._notifier is None:
            raise Invalid("wait() is for a `with` block; in `async with`, a loss cancels the block")
        ms = to_wait_ms(timeout)
        deadline = None if ms == _native.FOREVER else time.monotonic() + ms / 1000
        while self.held and (deadline is None or time.monotonic() < deadline):
            left = None if deadline is None else max(deadline - time.monotonic(), 0)
            # Bounded, because a release from another thread posts nothing.
            _waiting.wait_readable(self._notifier.fileno(), 1 if left is None else min(left, 1))
        return not self.held

    def __enter__(self) -> "Term":
        notifier = _native.Notifier()
        while True:
            try:
                self._lock, self._notifier = self._candidate(notifier, 1).__enter__(), notifier
                return self
            except (Unavailable, Exhausted):
                _waiting.sleep(_RETRY_PAUSE)

    def __exit__(
        self, kind: type[BaseException] | None, raised: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._started().__exit__(kind, raised, trace)

    async def __aenter__(self) -> "Term":
        with ExitStack() as cleanup:
            loss = cleanup.enter_context(_loop.expect_wakeup())
            while True:
                try:
                    self._lock = await self._candidate(loss.notifier, loss.number).__aenter__()
                    break
                except (Unavailable, Exhausted):
                    await asyncio.sleep(_RETRY_PAUSE)
            cleanup.callback(asyncio.create_task(self._cancel_at(loss, asyncio.current_task())).cancel)
            self._cleanup = cleanup.pop_all()
        return self

    async def _cancel_at(self, loss: _loop.Wakeup, task: "asyncio.Task[object] | None") -> None:
        await loss.event.wait()
        self._cancelled_task = bool(task and task.cancel())

    async def __aexit__(
        self, kind: type[BaseException] | None, raised: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._cleanup.close()
        is_own = self._cancelled_task
        if sys.version_info >= (3, 11):
            if is_own and (task := asyncio.current_task()):
                is_own = task.uncancel() == 0
        if is_own and kind is asyncio.CancelledError:
            kind, raised, trace = None, None, None  # The release then raises Lost.
        await self._started().__aexit__(kind, raised, trace)
