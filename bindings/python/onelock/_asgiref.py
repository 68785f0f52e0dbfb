"""Which executor runs a task's sync_to_async calls, and which calls it is running.

asgiref has no public way to ask, so this reads its private attributes.
"""

import asyncio
import os
import sys
import threading
import weakref
from concurrent.futures import Future
from types import FrameType
from typing import Any

_POOL_FILE = os.path.join("concurrent", "futures", "thread.py")
_ASGIREF_FILE = os.path.join("asgiref", "current_thread_executor.py")


def executor_for(loop: asyncio.AbstractEventLoop) -> Any:
    """The same choice as in sync_to_async. That function itself would start a thread, or raise."""
    module = sys.modules["asgiref.sync"]
    to_sync, to_async = module.AsyncToSync, module.SyncToAsync
    if executor := getattr(to_sync.executors, "current", None):
        # A task can outlast its async_to_sync call. Then the enclosing call's executor takes its work.
        while executor and executor._broken:
            executor = getattr(executor, "_old_executor", None)
        return executor
    if context := to_async.thread_sensitive_context.get(None):
        return to_async.context_to_thread_executor.get(context)
    return getattr(to_sync, "loop_thread_executors", {}).get(loop, to_async.single_thread_executor)


def thread_of(executor: Any) -> threading.Thread | None:
    return getattr(executor, "_work_thread", None) or next(iter(getattr(executor, "_threads", ())), None)


class Calls:
    """The calls that the creating thread is running for executors. async_to_sync can nest them."""

    def __init__(self) -> None:
        # The key is the id of an async_to_sync executor, or None for a thread pool.
        self._futures: dict[int | None, weakref.ref[Future[Any]]] = {}
        frame: FrameType | None = sys._getframe()
        while frame and (caller := frame.f_back):
            code = frame.f_code
            is_item = code.co_name == "run" and code.co_filename.endswith((_POOL_FILE, _ASGIREF_FILE))
            if is_item and (future := getattr(frame.f_locals["self"], "future", None)):
                # Reading the locals of a pool's worker would keep this call's arguments alive.
                key = None if code.co_filename.endswith(_POOL_FILE) else id(caller.f_locals["self"])
                self._futures[key] = weakref.ref(future)
            frame = caller

    def is_running_for(self, executor: Any) -> bool:
        """Any thread may ask."""
        reference = self._futures.get(id(executor) if hasattr(executor, "_work_thread") else None)
        future = reference() if reference else None
        return future is not None and not future.done()
