"""Holding on until a Django transaction ends. Django is used only if the application has imported it."""

import asyncio
import itertools
import sys
import threading
import weakref
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from typing import Any

from . import _flow
from ._process import PerProcess

# Other backends may have no transactions, and then leave `autocommit` off.
_DJANGOS_OWN_BACKENDS = ("postgresql", "mysql", "sqlite", "oracle")
_PQTRANS_INERROR = 3

# A task may defer while the connection's thread ends the transaction.
_mutex = PerProcess(threading.RLock)
_numbers = itertools.count()


class Deferred:
    """Something that ends when the last of some transactions does.

    `check` runs before each commit, and its exception rolls back. `end` is told True if all committed, False
    if one rolled back, and None if that is unknown.
    """

    def __init__(
        self,
        transactions: list["Transaction"],
        names: list[Hashable],
        check: Callable[[], None],
        end: Callable[[bool | None], None],
        value: Any,
    ) -> None:
        self.check, self.value, self._end = check, value, end
        self.number = next(_numbers)
        self.is_undone = False  # by a rollback to an earlier savepoint
        self._open = set(transactions)
        self._committed: bool | None = True
        for transaction in transactions:
            transaction.deferred.append(self)
            transaction.by_name.update(dict.fromkeys(names, self))

    def leave(self, transactions: set["Transaction"], committed: bool | None) -> None:
        with _mutex.get():
            if not self._open:
                return
            self._open -= transactions
            if self._committed:
                self._committed = committed and not self.is_undone
            if self._open:
                return
        self._end(self._committed)

    @property
    def has_ended(self) -> bool:
        return not self._open

    def end_as_rolled_back(self) -> None:
        self.leave(set(self._open), False)


def defer(
    transactions: list["Transaction"],
    names: list[Hashable],
    check: Callable[[], None],
    end: Callable[[bool | None], None],
    value: object = None,
) -> bool:
    """False if none of the transactions is open."""
    with _mutex.get():
        if still_open := [each for each in transactions if each.is_open]:
            Deferred(still_open, names, check, end, value)
    return bool(still_open)


class Transaction:
    """Follows one connection's transactions by wrapping its methods, because Django lacks the hooks."""

    def __init__(self, connection: Any, owner: bytes) -> None:
        self.connection, self.owner = connection, owner
        self.deferred: list[Deferred] = []
        self.by_name: dict[Hashable, Deferred] = {}
        self.commit_count = self.end_count = 0
        # With autocommit off, the statements so far are unknown.
        self.is_open = self._has_autocommit_off()
        self._savepoints: dict[str, int] = {}
        wrapped = ("commit", "rollback", "close", "set_autocommit", "savepoint", "savepoint_rollback")
        self._original = {name: getattr(connection, name) for name in wrapped}
        for name in wrapped:
            setattr(connection, name, getattr(self, f"_{name}"))
        # Not last, because Django's own context manager removes the last one.
        connection.execute_wrappers.insert(0, self._execute)

    def _has_autocommit_off(self) -> bool:
        connection = self.connection
        if connection.connection is None or connection.closed_in_transaction:
            return False
        return bool(
            connection.in_atomic_block
            or not connection.autocommit
            and connection.vendor in _DJANGOS_OWN_BACKENDS
        )

    def is_active(self) -> bool:
        """Whether a statement would run in a transaction. A TestCase's never commits, and does not count."""
        connection = self.connection
        if connection.connection is None:
            return not connection.settings_dict["AUTOCOMMIT"]
        blocks = getattr(connection, "atomic_blocks", ())
        return self._has_autocommit_off() and not any(block._from_testcase for block in blocks)

    def find(self, name: Hashable) -> Deferred | None:
        found = self.by_name.get(name)
        return None if found is None or found.has_ended else found

    def check(self) -> None:
        for each in self.deferred:
            if not each.has_ended:
                each.check()

    def _end(self, committed: bool | None) -> None:
        with _mutex.get():
            deferred, self.deferred, self.by_name, self._savepoints = self.deferred, [], {}, {}
            self.is_open = False
            self.end_count += 1
            self.commit_count += committed is not False
        with ExitStack() as endings:
            for each in deferred:
                endings.callback(each.leave, {self}, committed)

    def _validate_ending(self) -> None:
        """If Django refuses the call, the transaction goes on."""
        self.connection.validate_thread_sharing()
        self.connection.validate_no_atomic_block()

    def _roll_back_unless_held(self) -> None:
        try:
            self.check()
        except BaseException:
            self.connection.rollback()
            raise

    # ---- The connection's methods ----

    def _execute(self, execute: Callable[..., Any], *arguments: Any) -> Any:
        self.is_open = self.is_open or self._has_autocommit_off()
        return execute(*arguments)

    def _commit(self) -> None:
        self._validate_ending()
        self._roll_back_unless_held()
        # After a failed statement, PostgreSQL's COMMIT is a rollback that reports no error.
        info = getattr(self.connection.connection, "info", None)
        has_failed = getattr(info, "transaction_status", None) == _PQTRANS_INERROR
        committed = None
        try:
            self._original["commit"]()
            committed = not has_failed
        finally:
            self._end(committed)

    def _rollback(self) -> None:
        self._validate_ending()
        try:
            self._original["rollback"]()
        finally:
            self._end(False)

    def _close(self) -> None:
        self.connection.validate_thread_sharing()
        try:
            self._original["close"]()
        finally:
            self._end(False)

    def _set_autocommit(self, autocommit: bool, *arguments: Any, **keywords: Any) -> None:
        """Turning it on commits an open transaction, or on PostgreSQL raises."""
        self.connection.validate_no_atomic_block()
        commits = autocommit and self.is_open
        try:
            with ExitStack() as even_if_lost:
                even_if_lost.callback(self._original["set_autocommit"], autocommit, *arguments, **keywords)
                if commits:
                    self._roll_back_unless_held()
        finally:
            if commits and self.connection.autocommit:
                self._end(True)
        self.is_open = self.is_open or not autocommit

    def _savepoint(self) -> Any:
        name = self._original["savepoint"]()
        if self.deferred:
            self._savepoints[name] = next(_numbers)
        return name

    def _savepoint_rollback(self, sid: str) -> None:
        self._original["savepoint_rollback"](sid)
        if sid is not None:
            first = self._savepoints.get(sid, 0)
            for each in itertools.takewhile(lambda each: each.number >= first, reversed(self.deferred)):
                each.is_undone = True


# Those of each thread that has used onelock, for async code whose queries run on that thread.
transactions_by_thread: weakref.WeakKeyDictionary[threading.Thread, weakref.WeakSet[Transaction]]
transactions_by_thread = weakref.WeakKeyDictionary()


def is_used() -> bool:
    return (
        hasattr(sys.modules.get("django.db"), "connections")
        and sys.modules["django.conf"].settings.configured
    )


def all_transactions() -> list[Transaction]:
    """One for each of this thread's connections. They have the same owner."""
    found: list[Transaction] = []
    for connection in sys.modules["django.db"].connections.all():
        if not hasattr(connection, "_onelock_transaction"):
            connection._onelock_transaction = Transaction(
                connection, found[0].owner if found else _flow.new_name()
            )
        found.append(connection._onelock_transaction)
    if not asyncio._get_running_loop():
        transactions_by_thread[threading.current_thread()] = weakref.WeakSet(found)
    return found


def active_transactions() -> list[Transaction]:
    return [each for each in all_transactions() if each.is_active()]


def close_old_connections() -> None:
    """What Django does after a request."""
    if is_used():
        sys.modules["django.db"].close_old_connections()
