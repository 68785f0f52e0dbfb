"""The application's connection, as its framework manages it."""

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import _django
from ._drivers import Driver, driver_for
from ._errors import Invalid, Unknown


class Connection:
    """A driver's own connection. For a blocking one, no method here ever suspends."""

    is_async = False

    def __init__(self, target: Any) -> None:
        self.target = target

    async def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        result = function(*arguments)
        return await result if inspect.isawaitable(result) else result

    def find_driver(self) -> Driver:
        return driver_for(self.target, self.target)

    def begin(self) -> None:
        """Before the first statement of a locked transaction."""

    def before_work(self) -> None:
        pass

    def after_work(self) -> bool:
        """Whether to commit."""
        return True

    def end(self, committed: bool, discard: bool) -> Any:
        """The library has ended the transaction, so this only tells the framework."""
        if discard and not self.find_driver().is_closed():
            return self.target.close()


class _Django(Connection):
    def find_driver(self) -> Driver:
        self.target.ensure_connection()
        return driver_for(self.target.connection, self.target.connection)

    def begin(self) -> None:
        if self.target.in_atomic_block:
            raise Invalid(
                "the connection is already in an atomic block: use store.lock() there, which holds until the "
                "commit, or take the view out of ATOMIC_REQUESTS"
            )
        self._atomic = sys.modules["django.db.transaction"].atomic(using=self.target.alias)
        self._atomic.__enter__()

    def after_work(self) -> bool:
        for transaction in _django.all_transactions():
            if transaction.connection.alias == self.target.alias:
                transaction.check()
        return not self.target.needs_rollback

    def end(self, committed: bool, discard: bool) -> None:
        self.target.needs_rollback = not committed
        if discard:
            with suppress(Exception):
                self.target.close()
        self._atomic.__exit__(None, None, None)


def _close_if_returned_early(connection: object, record: Any) -> None:
    """A block that commits or closes its Session would return the locks to the pool with the connection."""
    if record and record.info.pop("onelock", None):
        record.invalidate()


class _SqlAlchemy(Connection):
    """A Session or a Connection."""

    def __init__(self, target: Any, is_async: bool) -> None:
        super().__init__(target)
        self.is_async = is_async
        self._is_session = hasattr(target, "identity_map")
        self._was_in_transaction = target.in_transaction()
        self._has_worked = False

    async def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        if self.is_async:
            return await sys.modules["sqlalchemy.util"].greenlet_spawn(function, *arguments)
        return function(*arguments)

    def find_driver(self) -> Driver:
        if not self.target.in_transaction():
            self.target.begin()
        self._connection = self.target.connection() if self._is_session else self.target
        pooled = self._connection.connection
        self._info = pooled.info
        return driver_for(pooled.dbapi_connection, pooled.driver_connection)

    def begin(self) -> None:
        event, pool = sys.modules["sqlalchemy.event"], sys.modules["sqlalchemy.pool"].Pool
        if not event.contains(pool, "checkin", _close_if_returned_early):
            event.listen(pool, "checkin", _close_if_returned_early)
        self._info["onelock"] = True
        self._transaction = self.target.get_transaction()

    def before_work(self) -> None:
        self._has_worked = True
        if self._is_session:
            # What was loaded before the lock may be out of date.
            changed = self.target.dirty
            for loaded in list(self.target.identity_map.values()):
                if loaded not in changed:
                    self.target.expire(loaded)

    def after_work(self) -> bool:
        if self.target.get_transaction() is not self._transaction:
            raise Unknown(
                "the block ended the transaction itself, and the locks with it: leave that to onelock"
            )
        if self._is_session:
            self.target.flush()
        return True

    def end(self, committed: bool, discard: bool) -> None:
        self._info.pop("onelock", None)
        if discard and not self._connection.closed:
            self._connection.invalidate()
        if committed and not discard:
            self.target.commit()
        elif self._has_worked or discard or not self._was_in_transaction:
            self.target.rollback()


def adapt(target: Any) -> Connection:
    if hasattr(target, "in_atomic_block"):
        return _Django(target)
    if not any(kind.__module__.startswith("sqlalchemy.") for kind in type(target).__mro__):
        connection = Connection(target)
        connection.is_async = connection.find_driver().is_async
        return connection
    if hasattr(target, "registry") and hasattr(target, "remove"):  # scoped_session
        target = target()
    blocking = getattr(target, "sync_session", None) or getattr(target, "sync_connection", None) or target
    if not hasattr(blocking, "in_transaction"):
        raise TypeError(f"give a SQLAlchemy Session or an open Connection, not {type(target).__name__}")
    return _SqlAlchemy(blocking, blocking is not target)
