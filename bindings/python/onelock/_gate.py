"""Mutual exclusion between the flows of work in one Django transaction.

The store cannot provide it. A key stays held there until the commit, so a second task of the transaction
would wait for ever. Instead, each flow first takes a gate: a lock in memory that ends with its block.
"""

import hashlib
import time

from . import _flow, _native
from ._errors import Busy
from ._hold import Hold, Options
from ._process import PerProcess
from ._status import describe_busy, in_message

_gates = PerProcess(lambda: _native.Handle(b"memory://", 0, 0, _native.Notifier()))


def _name(scope: tuple[object, ...], store: _native.Handle, key: bytes) -> bytes:
    """It begins with the key, so that callers that take their keys in order do not deadlock at gates."""
    digest = hashlib.sha256(repr((scope, id(store), key)).encode()).hexdigest().encode()
    return key[: _native.KEY_MAX - len(digest) - 1] + b"\x01" + digest


class Gate(Hold):
    _store: _native.Handle
    _store_keys: tuple[bytes, ...]
    _began: float

    @staticmethod
    def new(
        scope: tuple[object, ...], store: _native.Handle, keys: tuple[bytes, ...], options: Options
    ) -> "Gate":
        """Gates exclude each other if they have the same scope and store, and a key in common."""
        gate = Gate(_gates.get(), tuple(_name(scope, store, key) for key in keys), options)
        gate._store, gate._store_keys, gate._began = store, keys, time.monotonic()
        return gate

    async def enter_async(self) -> "Gate":
        """Leave it with __exit__, which does not block."""
        self._begin(_flow.current)
        await self._acquire_async()
        return self

    def wait_left_ms(self) -> int:
        wait_ms = self._options.wait_ms
        waited_ms = int((time.monotonic() - self._began) * 1000)
        return wait_ms if wait_ms == _native.FOREVER else max(wait_ms - waited_ms, 0)

    def _describe_busy(self, busy: Busy) -> None:
        message = str(busy)
        for name, key in zip(self._keys, self._store_keys, strict=True):
            message = message.replace(in_message(name), in_message(key))
        busy.args = (message,)
        describe_busy(busy, self._store, self._store_keys)
