"""Running the steps of a run-once call, as the library gives them."""

import asyncio
import hashlib
import inspect
import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from . import _loop, _native, _work
from ._errors import Error, NotKept
from ._grant import Grant

_NOTHING: Any = object()


def to_fingerprint(value: Any) -> bytes:
    """Text that fits stays as it is, to match the command's --fingerprint."""
    if not isinstance(value, str | bytes):
        value = json.dumps(value, sort_keys=True, separators=(",", ":"))
    data: bytes = value.encode(errors="surrogatepass") if isinstance(value, str) else value
    fits = len(data) <= _native.KEY_MAX and 0 not in data
    return data if fits else hashlib.sha256(data).hexdigest().encode()


class Call(_native.Call, Grant):
    _own_result = _NOTHING
    _ran = False

    def _accept(self, result: Any) -> None:
        self._own_result = result
        encoded = None
        try:
            text = json.dumps(result, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
            # A lone surrogate becomes its JSON escape.
            encoded = text.encode(errors="backslashreplace")
        except Exception:
            pass  # The work is still done. Its duplicates get NotKept.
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
        except Exception:
            self._report(_native.NOT_DONE)
            raise
        self._ran = True

    def _result_of(self, key: bytes, outcome: Error | bytes | None) -> Any:
        if isinstance(outcome, Error):
            if self._ran:
                outcome.ran, outcome.result = True, self._own_result
            raise outcome
        if self._own_result is not _NOTHING:
            return self._own_result
        done = f"{key.decode(errors='backslashreplace')!r} is done"
        if outcome is None:
            raise NotKept(f"{done}, but has no result: only JSON of up to {_native.RESULT_MAX} bytes is kept")
        try:
            return json.loads(outcome) if outcome else None
        except (ValueError, RecursionError) as error:
            raise NotKept(f"{done}, but what another program kept for it is not JSON") from error

    def _run(self, key: bytes, work: Callable[[], Any], probe: Callable[[], Any]) -> Any:
        try:
            while (kind := self._step()[0]) != _native.STEP_END:
                if kind == _native.STEP_WAIT:
                    self._sleep()
                elif kind == _native.STEP_PROBE:
                    self._accept_probe_result(_work.refuse_coroutine(probe()))
                else:
                    with self._working():
                        self._accept(_work.run(self, work))
        finally:
            outcome = self._end()
        return self._result_of(key, outcome)

    async def _run_async(
        self, key: bytes, work: Callable[[], Awaitable[Any]], probe: Callable[[], Any], wakeup: _loop.Wakeup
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
        return self._result_of(key, self._end())

    async def _run_steps_async(
        self, work: Callable[[], Awaitable[Any]], probe: Callable[[], Any], wakeup: _loop.Wakeup
    ) -> None:
        while True:
            kind, wait_ms = await _loop.run_in_thread(self._step)
            if kind == _native.STEP_END:
                return
            if kind == _native.STEP_WAIT:
                await _loop.sleep(wakeup, wait_ms)
            elif kind == _native.STEP_PROBE:
                found = probe()
                self._accept_probe_result(await found if inspect.isawaitable(found) else found)
            else:
                with self._working():
                    self._accept(await _work.run_async(self, work))
