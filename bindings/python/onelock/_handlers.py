"""Running jobs' handlers: plain ones on threads, and async ones on an event loop."""

import asyncio
import queue
import threading
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from . import _django, _django_search, _native, _work
from ._errors import Error, Invalid, PermanentFailure
from ._events import logger
from ._jobs import JobType


class Job:
    """The job that a handler is running. `attempt` counts from 1."""

    def __init__(self, id: int, type: str, attempt: int) -> None:
        self.id, self.type, self.attempt = id, type, attempt
        self._stop_reason: Error | None = None
        self._task: asyncio.Task[Any] | None = None

    @property
    def should_stop(self) -> bool:
        """The claim is lost, the job is cancelled, or its time limit or the grace period has passed."""
        return self._stop_reason is not None


_current: ContextVar[Job | None] = ContextVar("onelock.job", default=None)


def current_job() -> Job:
    """Returns the job whose handler is running."""
    job = _current.get()
    if job is None:
        raise Invalid("onelock.current_job() is for use inside a job's handler")
    return job


def describe(error: BaseException) -> bytes:
    """The exception, and then where it was raised."""
    places = [
        f" ({frame.filename}:{frame.lineno})" for frame in traceback.extract_tb(error.__traceback__)[-1:]
    ]
    text = "".join(traceback.format_exception_only(error)).strip()[:300] + "".join(places)
    return text.replace("\0", " ").encode(errors="backslashreplace")


class Loop:
    """The application's event loop, or else one of its own that starts when it is first needed."""

    def __init__(self, given: asyncio.AbstractEventLoop | None) -> None:
        self._loop = given
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._ended: asyncio.Future[None] | None = None

    def get(self) -> asyncio.AbstractEventLoop:
        with self._starting:
            if self._loop is None:
                started: queue.SimpleQueue[asyncio.Future[None]] = queue.SimpleQueue()
                self._thread = threading.Thread(
                    None, asyncio.run, "onelock-loop", (self._idle(started),), daemon=True
                )
                self._thread.start()
                self._ended = started.get()
                self._loop = self._ended.get_loop()
            return self._loop

    @staticmethod
    async def _idle(started: "queue.SimpleQueue[asyncio.Future[None]]") -> None:
        ended = asyncio.get_running_loop().create_future()
        started.put(ended)
        await ended

    def close(self) -> None:
        if self._ended and self._thread:
            self._ended.get_loop().call_soon_threadsafe(self._ended.set_result, None)
            self._thread.join()


class Handlers:
    """One thread calls its methods. The dispatcher gives it no more jobs than there are workers."""

    def __init__(
        self, dispatcher: _native.Dispatcher, types: dict[bytes, JobType[..., Any]], loop: Loop
    ) -> None:
        self._dispatcher, self._types, self._loop = dispatcher, types, loop
        self._is_async = {name: _work.is_async(kind._function) for name, kind in types.items()}
        self._running: dict[int, Job] = {}
        self._ready: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []

    def start(self, handle: int, id: int, name: bytes, payload: bytes, attempt: int) -> None:
        kind = self._types[name]
        job = self._running[handle] = Job(id, name.decode(errors="surrogateescape"), attempt)
        if self._is_async[name]:
            asyncio.run_coroutine_threadsafe(self._run_async(handle, job, kind, payload), self._loop.get())
            return
        self._ready.put(lambda: self._run(handle, job, kind, payload))
        if len(self._threads) < len(self._running):
            self._threads.append(threading.Thread(target=self._serve, name="onelock-job", daemon=True))
            self._threads[-1].start()

    def stop(self, handle: int, reason: Error) -> None:
        if job := self._running.get(handle):
            job._stop_reason = reason
            if task := job._task:
                task.get_loop().call_soon_threadsafe(task.cancel)

    def close(self) -> None:
        for _ in self._threads:
            self._ready.put(None)
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        while task := self._ready.get():
            task()

    @staticmethod
    def _decode(kind: JobType[..., Any], payload: bytes) -> Any:
        try:
            return kind._codec.decode(payload)
        except Exception as error:
            raise PermanentFailure(f"the payload cannot be decoded: {error!r}") from error

    def _run(self, handle: int, job: Job, kind: JobType[..., Any], payload: bytes) -> None:
        _current.set(job)
        try:
            try:
                _work.refuse_unfinished(kind(self._decode(kind, payload)))
            finally:
                _django.close_old_connections()
        except BaseException as error:
            self._finish(handle, job, error)
        else:
            self._finish(handle, job, None)

    async def _run_async(self, handle: int, job: Job, kind: JobType[..., Any], payload: bytes) -> None:
        _current.set(job)
        job._task = asyncio.current_task()
        try:
            if job._stop_reason:
                raise job._stop_reason
            try:
                await _work.await_unfinished(await kind(self._decode(kind, payload)))
            finally:
                _django_search.after_async_job()
        except asyncio.CancelledError as cancelled:
            self._finish(handle, job, job._stop_reason or cancelled)
        except BaseException as error:
            self._finish(handle, job, error)
        else:
            self._finish(handle, job, None)

    def _finish(self, handle: int, job: Job, error: BaseException | None) -> None:
        if error is not None:
            logger.warning(
                "job %d of type %r failed, in attempt %d", job.id, job.type, job.attempt, exc_info=error
            )
        del self._running[handle]
        self._dispatcher.finish(
            handle, None if error is None else describe(error), isinstance(error, PermanentFailure)
        )
