"""Running the steps of a run-once call, as the library gives them."""

import asyncio
import hashlib
import inspect
import json
import warnings
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from . import _django, _django_search, _flow, _loop, _native, _waiting, _work
from ._codec import Codec, encode_with
from ._errors import Busy, Error, Lost, Mismatch, NotKept, NotKeptWarning, Unknown
from ._events import logger
from ._gate import Gate
from ._grant import Grant
from ._hold import Options
from ._status import describe_busy

_NOTHING: Any = object()
_replayed: ContextVar[bool] = ContextVar("onelock.replayed", default=False)


def replayed() -> bool:
    """Whether the last `once` call of this thread or task returned a result that it did not make itself."""
    return _replayed.get()


def to_fingerprint(value: Any) -> bytes:
    """Text that fits stays as it is, to match the command's --fingerprint."""
    if not isinstance(value, str | bytes):
        value = json.dumps(value, sort_keys=True, separators=(",", ":"))
    data: bytes = value.encode(errors="surrogatepass") if isinstance(value, str) else value
    fits = len(data) <= _native.KEY_MAX and 0 not in data
    return data if fits else hashlib.sha256(data).hexdigest().encode()


class Request(NamedTuple):
    handle: _native.Handle
    key: bytes
    fingerprint: bytes | None
    options: tuple[int, int, int, int, bytes | None, bool]
    codec: Codec
    unknown_on: tuple[type[BaseException], ...]

    @property
    def quoted_key(self) -> str:
        return repr(self.key.decode(errors="backslashreplace"))


def _gate_for(request: Request, transactions: list[_django.Transaction]) -> Gate:
    wait_ms = 0 if request.options[0] == _native.NO_WAIT else request.options[0]
    options = Options(wait_ms, owner=_flow.new_name())
    return Gate.new(("once", transactions[0].owner), request.handle, (request.key,), options)


def _with_wait_left(gate: Gate, request: Request) -> Request:
    return request._replace(options=(gate.wait_left_ms() or _native.NO_WAIT, *request.options[1:]))


def _find_uncommitted(request: Request, transactions: list[_django.Transaction]) -> _django.Deferred | None:
    found = (transaction.find((request.handle, request.key)) for transaction in transactions)
    return next(filter(None, found), None)


def run(request: Request, work: Callable[[], Any], probe: Callable[[], Any]) -> Any:
    search = _django_search.search() or list
    with ExitStack() as stack:
        if transactions := search():
            request = _with_wait_left(stack.enter_context(_gate_for(request, transactions)), request)
        if uncommitted := _find_uncommitted(request, transactions):
            if uncommitted.committed:
                return uncommitted.value._replay_uncommitted(request)
            uncommitted.end_as_rolled_back()
        notifier = _native.Notifier() if _waiting.must_cooperate() else None
        call = Call._new(request, search, *((notifier, 1) if notifier else ()))
        return call._run(work, probe, notifier)


async def run_async(request: Request, work: Callable[[], Awaitable[Any]], probe: Callable[[], Any]) -> Any:
    search = await _django_search.search_async() or list
    with ExitStack() as stack:
        if transactions := search():
            request = _with_wait_left(
                stack.push(await _gate_for(request, transactions).enter_async()), request
            )
        if uncommitted := _find_uncommitted(request, transactions):
            if uncommitted.committed:
                return uncommitted.value._replay_uncommitted(request)
            await asyncio.shield(_loop.run_in_thread(uncommitted.end_as_rolled_back))
        wakeup = stack.enter_context(_loop.expect_wakeup())
        call = Call._new(request, search, wakeup.notifier, wakeup.number)
        return await call._run_async(work, probe, wakeup)


