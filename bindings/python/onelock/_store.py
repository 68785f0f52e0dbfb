"""The Store class, and `open`."""

import builtins
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from . import _django, _native, _once, _status, _waiting
from ._codec import Codec, check_codec
from ._cron import Cron, Schedule, takes_run
from ._decorators import wrap_locked, wrap_once
from ._errors import Invalid
from ._events import Handle, Listener
from ._hold import Hold, Options
from ._jobs import JobType
from ._leader import Term
from ._lock import Lock
from ._process import PerProcess
from ._template import KeySource, check_key_sources
from ._transaction import Transaction
from ._values import (
    Duration,
    Key,
    to_bytes,
    to_count,
    to_label,
    to_ms,
    to_owner,
    to_permits,
    to_span_ms,
    to_text,
    to_wait_ms,
)
from ._worker import Settings, Worker

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")
R = TypeVar("R")

DEFAULT_WAIT = 30


@functools.lru_cache(maxsize=256, typed=True)
def _lock_options(
    wait: Duration | None,
    max_hold: Duration | None = None,
    label: str | None = None,
    reentrant: bool = False,
    shared: bool = False,
    permits: int | None = None,
    min_hold: Duration | None = None,
    owner: Key | None = None,
) -> Options:
    return Options(
        to_wait_ms(wait),
        to_span_ms(max_hold, "max_hold"),
        to_label(label),
        reentrant,
        shared,
        to_permits(permits),
        0 if min_hold is None else to_ms(min_hold, "min_hold"),
        to_owner(owner),
    )


def _to_keys(keys: tuple[Key, ...]) -> tuple[bytes, ...]:
    # For speed, the usual case does not call to_bytes.
    if len(keys) == 1 and type(key := keys[0]) is str and key.isascii() and "\0" not in key:
        return (key.encode(),)
    return tuple([to_bytes(key, "key") for key in keys])


def _open_handle(
    url: str | None, from_environment: bool, ttl: Duration | None, timeout: Duration | None
) -> Handle:
    # The library's errors say where a URL came from, but only if the library found it.
    same_as_environment = from_environment and url == os.environ.get("ONELOCK_STORE")
    given = None if url is None or same_as_environment else to_bytes(url, "URL")
    return Handle.open(given, to_span_ms(ttl, "ttl"), to_span_ms(timeout, "timeout"))


