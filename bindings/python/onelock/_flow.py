"""The default owner is one flow of work: a task, a green thread, a thread pool's item, or a thread."""

import asyncio
import concurrent.futures.thread
import itertools
import sys
import threading
import weakref
from contextvars import ContextVar
from types import FrameType


class Flow:
    """It lives as long as one of its locks does, so later work on the same thread is another flow."""

    __slots__ = ("name", "runner", "__weakref__")

    def __init__(self, runner: object) -> None:
        self.name = b"#%d" % next(_numbers)
        self.runner = runner


_numbers = itertools.count()
# A context alone is not enough, because tasks and threads inherit a copy of it. A runner alone is not enough,
# because AnyIO runs many requests on one thread, each in its own context.
_flows: ContextVar[tuple[weakref.ref[Flow], ...]] = ContextVar("onelock.flows", default=())
_POOL_FILE = concurrent.futures.thread._worker.__code__.co_filename


def _pool_item() -> FrameType | None:
    """ThreadPoolExecutor runs all of a thread's items in one context. Each has a frame of its own."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename != _POOL_FILE:
        frame = frame.f_back
    return frame


def _runner() -> object:
    loop = asyncio._get_running_loop()
    if loop and (task := asyncio.current_task(loop)):
        return task
    greenlet = sys.modules.get("greenlet")
    thread = threading.get_ident()
    is_main = thread == threading.main_thread().ident
    return thread, greenlet and greenlet.getcurrent(), None if is_main else _pool_item()


def current() -> Flow:
    runner = _runner()
    live = []
    for reference in _flows.get():
        if flow := reference():
            if flow.runner == runner:
                return flow
            live.append(reference)
    flow = Flow(runner)
    _flows.set((*live, weakref.ref(flow)))
    return flow
