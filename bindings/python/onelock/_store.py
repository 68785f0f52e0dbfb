"""The store, and all that starts from it."""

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


def _lock_terms(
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
    # The library's errors say where a URL came from, if it is left to find that itself.
    findable = from_environment and url == os.environ.get("ONELOCK_STORE")
    given = None if url is None or findable else to_bytes(url, "URL")
    return _native.Handle(given, to_span_ms(ttl, "ttl"), to_span_ms(timeout, "timeout"))


class Store:
    """For all of a program's threads, tasks and forked children to share. See `open`."""

    def __init__(
        self, url: str | None = None, *, ttl: Duration | None = None, timeout: Duration | None = None
    ) -> None:
        self._ttl, self._timeout = ttl, timeout
        # Read now, so that a child comes to the same store whatever has become of the environment.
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
        """For a `with` or `async with` block, which holds all of the keys or raises.

        wait: seconds until Busy; 0 tries once, and None has no limit.
        max_hold: the hold is lost this long after the grant, even if the block is stuck.
        shared, permits: hold the keys with other shared holders, or as one of at most `permits`.
        reentrant: enter a key that this thread holds, or with `async with`, this task.
        label: shown to whoever asks who holds the key.

        Leaving the block after a loss raises Lost.
        """
        terms = _lock_terms(wait, max_hold, label, reentrant, shared, permits)
        return Lock(self._handle(), tuple([to_bytes(key, "key") for key in keys]), *terms)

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
        """Decorates a plain or async function to run under `lock`.

        Each key is a str.format template that names the function's arguments, as in "team:{team.id}".
        """
        check_templates("locked", *keys)
        terms = _lock_terms(wait, max_hold, label, reentrant, shared, permits)
        return lambda function: wrap_locked(
            function, keys, lambda filled: Lock(self._handle(), filled, *terms)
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
        """Decorates a plain or async function to run once for each key. Duplicates get its result, via JSON.

        keep: how long a result is kept. After an exception nothing is, and the next caller runs.
        wait: how long a duplicate waits for a run that is under way, before Busy.
        probe: takes the function's arguments, and returns the result if your own database shows the work as
            done; else None. It is asked before the work is run, and every `probe_interval` of a wait.
        fingerprint: a template, or a function of the arguments. Using a key with another raises Mismatch.
        at_most_once: after a run that was cut short, raise Unknown for `keep` rather than run again.
        """
        check_templates("once", key)
        if keep is None or probe_interval is None:
            raise TypeError("keep and probe_interval must be seconds or a timedelta, not None")
        terms = (
            to_wait_ms(wait) or _native.NO_WAIT,
            to_span_ms(keep, "keep"),
            to_span_ms(max_hold, "max_hold"),
            0 if probe is None else to_span_ms(probe_interval, "probe_interval"),
            to_label(label),
            at_most_once,
        )

        def new_call(filled: bytes, mark: bytes | None, *bell: Any) -> Call:
            return Call(self._handle(), filled, mark, *terms, *bell)

        return lambda function: wrap_once(function, key, probe, fingerprint, new_call)

    def forget(self, key: Key) -> bool:
        """Removes what `once` has kept for a key, and tells whether there was anything. It blocks."""
        return self._handle().forget(to_bytes(key, "key"))

    def close(self) -> None:
        """Ends this process's waits with Cancelled, and its holds as losses."""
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
    """Checks the URL. The server is contacted on first use, and again by each forked child.

    With no URL, the store is the one that the onelock command would use.
    ttl: the lease, which is how long a dead holder blocks others. The URL's, else 30 seconds.
    timeout: for one request to the store. The URL's, else 3 seconds.
    """
    return Store(url, ttl=ttl, timeout=timeout)
