"""Holding on until a Django transaction ends. Django is used only if the application has imported it."""

import asyncio
import functools
import itertools
import re
import sys
import threading
import weakref
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from . import _asgiref, _flow
from ._process import PerProcess

# With other backends, `autocommit` may be off only because they have no transactions.
_DJANGOS_OWN_BACKENDS = ("postgresql", "mysql", "sqlite", "oracle")
_PQTRANS_INERROR = 3
_WRAPPED = (
    "commit",
    "rollback",
    "close",
    "set_autocommit",
    "savepoint",
    "savepoint_rollback",
    "create_cursor",
)
_NOT_A_WRITE = re.compile(r"[\s(]*(select|set|show|savepoint|release|rollback)\b", re.IGNORECASE)

# Another thread may add a Deferred while the connection's thread ends the transaction.
_mutex = PerProcess(threading.RLock)
_numbers = itertools.count(1)  # They order savepoints, writes and Deferreds.


class Deferred:
    """Something that ends when the last of some transactions does, once it has been started.

    `check` runs before each commit, and its exception rolls back. `end` is told True if all committed, False
    if one rolled back, and None if that is unknown.
    """

    def __init__(
        self, check: Callable[[], None], end: Callable[[bool | None], None], value: Any = None
    ) -> None:
        self._check, self._end, self.value = check, end, value
        self.created = next(_numbers)
        self.number = 0  # A rollback to a savepoint with a lower number undoes it.
        self.committed: bool | None = True  # so far
        self.is_waiting = False
        self._open: set[Transaction] = set()

    def mark(self) -> None:
        """It is now inside all savepoints that exist."""
        self.number = next(_numbers)

    def follow(self, transactions: list["Transaction"]) -> None:
        """Those that are not open are left out."""
        with _mutex.get():
            for each in transactions:
                if each.is_open:
                    self._open.add(each)
                    each.deferred[self] = None

    def start(self, names: list[Hashable]) -> bool:
        """False if no transaction is left to wait for. Then `end` is not called."""
        with _mutex.get():
            for each in self._open:
                each.by_name.update(dict.fromkeys(names, self))
            self.is_waiting = bool(self._open)
            return self.is_waiting

    def cancel(self) -> bool:
        """Stops following the transactions. True if it was waiting for them."""
        with _mutex.get():
            for each in self._open:
                each.deferred.pop(self, None)
            self._open.clear()
            was_waiting, self.is_waiting = self.is_waiting, False
            return was_waiting

    def check(self) -> None:
        if self.is_waiting:
            self._check()

    def leave(self, transaction: "Transaction", committed: bool | None) -> None:
        with _mutex.get():
            self._open.discard(transaction)
            self.committed = self.committed and committed
            ends = not self._open and self.cancel()
        if ends:
            self._end(self.committed)

    def end_as_rolled_back(self) -> None:
        if self.cancel():
            self._end(False)