class Call(_native.Call, Grant):
    _request: Request
    _search: _django_search.Search
    _is_deferred = False
    _was_rolled_back = False  # before the work returned
    _own_result = _NOTHING
    _why_not_kept: str | None = None
    _ran = False

    @staticmethod
    def _new(request: Request, search: _django_search.Search, *wakeup: Any) -> "Call":
        call = Call(request.handle, request.key, request.fingerprint, *request.options, *wakeup)
        call._request, call._search = request, search
        return call

    def _accept(self, result: Any) -> None:
        self._own_result = result
        encoded = None
        try:
            encoded = encode_with(self._request.codec, result)
            if len(encoded) > _native.RESULT_MAX:
                self._why_not_kept = f"it has {len(encoded)} bytes, and the limit is {_native.RESULT_MAX}"
        except Exception as error:
            self._why_not_kept = str(error)  # The work is still done.
        finally:
            self._report(_native.DONE, encoded)

    def _accept_probe_result(self, found: Any) -> None:
        # A probe that answers "does it exist?" with False has found no result.
        if found is not None and found is not False:
            self._accept(found)

    @contextmanager
    def _working(self) -> Iterator[None]:
        """An Exception is a failure. Ctrl-C or a cancellation leaves the outcome unknown."""
        self._report(_native.CANNOT_TELL)
        try:
            yield
        except Exception as error:
            if not isinstance(error, (Unknown, *self._request.unknown_on)):
                self._report(_native.NOT_DONE)
            raise
        self._ran = True

    def _own(self) -> Any:
        if self._why_not_kept is not None:
            message = (
                f"the result of {self._request.quoted_key} is not kept, so duplicates will raise NotKept: "
                f"{self._why_not_kept}"
            )
            logger.warning("%s", message)
            warnings.warn(message, NotKeptWarning, stacklevel=6)
        _replayed.set(not self._ran)
        return self._own_result

    def _result_of(self, outcome: Error | bytes | None) -> Any:
        if isinstance(outcome, Error) and not self._was_rolled_back:
            if self._ran:
                outcome.ran, outcome.result = True, self._own_result
            raise outcome
        if self._own_result is not _NOTHING:
            return self._own()
        done = f"{self._request.quoted_key} is done"
        if not isinstance(outcome, bytes):
            raise NotKept(f"{done}, but its result could not be encoded in {_native.RESULT_MAX} bytes")
        _replayed.set(True)
        try:
            return self._request.codec.decode(outcome)
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise NotKept(f"{done}, but what another program kept for it is not JSON") from error
        except Exception as error:
            raise NotKept(f"{done}, but its result is not of this function's type: {error!r}") from error

    def _add_holder(self, outcome: object) -> None:
        if isinstance(outcome, Busy):
            describe_busy(outcome, self._request.handle, (self._request.key,))

    def _run(
        self, work: Callable[[], Any], probe: Callable[[], Any], notifier: _native.Notifier | None
    ) -> Any:
        try:
            while not self._is_deferred and (step := _waiting.call(self._step))[0] != _native.STEP_END:
                if step[0] == _native.STEP_WAIT:
                    self._wait(notifier, step[1])
                elif step[0] == _native.STEP_PROBE:
                    self._accept_probe_result(_work.refuse_unfinished(probe()))
                else:
                    with self._in_transactions(), self._working():
                        self._accept(_work.refuse_unfinished(_work.run(self, work)))
        finally:
            # Called directly where that is possible, so that no Ctrl-C can come before it.
            outcome = None if self._is_deferred else _waiting.call(self._end) if notifier else self._end()
        if isinstance(outcome, Busy):
            _waiting.call(lambda: self._add_holder(outcome))
        self._defer_probe_result(outcome)
        return self._result_of(outcome)

    def _wait(self, notifier: _native.Notifier | None, ms: int) -> None:
        if notifier is None:
            self._sleep()
        elif not notifier.take():
            _waiting.wait_for_others(notifier.fileno(), None if ms == _native.FOREVER else ms / 1000)

    # ---- In a Django transaction, the work is done only when that commits ----

    @contextmanager
    def _in_transactions(self) -> Iterator[None]:
        """An atomic block counts from the start of the work.

        With autocommit off, the work may commit or roll back by itself. So such a transaction counts only if
        it still has a write of the work.
        """
        deferred = _django.Deferred(self._check_before_commit, self._end_after_commit, self)
        deferred.follow([each for each in self._search() if each.connection.in_atomic_block])
        _django_search.after_earlier_queries(self._search(), deferred.mark)
        try:
            yield
        except BaseException:
            deferred.cancel()
            raise
        deferred.follow([each for each in self._search() if each.last_write > deferred.created])
        _django_search.after_earlier_queries(self._search(), deferred.mark)
        self._is_deferred = deferred.start([(self._request.handle, self._request.key)])
        self._was_rolled_back = not self._is_deferred and not deferred.committed
        if self._was_rolled_back:
            self._report_rollback()

    def _defer_probe_result(self, outcome: Error | bytes | None) -> None:
        # After an error the record may be another request's, so a rollback must not remove it.
        if not self._ran and self._own_result is not _NOTHING and not isinstance(outcome, Error):
            deferred = _django.Deferred(lambda: None, self._forget_unless_committed)
            deferred.follow(self._search())
            deferred.mark()
            deferred.start([])

    def _report_rollback(self) -> None:
        """A rollback does not undo what the function did outside the database."""
        at_most_once = self._request.options[-1]
        self._report(_native.CANNOT_TELL if at_most_once else _native.NOT_DONE)

    def _check_before_commit(self) -> None:
        if not self.held:
            raise Lost(f"the lock on {self._request.quoted_key} was lost, so the transaction was rolled back")

    def _end_after_commit(self, committed: bool | None) -> None:
        if not committed:
            self._report_rollback()
        _waiting.call(self._step)
        outcome = _waiting.call(self._end)
        if committed and isinstance(outcome, Error):
            logger.error("%s is committed, but may run again: %s", self._request.quoted_key, outcome)

    def _forget_unless_committed(self, committed: bool | None) -> None:
        """The probe may have found what its own transaction had written."""
        if not committed:
            with suppress(Error):  # The rollback's own exception matters more.
                _waiting.call(lambda: self._request.handle.forget(self._request.key))

    def _replay_uncommitted(self, duplicate: Request) -> Any:
        fingerprints = {self._request.fingerprint, duplicate.fingerprint} - {None}
        if len(fingerprints) > 1:
            raise Mismatch(f"{duplicate.quoted_key} was used for a request with another fingerprint")
        _replayed.set(True)
        return self._own_result

    # ---- asyncio ----

    async def _run_async(
        self, work: Callable[[], Awaitable[Any]], probe: Callable[[], Any], wakeup: _loop.Wakeup
    ) -> Any:
        try:
            await self._run_steps_async(work, probe, wakeup)
        except GeneratorExit:
            self._end()
            raise
        except BaseException:
            self._cancel()
            await asyncio.shield(_loop.run_in_thread(self._end))
            raise
        # After the last step there is no I/O left.
        outcome = None if self._is_deferred else self._end()
        if isinstance(outcome, Busy):
            await _loop.run_in_thread(self._add_holder, outcome)
        self._defer_probe_result(outcome)
        return self._result_of(outcome)

    async def _run_steps_async(
        self, work: Callable[[], Awaitable[Any]], probe: Callable[[], Any], wakeup: _loop.Wakeup
    ) -> None:
        while not self._is_deferred:
            kind, wait_ms = await _loop.run_in_thread(self._step)
            if kind == _native.STEP_END:
                return
            if kind == _native.STEP_WAIT:
                await _loop.sleep(wakeup, wait_ms)
            elif kind == _native.STEP_PROBE:
                found = probe()
                self._accept_probe_result(await found if inspect.isawaitable(found) else found)
            else:
                with self._in_transactions(), self._working():
                    self._accept(await _work.await_unfinished(await _work.run_async(self, work)))
