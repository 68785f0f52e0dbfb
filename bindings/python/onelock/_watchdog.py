"""Shuts down a connection's socket when its time limit has passed, even if the code that uses it is stuck."""

import math
import os
import socket
import sys
import threading
import time
from contextlib import suppress

from . import _native
from ._process import PerProcess


class Limit:
    """The time limit of one connection. It has its own descriptor, so it can never reach another socket."""

    def __init__(self, fd: int) -> None:
        self._fd = os.dup(fd)
        self._watchdog = _watchdog.get()
        self.has_passed = False

    def set(self, ms: int) -> None:
        self._watchdog.set(self, math.inf if ms == _native.FOREVER else time.monotonic() + ms / 1000)

    def cut(self) -> None:
        # With a default timeout, socket() would also make the driver's descriptor non-blocking.
        blocking = os.get_blocking(self._fd)
        with suppress(OSError), socket.socket(fileno=os.dup(self._fd)) as duplicate:
            os.set_blocking(self._fd, blocking)
            duplicate.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.set(_native.FOREVER)
        os.close(self._fd)


class _Watchdog:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._deadlines: dict[Limit, float] = {}
        self._wakes_at = math.inf
        self._started = False

    def set(self, limit: Limit, deadline: float) -> None:
        with self._changed:
            if deadline == math.inf:
                self._deadlines.pop(limit, None)
                return
            self._deadlines[limit] = deadline
            # An interpreter that is exiting starts no thread, or waits for it for ever.
            if not self._started and not sys.is_finalizing():
                with suppress(RuntimeError):
                    threading.Thread(target=self._serve, name="onelock-watchdog", daemon=True).start()
                    self._started = True
            if deadline < self._wakes_at:
                self._changed.notify()

    def _serve(self) -> None:
        with self._changed:
            while True:
                now = time.monotonic()
                for limit in [limit for limit, deadline in self._deadlines.items() if deadline <= now]:
                    del self._deadlines[limit]
                    limit.has_passed = True
                    limit.cut()
                self._wakes_at = min(self._deadlines.values(), default=math.inf)
                self._changed.wait(None if self._wakes_at == math.inf else self._wakes_at - now)


_watchdog = PerProcess(_Watchdog)
