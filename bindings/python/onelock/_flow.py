"""The default owner is one flow of work: a task, a green thread, a thread pool's item, or a thread."""

import asyncio
import itertools
import os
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
_POOL_FILES = (os.path.join("concurrent", "futures", "thread.py"), os.path.join("multiprocessing", "pool.py"))


def _pool_item() -> object:
    """The standard library's pools run all of a thread's items in one context."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_filename.endswith(_POOL_FILES):
            names = frame.f_locals
            if hasattr(names.get("self"), "future"):
                return weakref.ref(names["self"])
            if frame.f_code.co_name == "worker":
                return names.get("job"), names.get("i")
        frame = frame.f_back
    return None


def _runner() -> object:
    """Its references are weak, so that the collector can free an abandoned task and release its locks."""
    loop = asyncio._get_running_loop()
    if loop and (task := asyncio.current_task(loop)):
        return weakref.ref(task)
    greenlet = sys.modules.get("greenlet")
    thread = threading.get_ident()
    is_main = thread == threading.main_thread().ident
    return thread, greenlet and weakref.ref(greenlet.getcurrent()), None if is_main else _pool_item()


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
