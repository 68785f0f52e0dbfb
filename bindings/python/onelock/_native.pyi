from types import TracebackType

from typing_extensions import Self

from ._errors import Error

VERSION: str
FOREVER: int
NO_WAIT: int
KEY_MAX: int
RESULT_MAX: int
PERMITS_MAX: int
STEP_END: int
STEP_WAIT: int
STEP_PROBE: int
NOT_DONE: int
DONE: int
CANNOT_TELL: int

class Handle:
    def __new__(cls, url: bytes | None, ttl_ms: int, timeout_ms: int, /) -> Self: ...
    def close(self) -> None: ...
    def name(self) -> str: ...
    def forget(self, key: bytes, /) -> bool: ...

class Notifier:
    def fileno(self) -> int: ...
    def take(self) -> int:
        """The number of the next wakeup, or 0. After a 0, the descriptor is readable when one is sent."""

class Hold:
    def __new__(
        cls,
        handle: Handle,
        keys: tuple[bytes, ...],
        wait_ms: int,
        max_hold_ms: int,
        label: bytes | None,
        reentrant: bool,
        shared: bool,
        permits: int,
        /,
    ) -> Self: ...
    def __enter__(self) -> Self: ...
    def __exit__(
        self, kind: type[BaseException] | None, raised: BaseException | None, trace: TracebackType | None, /
    ) -> None: ...
    def _start_acquire(self, notifier: Notifier, number: int, owner: str, /) -> None: ...
    def _finish_acquire(self) -> Self: ...
    def _start_release(self, notifier: Notifier, number: int, /) -> None: ...
    def _finish_release(self, raised: BaseException | None, /) -> None: ...
    def _cancel(self) -> None: ...
    def _abandon(self) -> None:
        """Releases the lock or cancels the acquire, without waiting for the store."""
    def _tokens(self) -> tuple[int, ...]: ...
    def _remaining_ms(self) -> int: ...

class Call:
    def __new__(
        cls,
        handle: Handle,
        key: bytes,
        fingerprint: bytes | None,
        wait_ms: int,
        keep_ms: int,
        max_hold_ms: int,
        probe_interval_ms: int,
        label: bytes | None,
        at_most_once: bool,
        notifier: Notifier = ...,
        number: int = ...,
        /,
    ) -> Self: ...
    def _step(self) -> tuple[int, int]:
        """The step's kind, and its wait in ms."""
    def _sleep(self) -> None: ...
    def _report(self, outcome: int, result: bytes | None = None, /) -> None: ...
    def _cancel(self) -> None: ...
    def _end(self) -> Error | bytes | None:
        """The failure, or the result, or None if that was not kept."""
    def _tokens(self) -> tuple[int, ...]: ...
    def _remaining_ms(self) -> int: ...