class Transaction:
    """Follows one connection's transactions by wrapping its methods, because Django lacks the hooks."""

    def __init__(self, connection: Any, owner: bytes) -> None:
        self.connection, self.thread_owner, self._owner_if_shared = connection, owner, _flow.new_name()
        self.deferred: dict[Deferred, None] = {}  # an ordered set
        self.by_name: dict[Hashable, Deferred] = {}
        self.end_count = 0
        self.last_write = 0  # the number of the last uncommitted write, or 0
        self._may_be_open = True  # An earlier statement may have begun a transaction.
        self._began_in = _asgiref.Calls()
        self._savepoints: dict[str, int] = {}
        self._earlier_wrappers = {name: vars(connection).get(name) for name in _WRAPPED}
        for name in _WRAPPED:
            setattr(connection, name, getattr(self, f"_{name}"))
        # It goes first, because Django's execute_wrapper() removes the last wrapper when its block ends.
        connection.execute_wrappers.insert(0, self._execute)

    def restore_wrappers(self) -> None:
        """Each search calls this, because the end of a mock.patch deletes the wrappers of its method."""
        for name in _WRAPPED:
            if name not in vars(self.connection):
                setattr(self.connection, name, getattr(self, f"_{name}"))
                self._earlier_wrappers[name] = None

    def _original(self, name: str) -> Any:
        """It is looked up at each call, because the class may be patched later."""
        method = getattr(type(self.connection), name)
        return self._earlier_wrappers[name] or (
            method.__get__(self.connection) if hasattr(method, "__get__") else method
        )

    @property
    def owner(self) -> bytes:
        """A thread's connections have the same owner, except one that other threads may use."""
        return self._owner_if_shared if self.connection.allow_thread_sharing else self.thread_owner

    @property
    def is_open(self) -> bool:
        return self._may_be_open and self._has_autocommit_off()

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

    def is_open_between_calls(self, executor: Any) -> bool:
        """The executor's tasks are in a transaction once the call that turned autocommit off has returned."""
        if not self.connection.settings_dict["AUTOCOMMIT"]:
            return self.is_active()
        began_in = self._began_in
        # In this order, because the connection's thread may end the transaction and begin another meanwhile.
        return not began_in.is_running_for(executor) and self.is_active() and began_in is self._began_in

    def find(self, name: Hashable) -> Deferred | None:
        found = self.by_name.get(name)
        return found if found and found.is_waiting else None

    def check(self) -> None:
        for each in list(self.deferred):
            each.check()

    def _end(self, committed: bool | None) -> None:
        with _mutex.get():
            deferred, self.deferred, self.by_name, self._savepoints = self.deferred, {}, {}, {}
            self._may_be_open, self.last_write = False, 0
            self.end_count += 1
        with ExitStack() as endings:
            for each in deferred:
                endings.callback(each.leave, self, committed)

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

    def _create_cursor(self, *arguments: Any, **keywords: Any) -> Any:
        """Some of a cursor's methods, such as callproc, do not call _execute."""
        self._may_be_open = True
        return self._original("create_cursor")(*arguments, **keywords)

    def _execute(self, execute: Callable[..., Any], statement: object, *arguments: Any) -> Any:
        if self._has_autocommit_off():
            self._may_be_open = True
            if not (isinstance(statement, str) and _NOT_A_WRITE.match(statement)):
                self.last_write = next(_numbers)
        return execute(statement, *arguments)

    def _commit(self) -> None:
        self._validate_ending()
        self._roll_back_unless_held()
        # After a failed statement, PostgreSQL's COMMIT is a rollback that reports no error.
        info = getattr(self.connection.connection, "info", None)
        has_failed = getattr(info, "transaction_status", None) == _PQTRANS_INERROR
        try:
            self._original("commit")()
        except BaseException:
            # On SQLite, the transaction can stay open.
            if not getattr(self.connection.connection, "in_transaction", False):
                self._end(None)
            raise
        self._end(not has_failed)

    def _rollback(self) -> None:
        self._validate_ending()
        try:
            self._original("rollback")()
        finally:
            self._end(False)

    def _close(self) -> None:
        self.connection.validate_thread_sharing()
        try:
            self._original("close")()
        finally:
            # Django does not close an SQLite database that is in memory.
            if self.connection.connection is None or self.connection.closed_in_transaction:
                self._end(False)

    def _set_autocommit(self, autocommit: bool, *arguments: Any, **keywords: Any) -> None:
        """Turning it on commits an open transaction, or on PostgreSQL raises."""
        self.connection.validate_no_atomic_block()
        commits = autocommit and self.is_open
        if not autocommit and not self._has_autocommit_off():
            self._began_in = _asgiref.Calls()
        try:
            with ExitStack() as even_if_lost:
                even_if_lost.callback(self._original("set_autocommit"), autocommit, *arguments, **keywords)
                if commits:
                    self._roll_back_unless_held()
        finally:
            if commits and self.connection.autocommit:
                self._end(True)
        self._may_be_open = self._may_be_open or not autocommit

    def _savepoint(self) -> Any:
        name = self._original("savepoint")()
        if self.deferred:
            self._savepoints[name] = next(_numbers)
        return name

    def _savepoint_rollback(self, sid: str) -> None:
        self._original("savepoint_rollback")(sid)
        if sid is not None:
            first = self._savepoints.get(sid, 0)
            with _mutex.get():
                for each in self.deferred:
                    if each.number > first:
                        each.committed = False


# Async code needs the Transactions of the thread that runs its queries.
transactions_by_thread: weakref.WeakKeyDictionary[threading.Thread, weakref.WeakSet[Transaction]]
transactions_by_thread = weakref.WeakKeyDictionary()


def is_used() -> bool:
    return (
        hasattr(sys.modules.get("django.db"), "connections")
        and sys.modules["django.conf"].settings.configured
    )


def follow_connections() -> None:
    """Wraps each connection from now on, because a transaction can begin before its first lock."""
    if "django" in sys.modules:
        listen_for_connections()


@functools.cache
def listen_for_connections() -> weakref.WeakSet[threading.Thread]:
    """Connects to Django's signal, once. Returns the threads that may have connected earlier."""
    import_module("django.db.backends.signals").connection_created.connect(_on_connection)
    return weakref.WeakSet(threading.enumerate())


def _on_connection(**details: object) -> None:
    all_transactions()


def _connections_in_use() -> list[Any]:
    """Django imports a backend when its connection is first read, and an unused one may not be installed."""
    connections = sys.modules["django.db"].connections
    return [
        connections[alias]
        for alias, settings in connections.settings.items()
        if hasattr(connections._connections, alias) or not settings.get("AUTOCOMMIT", True)
    ]


def all_transactions() -> list[Transaction]:
    """One for each of this thread's connections."""
    listen_for_connections()
    connections = _connections_in_use()
    for connection in connections:
        if hasattr(connection, "_onelock_transaction"):
            connection._onelock_transaction.restore_wrappers()
            continue
        own = (
            each
            for each in connections
            if hasattr(each, "_onelock_transaction") and not each.allow_thread_sharing
        )
        owner = next((each._onelock_transaction.thread_owner for each in own), _flow.new_name())
        connection._onelock_transaction = Transaction(connection, owner)
    found: list[Transaction] = [each._onelock_transaction for each in connections]
    if not asyncio._get_running_loop():
        transactions_by_thread[threading.current_thread()] = weakref.WeakSet(found)
    return found


def active_transactions() -> list[Transaction]:
    return [each for each in all_transactions() if each.is_active()]


def close_old_connections() -> None:
    """What Django does after a request."""
    if is_used():
        sys.modules["django.db"].close_old_connections()


def close_broken_connections() -> None:
    """For a thread that several jobs share. They may still be using a connection that is only old."""
    for connection in _connections_in_use():
        is_suspect = connection.connection and connection.errors_occurred and not connection.in_atomic_block
        if is_suspect and not connection.is_usable():
            connection.close()