def _refuse_second(name: bytes, earlier: object, function: object) -> None:
    """The same function may be registered again, when its module is reloaded."""

    def full_name(each: object) -> tuple[object, object]:
        return getattr(each, "__module__", None), getattr(each, "__qualname__", each)

    if earlier and full_name(earlier) != full_name(function):
        raise Invalid(f"{to_text(name)!r} already has the function {full_name(earlier)[1]}")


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
        self._name = self._handles.get().name()
        self._listeners: builtins.list[Listener] = []
        self._job_types: dict[bytes, JobType[..., Any]] = {}
        self._crons: dict[bytes, Cron] = {}
        _django.follow_connections()

    def _handle(self) -> Handle:
        if self._closed:
            raise Invalid("the store is closed")
        handle = self._handles.get()
        if not handle.in_use:
            handle.report_to(self._listeners)
        return handle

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
        min_hold: Duration | None = None,
        owner: Key | None = None,
    ) -> Lock:
        """Returns a lock for one `with` or `async with` block. Entering it takes all of the keys, or raises.

        wait: how many seconds to wait before raising Busy. 0 tries once, and None waits for ever.
        max_hold: the hold ends this long after the grant, even if the block is still running.
        shared: hold the keys together with other shared holders.
        permits: hold the keys as one of at most this many holders.
        reentrant: allow a key that the owner already holds.
        label: text that `onelock status` shows with the holder.
        min_hold: after an earlier release, the keys stay held until this long after the grant.
        owner: a name for work that moves between threads or tasks. By default it is this flow of work.

        If the hold was lost, leaving the block raises Lost. In a Django transaction, the keys are held until
        that ends.
        """
        options = _lock_options(wait, max_hold, label, reentrant, shared, permits, min_hold, owner)
        return Lock(self._handle(), _to_keys(keys), options)

    def locked(
        self,
        *keys: KeySource,
        key_function: Callable[..., Any] | None = None,
        wait: Duration | None = DEFAULT_WAIT,
        max_hold: Duration | None = None,
        shared: bool = False,
        permits: int | None = None,
        reentrant: bool = False,
        label: str | None = None,
        min_hold: Duration | None = None,
        owner: Key | None = None,
    ) -> Callable[[F], F]:
        """Decorates a plain or async function so that it runs while the keys are held.

        Each key is a str.format template that names the function's arguments, as in "team:{team.id}".
        A lambda, or `key_function`, gets the arguments and returns a key or a list of keys.
        The other arguments are those of `lock`.
        """
        sources = check_key_sources("locked", keys, key_function)
        options = _lock_options(wait, max_hold, label, reentrant, shared, permits, min_hold, owner)
        return lambda function: wrap_locked(
            function, sources, lambda key_bytes: Lock(self._handle(), key_bytes, options)
        )

    def once(
        self,
        key: KeySource | None = None,
        *,
        key_function: Callable[..., Key] | None = None,
        keep: Duration = 3600,
        wait: Duration | None = DEFAULT_WAIT,
        probe: Callable[..., Any] | None = None,
        probe_interval: Duration = 0.1,
        fingerprint: str | Callable[..., Any] | None = None,
        at_most_once: bool = False,
        max_hold: Duration | None = None,
        label: str | None = None,
        codec: Codec | None = None,
        unknown_on: type[BaseException] | tuple[type[BaseException], ...] = (),
    ) -> Callable[[F], F]:
        """Decorates a plain or async function so that it runs once for each key.

        A later call with the same key gets the first call's result, as the type that the function is
        annotated to return. It is stored as JSON, unless you give a `codec`.

        keep: how long the result is stored. After an exception nothing is stored, and the next call runs.
        wait: how long a call waits for another call that is running, before it raises Busy.
        probe: a function with the same arguments. It returns the result if your own database shows that the
            work is done, and otherwise None. It is called before the work, and every `probe_interval`
            during a wait.
        fingerprint: a template, or a function of the arguments, that identifies the request. Using the key
            with a different fingerprint raises Mismatch.
        at_most_once: if a run is interrupted, later calls raise Unknown and do not run, until `keep` ends.
        unknown_on: with at_most_once, exceptions after which the outcome is unknown, as after Unknown.
        """
        sources = check_key_sources("once", () if key is None else (key,), key_function)
        if len(sources) > 1:
            raise TypeError("once takes a key or a key_function, not both")
        check_codec(codec)
        unknown = unknown_on if isinstance(unknown_on, tuple) else (unknown_on,)
        if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in unknown):
            raise TypeError("unknown_on must be an exception class, or a tuple of them")
        if unknown and not at_most_once:
            raise Invalid(
                "unknown_on needs at_most_once=True: without it, the next call runs after any failure"
            )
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

        def new_request(key_bytes: bytes, identity: bytes | None, result_codec: Codec) -> _once.Request:
            return _once.Request(self._handle(), key_bytes, identity, options, result_codec, unknown)

        return lambda function: wrap_once(function, sources[0], probe, fingerprint, codec, new_request)

    def transaction(
        self,
        connection: Any,
        *keys: Key,
        wait: Duration | None = DEFAULT_WAIT,
        max_hold: Duration | None = None,
        row: Key | None = None,
        stripes: int | None = None,
        stripe_key: Key | None = None,
        insist_on_row: bool = False,
        timeout: Duration | None = None,
    ) -> Transaction:
        """Returns a block that locks, begins, runs, commits or rolls back, and only then releases.

        connection: your own, to this store's database, and not in a transaction: a driver's, Django's, or a
            SQLAlchemy Session or Connection. For an asynchronous one, write `async with`.
        max_hold: the connection is closed this long after the grant, which rolls back.
        row: a lock row, as well as the keys or instead. With `stripes`, `stripe_key` picks the stripe.
        insist_on_row: raise if the row is missing or disabled, even if there are keys.
        timeout: the connection is closed if the server does not answer for this long: 10 s by default.
        """
        options = (
            _to_keys(keys),
            None if row is None else to_bytes(row, "row"),
            0 if stripes is None else to_count(stripes, "stripes"),
            None if stripe_key is None else to_bytes(stripe_key, "stripe key"),
            insist_on_row,
            to_wait_ms(wait),
            to_span_ms(max_hold, "max_hold"),
            to_span_ms(timeout, "timeout"),
        )
        return Transaction(self._handle(), connection, options, max_hold is not None)

    def leader(self, key: Key, *, label: str | None = None) -> Term:
        """Returns a block that waits, through any outage, until this process holds the key.

        After a loss, `held` is False and `wait()` returns; an `async with` block is cancelled. Leaving then
        raises Lost. `status(key).holder` tells anyone who leads.
        """
        keys, options = _to_keys((key,)), _lock_options(None, label=label)
        return Term(lambda: Lock(self._handle(), keys, options))

    # ---- Jobs and schedules ----

    def job(
        self,
        type: str,
        *,
        attempts: int = 5,
        time_limit: Duration | None = None,
        codec: Codec | None = None,
    ) -> Callable[[Callable[P, R]], JobType[P, R]]:
        """Decorates a plain or async function of one argument, the payload, as the handler of a type of job.

        The payload is JSON, and has the type that the argument is annotated with. After an exception the job
        is retried with exponential backoff, unless that is PermanentFailure.
        time_limit: of one attempt. A plain handler is told by `current_job().should_stop`; an async one is
            cancelled.
        """
        if not isinstance(type, str):
            raise TypeError('job takes the name of a type, as in @store.job("mail")')
        name = to_bytes(type, "type")
        if not 0 < len(name) <= 128:
            raise Invalid(f"a job's type is 1 to 128 bytes, not {len(name)}")
        limits = to_count(attempts, "attempts"), to_span_ms(time_limit, "time_limit")
        check_codec(codec)

        def register(function: Callable[P, R]) -> JobType[P, R]:
            kind = JobType(self._handle, name, function, codec, limits)
            _refuse_second(name, self._job_types.get(name), function)
            self._job_types[name] = kind
            return kind

        return register

    def cron(
        self,
        key: Key,
        expression: str,
        *,
        tz: object = "UTC",
        attempts: int = 1,
        max_hold: Duration | None = None,
    ) -> Callable[[F], F]:
        """Decorates a plain or async function to run at each scheduled time, on one of the hosts that `work`.

        expression: crontab's five fields, or "@daily" and the like. The function may take the Run.
        tz: a name in the tz database, or a ZoneInfo.
        attempts: how often one time is tried, on all hosts together.
        """
        options = (
            to_bytes(key, "key"),
            to_bytes(expression, "cron expression"),
            to_bytes(str(tz), "time zone"),
            to_count(attempts, "attempts"),
            to_span_ms(max_hold, "max_hold"),
        )
        Schedule(self._handles.get(), *options)  # It checks them.

        def register(function: F) -> F:
            cron = Cron(function, takes_run(function), options)
            earlier = self._crons.get(options[0])
            _refuse_second(options[0], earlier and earlier.function, function)
            self._crons[options[0]] = cron
            return function

        return register

    def worker(
        self,
        *,
        types: Iterable[str] | None = None,
        workers: int = 5,
        retry_delay: Duration = 1,
        grace: Duration | None = 30,
    ) -> Worker:
        """Returns a block during which this store's jobs and schedules run in the background.

        types: only these types of job, and no schedules.
        workers: how many jobs run at a time.
        retry_delay: before a job's first retry. It doubles from there, up to 1 hour.
        grace: after a stop, how long running jobs have before they are told to stop. None is no limit.
        """
        return self._worker(types, workers, retry_delay, grace, False)

    def work(
        self,
        *,
        types: Iterable[str] | None = None,
        workers: int = 5,
        retry_delay: Duration = 1,
        grace: Duration | None = 30,
        drain: bool = False,
    ) -> None:
        """Runs this store's jobs and schedules until SIGTERM, Ctrl-C or `close`. See `worker`.

        drain: return when no job is due or running, and run no schedules.
        """
        self._worker(types, workers, retry_delay, grace, drain)._run_here()

    def _worker(
        self,
        types: Iterable[str] | None,
        workers: int,
        retry_delay: Duration,
        grace: Duration | None,
        drain: bool,
    ) -> Worker:
        chosen = self._job_types.copy()
        if types is not None:
            names = [to_bytes(name, "type") for name in ([types] if isinstance(types, str) else types)]
            if unknown := [to_text(name) for name in names if name not in chosen]:
                raise Invalid(f"there is no handler for {unknown}: the types are {[*map(to_text, chosen)]}")
            chosen = {name: chosen[name] for name in names}
        crons = [] if drain or types is not None else [*self._crons.values()]
        if not chosen and not crons:
            raise Invalid(
                "there is nothing to run: first import the module that has @store.job or @store.cron"
            )
        times = to_span_ms(retry_delay, "retry_delay"), to_wait_ms(grace)
        return Worker(
            self._handle, Settings(chosen, crons, to_count(workers, "workers", 1024), *times, drain)
        )

    # ---- Single requests. They block until the store answers ----

    def forget(self, key: Key) -> bool:
        """Removes the result that `once` stored for a key. Returns whether there was one."""
        return _waiting.call(functools.partial(self._handle().forget, to_bytes(key, "key")))

    def status(self, key: Key) -> _status.Status:
        """Who holds the key, and who waits for it."""
        rows = _waiting.call(functools.partial(self._handle().status, to_bytes(key, "key"), False))
        return _status.to_status(rows[0])

    def list(self, prefix: Key = "") -> builtins.list[_status.Status]:
        """The held keys that start with the prefix, in order."""
        rows = _waiting.call(functools.partial(self._handle().status, to_bytes(prefix, "prefix"), True))
        return [*map(_status.to_status, rows)]

    def break_lock(self, key: Key, *, force: bool = False) -> bool:
        """Ends the key's holds, and returns whether it had any. `force` also breaks other clients'."""
        return _waiting.call(functools.partial(self._handle().break_lock, to_bytes(key, "key"), force))

    def histories(self, key: Key | None = None) -> builtins.list[_status.History]:
        """The last runs of the key's schedule, or of every schedule."""
        key_bytes = None if key is None else to_bytes(key, "key")
        return [
            *map(_status.to_history, _waiting.call(functools.partial(self._handle().histories, key_bytes)))
        ]

    def job_counts(self) -> builtins.list[_status.JobCounts]:
        """How many jobs of each type are in each state."""
        return [*map(_status.to_job_counts, _waiting.call(self._handle().count_jobs))]

    def acquire(
        self, *keys: Key, duration: Duration, wait: Duration | None = DEFAULT_WAIT, label: str | None = None
    ) -> str:
        """Takes the keys for `duration`, with no renewal. Returns a ticket for `extend` and `release`."""
        ms = to_span_ms(duration, "duration")
        self._handle().check_tickets()
        hold = Hold(self._handle(), _to_keys(keys), _lock_options(wait, None, label)).__enter__()
        return _waiting.call(functools.partial(hold._detach, ms))

    def extend(self, ticket: str, duration: Duration) -> None:
        """Makes a ticket's hold end `duration` from now. Raises Lost if it has ended."""
        if duration is None:
            raise TypeError("duration must be seconds or a timedelta, not None")
        ms = to_span_ms(duration, "duration")
        _waiting.call(functools.partial(self._handle().change_ticket, to_bytes(ticket, "ticket"), ms))

    def release(self, ticket: str) -> None:
        """Releases a ticket's hold. Raises Lost if it had ended."""
        _waiting.call(functools.partial(self._handle().change_ticket, to_bytes(ticket, "ticket"), 0))

    # ---- The store itself ----

    def add_listener(self, listener: Listener) -> None:
        """Gives it this process's events, in order, on one thread. At most 65,536 wait for it."""
        if not callable(listener):
            raise TypeError(f"the listener must be a function, not {type(listener).__name__}")
        self._listeners.append(listener)
        self._update_listeners()

    def remove_listener(self, listener: Listener) -> None:
        self._listeners.remove(listener)
        self._update_listeners()

    def _update_listeners(self) -> None:
        if (handle := self._handles.peek()) and handle.in_use:
            handle.report_to(self._listeners)

    @contextmanager
    def override(self, url: str = "memory://") -> Iterator["Store"]:
        """For tests: in the block this store, and all that it has decorated, use a new handle on `url`."""
        handles = PerProcess(functools.partial(_open_handle, url, False, self._ttl, self._timeout))
        earlier = self._url, self._handles, self._name, self._closed
        self._url, self._handles, self._name, self._closed = url, handles, handles.get().name(), False
        try:
            yield self
        finally:
            self.close()
            self._url, self._handles, self._name, self._closed = earlier
            self._update_listeners()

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
