"""Waiting in asyncio, with no thread or descriptor for each wait."""

import asyncio
import concurrent.futures
import itertools
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from . import _native
from ._process import PerProcess

T = TypeVar("T")


class Wakeup(NamedTuple):
    """When the library sends `number` to `notifier`, `event` is set."""

    notifier: _native.Notifier
    number: int
    event: asyncio.Event


class _Listener:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.notifier = _native.Notifier()
        self.events: dict[int, asyncio.Event] = {}
        loop.add_reader(self.notifier.fileno(), self._on_readable)

    def _on_readable(self) -> None:
        while number := self.notifier.take():
            if event := self.events.get(number):
                event.set()


_listeners: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, weakref.ref[_Listener]]
_listeners = weakref.WeakKeyDictionary()
_numbers = itertools.count(1)

# Not the loop's own executor, where the application's slow calls would delay a result.
_request_threads = PerProcess(lambda: concurrent.futures.ThreadPoolExecutor(8, "onelock"))


@contextmanager
def expect_wakeup() -> Iterator[Wakeup]:
    loop = asyncio.get_running_loop()
    # Only the loop has a strong reference to its listener, so closing the loop closes the notifier.
    listener = _listeners[loop]() if loop in _listeners else None
    if listener is None:
        listener = _Listener(loop)
        _listeners[loop] = weakref.ref(listener)
    wakeup = Wakeup(listener.notifier, next(_numbers), asyncio.Event())
    listener.events[wakeup.number] = wakeup.event
    try:
        yield wakeup
    finally:
        del listener.events[wakeup.number]


async def sleep(wakeup: Wakeup, ms: int) -> None:
    timer = (
        None if ms == _native.FOREVER else asyncio.get_running_loop().call_later(ms / 1000, wakeup.event.set)
    )
    try:
        await wakeup.event.wait()
        wakeup.event.clear()
    finally:
        if timer:
            timer.cancel()


def run_in_thread(request: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
    """For a call that waits for the store's reply, but never for a key's holder."""
    try:
        return asyncio.wrap_future(_request_threads.get().submit(request, *arguments))
    except RuntimeError:
        # The interpreter is exiting, and starts no thread.
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        done.set_result(request(*arguments))
        return done
