"""Waits that block only their own caller, on green threads and in AnyIO's thread pool."""

import select
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, TypeVar

T = TypeVar("T")


def _green_library() -> str | None:
    """The library whose green threads share this thread."""
    if (hub := sys.modules.get("gevent.hub")) and hub._get_hub() is not None:
        return "gevent"
    if (monkey := sys.modules.get("gevent.monkey")) and monkey.is_module_patched("threading"):
        return "gevent"
    if (hubs := sys.modules.get("eventlet.hubs")) and (
        hasattr(hubs._threadlocal, "hub") or sys.modules["eventlet.patcher"].is_monkey_patched("thread")
    ):
        return "eventlet"
    return None


def _is_anyio_worker() -> bool:
    return "anyio" in sys.modules and threading.current_thread().name == "AnyIO worker thread"


def must_cooperate() -> bool:
    """Whether others depend on this thread, so that a wait must not block in C."""
    return _green_library() is not None or _is_anyio_worker()


def wait_readable(fd: int, timeout: float | None) -> bool:
    library = _green_library()
    if library is None:
        poller = select.poll()
        poller.register(fd, select.POLLIN)
        return bool(poller.poll(None if timeout is None else timeout * 1000))
    try:
        if library == "gevent":
            import_module("gevent.socket").wait_read(fd, timeout, TimeoutError())
        else:
            import_module("eventlet.hubs").trampoline(
                fd, read=True, timeout=timeout, timeout_exc=TimeoutError
            )
    except TimeoutError:
        return False
    return True


def sleep(seconds: float) -> None:
    library = _green_library()
    (import_module(library) if library else time).sleep(seconds)


def call(request: Callable[[], T], *, is_long: bool = False) -> T:
    """Makes a call that blocks in C. For a green thread, a real thread makes it."""
    library = _green_library()
    if library is None:
        return request()

    # Both libraries print the exceptions of their pools' tasks.
    def attempt() -> tuple[Any, Exception | None]:
        try:
            return request(), None
        except Exception as error:
            return None, error

    result: T
    if library == "gevent" and is_long:
        # The hub's own pool has only ten threads.
        pool = import_module("gevent.threadpool").ThreadPool(1)
        try:
            result, failure = pool.apply(attempt)
        finally:
            pool.kill()
    elif library == "gevent":
        result, failure = import_module("gevent").get_hub().threadpool.apply(attempt)
    else:
        result, failure = import_module("eventlet.tpool").execute(attempt)
    if failure:
        raise failure
    return result


def _resize_anyio_pool(change: int) -> None:
    def resize() -> None:
        import_module("anyio.to_thread").current_default_thread_limiter().total_tokens += change

    with suppress(RuntimeError):  # The loop has stopped.
        import_module("anyio.from_thread").run_sync(resize)


@contextmanager
def outside_the_pools_limit() -> Iterator[None]:
    """FastAPI runs blocking code on 40 threads. If waiters had them all, the holder could not go on."""
    if not _is_anyio_worker():
        yield
        return
    _resize_anyio_pool(1)
    try:
        yield
    finally:
        _resize_anyio_pool(-1)


def wait_for_others(fd: int, timeout: float | None) -> None:
    """As wait_readable, for a wait that may last until another caller has finished."""
    first = 0.005 if timeout is None else min(timeout, 0.005)
    if not wait_readable(fd, first) and timeout != first:
        with outside_the_pools_limit():
            wait_readable(fd, None if timeout is None else timeout - first)
