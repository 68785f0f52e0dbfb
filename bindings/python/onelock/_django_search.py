"""Finding the Django transactions that a flow of work is in.

Async code has no connection of its own. Its queries run on the thread that sync_to_async chooses, so it is in
a transaction if one stays open there between those calls.
"""

import asyncio
import concurrent.futures
import os
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import _django
from ._django import Transaction

# Returns the transactions, or none until their thread has answered. That thread answers before it runs this
# flow's next query.
Search = Callable[[], list[Transaction]]
_Answer = concurrent.futures.Future[list[Transaction]]

# Seconds to wait for the answer. The thread that all tasks share may be busy with unrelated work, and a plain
# `with` blocks the event loop while it waits.
_ASYNC_WAIT, _ASYNC_WAIT_IF_SHARED = 30, 0.5
_PLAIN_WAIT, _PLAIN_WAIT_IF_SHARED = 0.5, 0.02

# For each executor, the transactions that were open between its calls, each with its end_count then.
_last_answers: weakref.WeakKeyDictionary[Any, dict[Transaction, int]] = weakref.WeakKeyDictionary()


def _executor(loop: asyncio.AbstractEventLoop) -> Any:
    """The same choice as in sync_to_async. That function itself would start a thread, or raise."""
    module = sys.modules["asgiref.sync"]
    to_sync, to_async = module.AsyncToSync, module.SyncToAsync
    if executor := getattr(to_sync.executors, "current", None):
        return executor
    if context := to_async.thread_sensitive_context.get(None):
        return to_async.context_to_thread_executor.get(context)
    return getattr(to_sync, "loop_thread_executors", {}).get(loop, to_async.single_thread_executor)


def _is_shared(loop: asyncio.AbstractEventLoop) -> bool:
    return _executor(loop) is sys.modules["asgiref.sync"].SyncToAsync.single_thread_executor


def _thread_of(executor: Any) -> threading.Thread | None:
    return getattr(executor, "_work_thread", None) or next(iter(getattr(executor, "_threads", ())), None)


def _answer(executor: Any) -> list[Transaction]:
    found = _django.active_transactions()
    _last_answers[executor] = {each: each.end_count for each in found}
    return found


def _ask(loop: asyncio.AbstractEventLoop) -> list[Transaction] | _Answer:
    if os.environ.get("DJANGO_ALLOW_ASYNC_UNSAFE") and (own := _django.active_transactions()):
        return own
    executor = _executor(loop)
    thread = _thread_of(executor)
    if thread is None or thread is threading.current_thread() or not thread.is_alive():
        return []
    if (known := _django.transactions_by_thread.get(thread)) is not None:
        active = {each: each.end_count for each in known if each.is_active()}
        # Any other transaction might belong to a call that the thread is running for another task.
        if not active or active == _last_answers.get(executor):
            return list(active)
    try:
        answer: _Answer = executor.submit(_answer, executor)
    except RuntimeError:  # The executor has stopped.
        return []
    return answer


def after_earlier_queries(transactions: list[Transaction], action: Callable[[], None]) -> None:
    """Async code must not act in the middle of a call that the connection's thread runs for another task."""
    loop = asyncio._get_running_loop()
    is_elsewhere = any(each.connection._thread_ident != threading.get_ident() for each in transactions)
    if loop and is_elsewhere and (executor := _executor(loop)):
        with suppress(RuntimeError):  # The executor has stopped.
            executor.submit(action)
            return
    action()


def _to_search(found: list[Transaction] | _Answer) -> Search | None:
    if isinstance(found, list):
        return found.copy if found else None
    return lambda: found.result() if found.done() else []


def search() -> Search | None:
    """None if there is no transaction."""
    if not _django.is_used():
        return None
    loop = asyncio._get_running_loop()
    if not loop:
        return _to_search(_django.active_transactions())
    found = _ask(loop)
    if not isinstance(found, list):
        concurrent.futures.wait([found], _PLAIN_WAIT_IF_SHARED if _is_shared(loop) else _PLAIN_WAIT)
    return _to_search(found)


async def search_async() -> Search | None:
    loop = asyncio.get_running_loop()
    found = _ask(loop) if _django.is_used() else []
    if not isinstance(found, list):
        timeout = _ASYNC_WAIT_IF_SHARED if _is_shared(loop) else _ASYNC_WAIT
        await asyncio.wait([asyncio.wrap_future(found)], timeout=timeout)
    return _to_search(found)
