"""Doing the steps that the library asks of a run-once call."""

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
            pass  # The work is done all the same. Its duplicates get NotKept.
        finally:
            self._report(_native.DONE, encoded)

    def _accept_finding(self, finding: Any) -> None:
        # A probe that answers "does it exist?" with False must not pass for a result.
        if finding is not None and finding is not False:
            self._accept(finding)

    @contextmanager
    def _working(self) -> Iterator[None]:
        """An Exception is a failure. Ctrl-C or a cancellation leaves the outcome open."""
        self._report(_native.CANNOT_TELL)
        try:
            yield
        except Exception:
            self._report(_native.NOT_DONE)
            raise
        self._ran = True

    def _conclude(self, key: bytes, ending: Error | bytes | None) -> Any:
        if isinstance(ending, Error):
            if self._ran:
                ending.ran, ending.result = True, self._own_result
            raise ending
        if self._own_result is not _NOTHING:
            return self._own_result
        done = f"{key.decode(errors='backslashreplace')!r} is done"
        if ending is None:
            raise NotKept(f"{done}, but has no result: only JSON of up to {_native.RESULT_MAX} bytes is kept")
        try:
            return json.loads(ending) if ending else None
        except (ValueError, RecursionError) as error:
            raise NotKept(f"{done}, but what another program kept for it is not JSON") from error

    def _lead(self, key: bytes, work: Callable[[], Any], probe: Callable[[], Any]) -> Any:
        try:
            while (kind := self._step()[0]) != _native.STEP_END:
                if kind == _native.STEP_WAIT:
                    self._sleep()
                elif kind == _native.STEP_PROBE:
                    self._accept_finding(_work.refuse_coroutine(probe()))
                else:
                    with self._working():
                        self._accept(_work.run(self, work))
        finally:
            ending = self._end()
        return self._conclude(key, ending)

    async def _lead_async(
        self, key: bytes, work: Callable[[], Awaitable[Any]], probe: Callable[[], Any], wake: _loop.Wake
    ) -> Any:
        try:
            await self._follow_steps(work, probe, wake)
        except GeneratorExit:
            self._end()
            raise
        except BaseException:
            self._cancel()
            await asyncio.shield(_loop.off_loop(self._end))
            raise
        # After the last step there is no I/O left.
        return self._conclude(key, self._end())

    async def _follow_steps(
        self, work: Callable[[], Awaitable[Any]], probe: Callable[[], Any], wake: _loop.Wake
    ) -> None:
        while True:
            kind, wait_ms = await _loop.off_loop(self._step)
            if kind == _native.STEP_END:
                return
            if kind == _native.STEP_WAIT:
                await _loop.sleep(wake, wait_ms)
            elif kind == _native.STEP_PROBE:
                finding = probe()
                self._accept_finding(await finding if inspect.isawaitable(finding) else finding)
            else:
                with self._working():
                    self._accept(await _work.run_async(self, work))
