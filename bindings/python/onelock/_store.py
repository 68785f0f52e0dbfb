"""The Store class, and `open`."""

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar

from . import _native
from ._decorators import wrap_locked, wrap_once
from ._errors import Invalid
from ._lock import Lock
from ._once import Call
from ._process import PerProcess
from ._template import check_templates
from ._values import Duration, Key, to_bytes, to_label, to_permits, to_span_ms, to_wait_ms

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_WAIT = 30


def _lock_options(
    wait: Duration | None,
    max_hold: Duration | None,
    label: str | None,
    reentrant: bool,
    shared: bool,
    permits: int | None,
) -> tuple[int, int, bytes | None, bool, bool, int]:
    return (
        to_wait_ms(wait),
        to_span_ms(max_hold, "max_hold"),
        to_label(label),
        reentrant,
        shared,
        to_permits(permits),
    )


def _open_handle(
    url: str | None, from_environment: bool, ttl: Duration | None, timeout: Duration | None
) -> _native.Handle:
    # The library's errors say where a URL came from, but only if the library found it.
    same_as_environment = from_environment and url == os.environ.get("ONELOCK_STORE")
    given = None if url is None or same_as_environment else to_bytes(url, "URL")
    return _native.Handle(given, to_span_ms(ttl, "ttl"), to_span_ms(timeout, "timeout"))


class Store:
    """A place where locks are kept. All of a program's threads, tasks and forked children can share one.

    `onelock.open` describes the arguments.
    """

    def __init__(
        self, url: str | None = None, *, ttl: Duration | None = None, timeout: Duration | None = None
    ) -> None:
        self._ttl, self._timeout = ttl, timeout
        # Read now, so that a forked child uses the same store even if the environment has changed.
        self._url = (os.environ.get("ONELOCK_STORE") or None) if url is None else url
        self._closed = False
        self._handles = PerProcess(functools.partial(_open_handle, self._url, url is None, ttl, timeout))
        self._name = self._handle().name()

    def _handle(self) -> _native.Handle:
        if self._closed:
            raise Invalid("the store is closed")
        return self._handles.get()

    @property
    def name(self) -> str:
        """The URL, without credentials or options."""
        return self._name

    def lock(
        self,
        *keys: Key,
        wait: Duration | None = DEFAULT_WAIT,
        max_hold: Duration | None = None,
        shared: bool = False,
        permits: int | None = None,
        reentrant: bool = False,
        label: str | None = None,
    ) -> Lock:
        """Returns a lock for one `with` or `async with` block. Entering it takes all of the keys, or raises.

        wait: how many seconds to wait before raising Busy. 0 tries once, and None waits for ever.
        max_hold: the hold ends this long after the grant, even if the block is still running.
        shared: hold the keys together with other shared holders.
        permits: hold the keys as one of at most this many holders.
        reentrant: allow a key that this thread already holds; with `async with`, that this task holds.
        label: text that `onelock status` shows with the holder.

        If the hold was lost, leaving the block raises Lost.
        """
        options = _lock_options(wait, max_hold, label, reentrant, shared, permits)
        return Lock(self._handle(), tuple([to_bytes(key, "key") for key in keys]), *options)

    def locked(
        self,
        *keys: str,
        wait: Duration | None = DEFAULT_WAIT,
        max_hold: Duration | None = None,
        shared: bool = False,
        permits: int | None = None,
        reentrant: bool = False,
        label: str | None = None,
    ) -> Callable[[F], F]:
        """Decorates a plain or async function so that it runs while the keys are held.

        Each key is a str.format template that names the function's arguments, as in "team:{team.id}".
        The other arguments are those of `lock`.
        """
        check_templates("locked", *keys)
        options = _lock_options(wait, max_hold, label, reentrant, shared, permits)
        return lambda function: wrap_locked(
            function, keys, lambda key_bytes: Lock(self._handle(), key_bytes, *options)
        )

    def once(
        self,
        key: str,
        *,
        keep: Duration = 3600,
        wait: Duration | None = DEFAULT_WAIT,
        probe: Callable[..., Any] | None = None,
        probe_interval: Duration = 0.1,
        fingerprint: str | Callable[..., Any] | None = None,
        at_most_once: bool = False,
        max_hold: Duration | None = None,
        label: str | None = None,
    ) -> Callable[[F], F]:
        """Decorates a plain or async function so that it runs once for each key.

        A later call with the same key gets the first call's result, which is stored as JSON.

        keep: how long the result is stored. After an exception nothing is stored, and the next call runs.
        wait: how long a call waits for another call that is running, before it raises Busy.
        probe: a function with the same arguments. It returns the result if your own database shows that the
            work is done, and otherwise None. It is called before the work, and every `probe_interval`
            during a wait.
        fingerprint: a template, or a function of the arguments, that identifies the request. Using the key
            with a different fingerprint raises Mismatch.
        at_most_once: if a run is interrupted, later calls raise Unknown and do not run, until `keep` ends.
        """
        check_templates("once", key)
        if keep is None or probe_interval is None:
            raise TypeError("keep and probe_interval must be seconds or a timedelta, not None")
        options = (
            to_wait_ms(wait) or _native.NO_WAIT,
            to_span_ms(keep, "keep"),
            to_span_ms(max_hold, "max_hold"),
            0 if probe is None else to_span_ms(probe_interval, "probe_interval"),
            to_label(label),
            at_most_once,
        )

        def new_call(key_bytes: bytes, fingerprint_bytes: bytes | None, *notifier: Any) -> Call:
            return Call(self._handle(), key_bytes, fingerprint_bytes, *options, *notifier)

        return lambda function: wrap_once(function, key, probe, fingerprint, new_call)

    def forget(self, key: Key) -> bool:
        """Removes the result that `once` stored for a key. Returns whether there was one. It blocks."""
        return self._handle().forget(to_bytes(key, "key"))

    def close(self) -> None:
        """Closes the store in this process. Waits raise Cancelled, and locks that are held are lost."""
        self._closed = True
        if handle := self._handles.peek():
            handle.close()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Store, ttl=self._ttl, timeout=self._timeout), (self._url,)

    def __repr__(self) -> str:
        return f"<onelock.Store {self._name}>"


def open(url: str | None = None, *, ttl: Duration | None = None, timeout: Duration | None = None) -> Store:
    """Opens a store. It only checks the URL: each process connects at its first use of the store.

    With no URL, the store is the one that the onelock command would use.
    ttl: the lease, which is how long a dead holder blocks others. The default is the URL's, or 30 seconds.
    timeout: the limit for one request to the store. The default is the URL's, or 3 seconds.
    """
    return Store(url, ttl=ttl, timeout=timeout)
