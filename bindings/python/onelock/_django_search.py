"""Finding the Django transactions that a flow of work is in.

Async code has no connection of its own. Its queries run on the thread that sync_to_async chooses, so it is in
a transaction if one stays open there between those calls. That thread may be busy for a long time, for
example in a wait for a lock, so the search does not depend on it.
"""

import asyncio
import concurrent.futures
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from . import _asgiref, _django
from ._django import Transaction

# Returns the transactions. One that the thread's current call leaves open is added before this flow's next
# query runs.
Search = Callable[[], list[Transaction]]
_Answer = concurrent.futures.Future[list[Transaction]]

_WAIT_FOR_UNKNOWN_THREAD = 0.1  # seconds


class _Found(NamedTuple):
    certain: list[Transaction]
    answer: _Answer | None = None  # The thread gives it after its current call.
    is_thread_unknown: bool = False

    def to_search(self) -> Search | None:
        if answer := self.answer:
            return lambda: answer.result() if answer.done() else self.certain
        return self.certain.copy if self.certain else None


def _ask(executor: Any) -> _Answer | None:
    try:
        answer: _Answer = executor.submit(_django.active_transactions)
    except RuntimeError:  # The executor has stopped.
        return None
    return answer


def _find(loop: asyncio.AbstractEventLoop) -> _Found:
    if os.environ.get("DJANGO_ALLOW_ASYNC_UNSAFE") and (own := _django.active_transactions()):
        return _Found(own)
    _django.follow_new_connections()
    executor = _asgiref.executor_for(loop)
    thread = _asgiref.thread_of(executor)
    if thread is None or thread is threading.current_thread() or not thread.is_alive():
        return _Found([])
    if _django.may_have_unseen_connections(thread):
        return _Found([], _ask(executor), is_thread_unknown=True)
    active = [each for each in _django.transactions_by_thread.get(thread, ()) if each.is_active()]
    certain = [each for each in active if each.has_outlasted_its_call(executor)]
    return _Found(certain, None if certain == active else _ask(executor))


def search() -> Search | None:
    """None if there is no transaction."""
    if not _django.is_used():
        return None
    loop = asyncio._get_running_loop()
    found = _find(loop) if loop else _Found(_django.active_transactions())
    if found.answer and found.is_thread_unknown:
        concurrent.futures.wait([found.answer], _WAIT_FOR_UNKNOWN_THREAD)
    return found.to_search()


async def search_async() -> Search | None:
    if not _django.is_used():
        return None
    found = _find(asyncio.get_running_loop())
    if found.answer and found.is_thread_unknown:
        await asyncio.wait([asyncio.wrap_future(found.answer)], timeout=_WAIT_FOR_UNKNOWN_THREAD)
    return found.to_search()


def after_earlier_queries(transactions: list[Transaction], action: Callable[[], None]) -> None:
    """Async code must not act in the middle of a call that the connection's thread runs for another task."""
    loop = asyncio._get_running_loop()
    is_elsewhere = any(each.connection._thread_ident != threading.get_ident() for each in transactions)
    if loop and is_elsewhere and (executor := _asgiref.executor_for(loop)):
        with suppress(RuntimeError):  # The executor has stopped.
            executor.submit(action)
            return
    action()
