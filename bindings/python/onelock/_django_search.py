"""Finding the Django transactions that a flow of work is in.

Async code has no connection of its own. Its queries run on the thread that sync_to_async chooses, so it is in
a transaction if one stays open there between those calls. That thread may be busy for a long time, for
example in a wait for a lock. So the search reads what the thread has recorded.
"""

import asyncio
import concurrent.futures
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from . import _asgiref, _django
from ._django import Transaction

# Returns the flow's transactions. In async code, another task can begin one between two searches.
Search = Callable[[], list[Transaction]]

_WAIT_FOR_RECORD = 0.1  # seconds


def _search_this_thread() -> Search | None:
    found = _django.active_transactions()
    return found.copy if found else None


def _find_executor(loop: asyncio.AbstractEventLoop) -> tuple[Any, threading.Thread | None]:
    """The executor of this task's sync_to_async calls, and its thread if that is running."""
    executor = _asgiref.executor_for(loop)
    thread = _asgiref.thread_of(executor)
    can_run_calls = thread and thread is not threading.current_thread() and thread.is_alive()
    return executor, thread if can_run_calls else None


def _search_from(loop: asyncio.AbstractEventLoop) -> Search:
    def search_executor() -> list[Transaction]:
        executor, thread = _find_executor(loop)
        recorded = _django.transactions_by_thread.get(thread, ()) if thread else ()
        return [each for each in recorded if each.is_open_between_calls(executor)]

    may_query_here = os.environ.get("DJANGO_ALLOW_ASYNC_UNSAFE")
    return may_query_here and _search_this_thread() or search_executor


@contextmanager
def _asking_to_record(loop: asyncio.AbstractEventLoop) -> Iterator[concurrent.futures.Future[Any] | None]:
    """Gives what to wait for, if the thread may have a transaction that it has not recorded."""
    earlier_threads = _django.listen_for_connections()
    executor, thread = _find_executor(loop)
    if thread is None or thread in _django.transactions_by_thread:
        yield None
        return
    recording = _submit(executor, _django.all_transactions)
    yield recording if thread in earlier_threads else None
    earlier_threads.discard(thread)  # If it is still busy, later locks do not wait for it.


def _submit(executor: Any, action: Callable[[], object]) -> concurrent.futures.Future[Any] | None:
    try:
        future: concurrent.futures.Future[Any] = executor.submit(action)
    except RuntimeError:  # The executor has stopped.
        return None
    return future


def search() -> Search | None:
    """None if there can be no transaction."""
    if not _django.is_used():
        return None
    loop = asyncio._get_running_loop()
    if not loop:
        return _search_this_thread()
    with _asking_to_record(loop) as recording:
        if recording:
            concurrent.futures.wait([recording], _WAIT_FOR_RECORD)
    return _search_from(loop)


async def search_async() -> Search | None:
    if not _django.is_used():
        return None
    loop = asyncio.get_running_loop()
    with _asking_to_record(loop) as recording:
        if recording:
            await asyncio.wait([asyncio.wrap_future(recording)], timeout=_WAIT_FOR_RECORD)
    return _search_from(loop)


def after_earlier_queries(transactions: list[Transaction], action: Callable[[], None]) -> None:
    """Async code must not act in the middle of a call that the connection's thread runs for another task."""
    loop = asyncio._get_running_loop()
    is_elsewhere = any(each.connection._thread_ident != threading.get_ident() for each in transactions)
    executor = _asgiref.executor_for(loop) if loop and is_elsewhere else None
    if not (executor and _submit(executor, action)):
        action()


def after_async_job() -> None:
    if _django.is_used():
        executor, thread = _find_executor(asyncio.get_running_loop())
        if thread:
            _submit(executor, _django.close_broken_connections)
