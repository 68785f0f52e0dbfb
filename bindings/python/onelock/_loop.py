"""Waiting in asyncio, with no thread or descriptor for each wait."""

import asyncio
import itertools
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from . import _native
from ._process import PerProcess

T = TypeVar("T")


class Wake(NamedTuple):
    """The library rings `bell` with `number`, and that sets `event`."""

    bell: _native.Bell
    number: int
    event: asyncio.Event


class _Listener:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.bell = _native.Bell()
        self.events: dict[int, asyncio.Event] = {}
        loop.add_reader(self.bell.fileno(), self._answer)

    def _answer(self) -> None:
        while number := self.bell.take():
            if event := self.events.get(number):
                event.set()


_listeners: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, weakref.ref[_Listener]]
_listeners = weakref.WeakKeyDictionary()
_numbers = itertools.count(1)

# Not the loop's own executor, where the application's slow calls would hold up a result.
_requesters = PerProcess(lambda: ThreadPoolExecutor(8, "onelock"))


@contextmanager
def expect_wake() -> Iterator[Wake]:
    loop = asyncio.get_running_loop()
    # The loop alone keeps its listener, so closing the loop closes the bell.
    listener = _listeners[loop]() if loop in _listeners else None
    if listener is None:
        listener = _Listener(loop)
        _listeners[loop] = weakref.ref(listener)
    wake = Wake(listener.bell, next(_numbers), asyncio.Event())
    listener.events[wake.number] = wake.event
    try:
        yield wake
    finally:
        del listener.events[wake.number]


async def sleep(wake: Wake, ms: int) -> None:
    timer = (
        None if ms == _native.FOREVER else asyncio.get_running_loop().call_later(ms / 1000, wake.event.set)
    )
    try:
        await wake.event.wait()
        wake.event.clear()
    finally:
        if timer:
            timer.cancel()


def off_loop(request: Callable[[], T]) -> asyncio.Future[T]:
    """For what blocks on the store's answer, but never on a key's holder."""
    return asyncio.wrap_future(_requesters.get().submit(request))
