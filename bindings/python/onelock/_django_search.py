"""Finding the Django transactions that a flow of work is in.

Async code has no connection of its own. Its queries run on the thread that sync_to_async chooses, so it is in
a transaction if one stays open there between those calls. That thread may be busy for a long time, for
example in a wait for a lock. So the search reads what the thread has recorded.
"""

import asyncio
import concurrent.futures
import os
import threading
from collections.abc import Callable
from contextlib import suppress

from . import _asgiref, _django
from ._django import Transaction

# Returns the flow's transactions. In async code, another task can begin one between two calls of it.
Search = Callable[[], list[Transaction]]
_Registration = concurrent.futures.Future[list[Transaction]]

_WAIT_FOR_REGISTRATION = 0.1  # seconds


def _search_this_thread() -> Search | None:
    found = _django.active_transactions()
    return found.copy if found else None


def _search_from(loop: asyncio.AbstractEventLoop) -> tuple[Search | None, _Registration | None]:
    """The second value is what to wait for, if the thread may have a transaction that it has not recorded."""
    if os.environ.get("DJANGO_ALLOW_ASYNC_UNSAFE") and (own := _search_this_thread()):
        return own, None
    executor = _asgiref.executor_for(loop)
    thread = _asgiref.thread_of(executor)
    if thread is None or thread is threading.current_thread() or not thread.is_alive():
        return None, None

    def search_that_thread() -> list[Transaction]:
        recorded = _django.transactions_by_thread.get(thread, ())
        return [each for each in recorded if each.is_open_between_calls(executor)]

    registration: _Registration | None = None
    if thread not in _django.transactions_by_thread:
        with suppress(RuntimeError):  # The executor has stopped.
            registration = executor.submit(_django.all_transactions)
    earlier_threads = _django.listen_for_connections()
    must_wait = thread in earlier_threads
    earlier_threads.discard(thread)  # One wait is enough for a thread that is not busy.
    return search_that_thread, registration if must_wait else None


def search() -> Search | None:
    """None if there can be no transaction."""
    if not _django.is_used():
        return None
    loop = asyncio._get_running_loop()
    found, registration = _search_from(loop) if loop else (_search_this_thread(), None)
    if registration:
        concurrent.futures.wait([registration], _WAIT_FOR_REGISTRATION)
    return found


async def search_async() -> Search | None:
    if not _django.is_used():
        return None
    found, registration = _search_from(asyncio.get_running_loop())
    if registration:
        await asyncio.wait([asyncio.wrap_future(registration)], timeout=_WAIT_FOR_REGISTRATION)
    return found


def after_earlier_queries(transactions: list[Transaction], action: Callable[[], None]) -> None:
    """Async code must not act in the middle of a call that the connection's thread runs for another task."""
    loop = asyncio._get_running_loop()
    is_elsewhere = any(each.connection._thread_ident != threading.get_ident() for each in transactions)
    if loop and is_elsewhere and (executor := _asgiref.executor_for(loop)):
        with suppress(RuntimeError):  # The executor has stopped.
            executor.submit(action)
            return
    action()
