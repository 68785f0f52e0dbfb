"""The default owner is one flow of work: a task, a green thread, a thread pool's item, or a thread."""

import asyncio
import itertools
import os
import sys
import threading
import traceback
import weakref
from contextvars import ContextVar
from types import FrameType
from typing import Any


class Flow(list[Any]):
    """The owner's name and its runner. Each lock may make one, and a list is quick to make.

    It lives as long as one of its locks does, so later work on the same thread is another flow.
    """

    __slots__ = ("__weakref__", "blocks", "has_unlisted_blocks")
    blocks: list[weakref.ref[Any]]  # The locks that it is inside. They are listed only once Django is in use.
    has_unlisted_blocks: bool  # It took a lock before Django was in use.


_numbers = itertools.count()
# A context alone is not enough, because tasks and threads inherit a copy of it. A runner alone is not enough,
# because AnyIO runs many requests on one thread, each in its own context.
_flows: ContextVar[tuple[weakref.ref[Flow], ...]] = ContextVar("onelock.flows", default=())
_POOL_FILES = (os.path.join("concurrent", "futures", "thread.py"), os.path.join("multiprocessing", "pool.py"))


class _Thread(threading.local):
    """The file of the standard library's pool that started this thread, if one did, and its latest item."""

    item: Any = None

    def __init__(self) -> None:
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
        self.pool_file = next((file for file in files if file.endswith(_POOL_FILES)), None)


_this_thread = _Thread()


def _pool_item(pool_file: str) -> object:
    """Those pools run all of a thread's items in one context."""
    frame: FrameType | None = sys._getframe(3)  # The three innermost frames are in this module.
    while frame:
        if frame.f_code.co_filename == pool_file:
            names = frame.f_locals
            if hasattr(item := names.get("self"), "future"):
                _this_thread.item = weakref.ref(item)
                return _this_thread.item
            if frame.f_code.co_name == "worker":
                return threading.get_ident(), names.get("job"), names.get("i")
        frame = frame.f_back
    return None


def _runner() -> object:
    """Its references are weak, so that the collector can free an abandoned task and release its locks."""
    loop = asyncio._get_running_loop()
    if loop and (task := asyncio.current_task(loop)):
        return weakref.ref(task)
    greenlet = sys.modules.get("greenlet")
    if greenlet and (green_thread := greenlet.getcurrent()).parent:
        return weakref.ref(green_thread)
    # Searching the stack is slow. An item that is still running is the one that the search would find.
    latest = _this_thread.item
    if latest and (item := latest()) and item.future._state == "RUNNING":
        return latest
    pool_file = _this_thread.pool_file
    return pool_file and _pool_item(pool_file) or threading.get_ident()


def new_name() -> bytes:
    return b"#%d" % next(_numbers)


def current() -> Flow:
    runner = _runner()
    live = []
    for reference in _flows.get():
        if flow := reference():
            if flow[1] == runner:
                if not hasattr(flow, "blocks"):
                    flow.has_unlisted_blocks = True
                return flow
            live.append(reference)
    flow = Flow((new_name(), runner))
    _flows.set((*live, weakref.ref(flow)))
    return flow
