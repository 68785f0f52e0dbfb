"""A store's events, the logger, and the thread that delivers to both."""

import logging
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from . import _native, _waiting
from ._values import to_text

logger = logging.getLogger("onelock")
logger.addHandler(logging.NullHandler())

# In the order of onelock_event_kind, from 1.
_KINDS = (
    "granted",
    "busy",
    "failed",
    "lost",
    "released",
    "outage",
    "recovered",
    "renewal_failed",
    "replayed",
)
_LOGGED = {
    "lost": (logging.WARNING, "%s"),
    "outage": (logging.WARNING, "the store is unavailable: %s"),
    "recovered": (logging.INFO, "the store answers again%s"),
    "renewal_failed": (logging.WARNING, "a renewal failed, and is being retried: %s"),
}


@dataclass(frozen=True)
class Event:
    """Something that happened in this process.

    kind: granted, busy, failed, lost, released, outage, recovered, renewal_failed or replayed.
    status: "ok", or the failure's name; `message` has its cause.
    waited, held: seconds from the call to the grant or failure, and from the grant to the loss or release.
    """

    kind: str
    status: str
    message: str
    keys: tuple[str, ...]
    token: int
    waited: float
    held: float


Listener = Callable[[Event], object]


def _deliver(row: tuple[Any, ...], listeners: list[Listener]) -> None:
    kind, status, message, keys, token, wait_us, hold_us = row
    event = Event(
        _KINDS[kind - 1],
        status,
        to_text(message),
        tuple(map(to_text, keys)),
        token,
        wait_us / 1e6,
        hold_us / 1e6,
    )
    if event.kind in _LOGGED:
        logger.log(*_LOGGED[event.kind], repr(event.message)[1:-1])
    for listener in tuple(listeners):
        try:
            listener(event)
        except Exception:
            logger.exception("an event listener failed")


def _serve(notifier: _native.Notifier, listeners: list[Listener], ended: list[bool]) -> None:
    while True:
        while row := notifier.take_event():
            _deliver(row, listeners)
        if ended:
            return
        _waiting.wait_readable(notifier.fileno(), None)


def _end(notifier: _native.Notifier, ended: list[bool]) -> None:
    ended.append(True)
    notifier.wake()


class Handle(_native.Handle):
    """Its thread starts at its first use, so that a process that only opens a store and forks has none."""

    notifier: _native.Notifier
    in_use = False
    _end_thread: Callable[[], object] | None = None

    @staticmethod
    def open(url: bytes | None, ttl_ms: int, timeout_ms: int) -> "Handle":
        notifier = _native.Notifier()
        handle = Handle(url, ttl_ms, timeout_ms, notifier)
        handle.notifier = notifier
        return handle

    def report_to(self, listeners: list[Listener]) -> None:
        """Call it again when the list changes."""
        wanted = _KINDS if listeners else _LOGGED
        self.report_events(sum(2 << _KINDS.index(kind) for kind in wanted))
        ended: list[bool] = []
        if self.__dict__.setdefault("_ended", ended) is not ended:
            return
        self.in_use = True
        finalizer = self._end_thread = weakref.finalize(self, _end, self.notifier, ended)
        finalizer.atexit = False
        # An interpreter that is exiting starts no thread, or waits for it for ever.
        if not sys.is_finalizing():
            with suppress(RuntimeError):
                threading.Thread(
                    None, _serve, "onelock-events", (self.notifier, listeners, ended), daemon=True
                ).start()

    def close(self) -> None:
        _waiting.call(super().close)
        if self._end_thread:
            self._end_thread()
