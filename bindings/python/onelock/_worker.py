"""Running a store's jobs and schedules."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from . import _native, _waiting
from ._cron import Cron, Schedule
from ._errors import Invalid
from ._events import logger
from ._handlers import Handlers, Loop
from ._jobs import JobType
from ._values import to_text


class Settings(NamedTuple):
    types: dict[bytes, JobType[..., Any]]
    crons: list[Cron]
    workers: int
    retry_delay_ms: int
    grace_ms: int
    drain: bool


class Worker:
    """Runs jobs and schedules in the background during a `with` or `async with` block.

    Leaving stops it, waits for its handlers, and raises the failure that had stopped it, if one did. With
    `async with`, async handlers run on that event loop.
    """

    def __init__(self, handle: Callable[[], _native.Handle], settings: Settings) -> None:
        self._handle, self._settings = handle, settings
        self._used = False
        self._stopping = False
        self._failure: BaseException | None = None

    def _open(self, loop: asyncio.AbstractEventLoop | None) -> None:
        if self._used:
            raise Invalid("a Worker serves one `with` block: call store.worker() for each")
        self._used = True
        settings, handle = self._settings, self._handle()
        self._loop = Loop(loop)
        self._notifier = _native.Notifier()
        self._schedules = [Schedule(handle, *cron.options) for cron in settings.crons]
        self._schedules_left = list(self._schedules)
        options = tuple(settings.types), settings.workers, settings.retry_delay_ms, settings.drain
        self._dispatcher = _native.Dispatcher(handle, self._notifier, *options) if settings.types else None

    def _stop(self) -> None:
        """A second call ends the grace period."""
        if self._dispatcher:
            self._dispatcher.stop(0 if self._stopping else self._settings.grace_ms)
        self._stopping = True
        for schedule in self._schedules:
            schedule._cancel()

    def _fail(self, failure: BaseException) -> None:
        if not self._failure:
            logger.error("the worker stops: %s", failure)
            self._failure = failure
        if not self._stopping:
            self._stop()

    def _serve_schedule(self, schedule: Schedule, cron: Cron) -> None:
        try:
            schedule._serve(cron, self._loop)
        except BaseException as failure:
            self._fail(failure)
        finally:
            self._schedules_left.remove(schedule)
            self._notifier.wake()

    def _take_notices(self, dispatcher: _native.Dispatcher, handlers: Handlers) -> bool:
        """False after the last."""
        while notice := dispatcher.take():
            kind, handle, detail = notice
            if kind == "run":
                handlers.start(handle, *detail)
            elif kind == "stop":
                handlers.stop(handle, detail)
            elif kind == "store error":
                logger.warning("jobs are delayed: %s", to_text(detail))
            else:
                if detail:
                    self._fail(detail)
                handlers.close()
                return False
        return True

    def _serve(self) -> None:
        for schedule, cron in zip(self._schedules, self._settings.crons, strict=True):
            threading.Thread(
                None, self._serve_schedule, "onelock-cron", (schedule, cron), daemon=True
            ).start()
        dispatcher = self._dispatcher
        handlers = Handlers(dispatcher, self._settings.types, self._loop) if dispatcher else None
        while True:
            while self._notifier.take():
                pass
            if dispatcher and handlers and not self._take_notices(dispatcher, handlers):
                dispatcher = None
            if not dispatcher and not self._schedules_left:
                break
            # Bounded, because a signal that another thread catches does not end the wait.
            _waiting.wait_readable(self._notifier.fileno(), 0.5)
        self._loop.close()

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        is_main = threading.current_thread() is threading.main_thread()
        earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}

        def restore() -> None:
            for number, handler in earlier.items():
                signal.signal(number, handler)

        def on_signal(*_: object) -> None:
            if self._stopping:
                restore()
            self._stop()

        for number in earlier:
            signal.signal(number, on_signal)
        try:
            yield
        finally:
            restore()

    def _run_here(self) -> None:
        self._open(None)
        with self._stopping_on_signals():
            self._serve()
        self._raise_failure()

    def _start(self, loop: asyncio.AbstractEventLoop | None) -> "Worker":
        self._open(loop)
        self._thread = threading.Thread(target=self._serve, name="onelock-worker", daemon=True)
        self._thread.start()
        return self

    def __enter__(self) -> "Worker":
        return self._start(None)

    def __exit__(self, *raised: object) -> None:
        self._stop()
        self._thread.join()
        self._raise_failure()

    async def __aenter__(self) -> "Worker":
        return self._start(asyncio.get_running_loop())

    async def __aexit__(self, *raised: object) -> None:
        self._stop()
        await asyncio.to_thread(self._thread.join)
        self._raise_failure()
