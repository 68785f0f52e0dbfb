"""`with` and `async with`. A hold ends with its block, or later: with a future, or a Django transaction."""

import sys
from contextlib import AsyncExitStack, ExitStack, suppress
from types import TracebackType
from typing import Any

from . import _django, _django_owner, _django_search, _flow, _waiting, _work
from ._errors import Lost
from ._gate import Gate
from ._hold import Hold
from ._values import to_text

_IMPORTED = sys.modules.keys()
_FRAMEWORKS = ("anyio", "django", "eventlet", "gevent")


class Lock(Hold):
    """Holds its keys for one `with` or `async with` block. Get one from `Store.lock`."""

    _search: _django_search.Search | None = None
    _gate: Gate | None = None
    _future: Any = None
    # If the keys have different owners, each owner gets a Lock of its own, and this Lock holds nothing.
    _parts: tuple["Lock", ...] = ()

    # ---- `with`. The native __enter__ and __exit__ call these ----

    def _prepare(self) -> None:
        self._begin(_flow.current)
        if _IMPORTED.isdisjoint(_FRAMEWORKS):
            return
        try:
            gates = self._join(_django_search.search()) if _django.is_used() else {self: None}
            if self._search or any(gates.values()) or _waiting.must_cooperate():
                self._leave_in_python()
                for lock, gate in gates.items():
                    lock._gate = gate and gate.__enter__()
                    _django_owner.prepare_to_acquire(lock, gate, self._transactions())
                    lock._acquire()
        except BaseException:
            self._give_up()
            raise

    def _leave(self, raised: BaseException | None) -> None:
        if self._parts:
            with ExitStack() as parts:
                for part in self._parts:
                    parts.callback(part._leave, raised)
        elif not self._end_later():
            try:
                _waiting.call(lambda: self._release(raised))
            finally:
                self._leave_gate()

    # ---- `async with` ----

    async def __aenter__(self) -> "Lock":
        self._begin(_flow.current)
        try:
            if not _django.is_used():
                await self._acquire_async()
                return self
            for lock, gate in self._join(await _django_search.search_async()).items():
                lock._gate = gate and await gate.enter_async()
                _django_owner.prepare_to_acquire(lock, gate, self._transactions())
                await lock._acquire_async()
        except BaseException:
            self._give_up()
            raise
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, raised: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._parts:
            async with AsyncExitStack() as parts:
                for part in self._parts:
                    parts.push_async_callback(part.__aexit__, kind, raised, trace)
        elif not self._end_later():
            try:
                # A coroutine that is being closed may not wait.
                if kind is not GeneratorExit:
                    await self._release_async(raised)
            finally:
                self._give_up()

    # ---- What Grant reads ----

    def _tokens(self) -> tuple[int, ...]:
        if not self._parts:
            return super()._tokens()
        tokens = {
            key: token for part in self._parts for key, token in zip(part._keys, part.tokens, strict=True)
        }
        return tuple(tokens[key] for key in self._keys)

    def _remaining_ms(self) -> int:
        return min(part._remaining_ms() for part in self._parts) if self._parts else super()._remaining_ms()

    # ---- Holding on after the block ----

    def _keep_until_done(self, result: object) -> bool:
        """False unless it is a future. That work goes on elsewhere, so this flow stops owning the hold."""
        if not isinstance(result, _work.FUTURES):
            return False
        if not result.done():
            for lock in self._parts or (self,):
                lock._future = result
                lock._forget_flow()
            self._leave_in_python()
        return True

    def _end_later(self) -> bool:
        if not self._future:
            return self._search is not None and self.held and self._keep_until_commit(self._transactions())
        end_counts = {each: each.end_count for each in self._transactions()}

        def end(future: object) -> None:
            if not self._keep_until_commit(
                [each for each, count in end_counts.items() if each.end_count == count]
            ):
                self._give_up()

        future, self._future = self._future, None
        future.add_done_callback(end)
        return True

    def _give_up(self) -> None:
        for lock in self._parts or (self,):
            lock._abandon()
            lock._leave_gate()

    # ---- In a Django transaction ----

    def _transactions(self) -> list[_django.Transaction]:
        return self._search() if self._search else []

    def _join(self, search: _django_search.Search | None) -> dict["Lock", Gate | None]:
        """Returns the locks to acquire, in order, each with the gate that it must take first."""
        self._search = search
        transactions = self._transactions()
        groups = _django_owner.keys_by_owner(self, transactions)
        if len(groups) > 1:
            self._parts = tuple(map(self._new_part, groups.values()))
            self._forget_flow()
        return {
            lock: _django_owner.enter_block(lock, owner, transactions)
            for lock, owner in zip(self._parts or (self,), groups, strict=True)
        }

    def _new_part(self, keys: list[bytes]) -> "Lock":
        part = Lock(self._handle, tuple(keys), self._options)
        part._begin(_flow.current)
        part._search = self._search
        return part

    def _keep_until_commit(self, transactions: list[_django.Transaction]) -> bool:
        if not transactions:
            return False
        deferred = _django.Deferred(self._check_before_commit, self._release_after_commit)
        deferred.follow(transactions)
        if not deferred.start(_django_owner.names_of(self)):
            return False
        _django_owner.leave_block(self)
        self._leave_gate()
        return True

    def _leave_gate(self) -> None:
        gate, self._gate = self._gate, None
        if gate:
            gate.__exit__(None, None, None)

    def _check_before_commit(self) -> None:
        if not self.held:
            raise Lost(f'the lock on "{to_text(self._keys[0])}" was lost, so the transaction was rolled back')

    def _release_after_commit(self, committed: bool | None) -> None:
        with suppress(Lost):  # It is logged, and the transaction's result is already decided.
            _waiting.call(lambda: self._release(None))
