"""What a store says of its keys, schedules and jobs."""

import re
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from . import _native
from ._errors import Busy, Error
from ._values import to_text


def _time(ms: int) -> datetime | None:
    return datetime.fromtimestamp(ms / 1000, timezone.utc) if ms > 0 else None


def _seconds(ms: int) -> float | None:
    return ms / 1000 if ms >= 0 else None


@dataclass(frozen=True)
class Holder:
    """A holder or a waiter. What the store cannot tell is empty, 0 or None."""

    host: str
    pid: int
    label: str
    since: datetime | None


@dataclass(frozen=True)
class Status:
    """Who holds a key. In a listing, `holders` and `waiters` are empty."""

    key: str
    held: bool
    holder: Holder | None
    token: int
    remaining: float | None
    shared: bool
    permits: int
    holder_count: int
    waiter_count: int
    holders: tuple[Holder, ...]
    waiters: tuple[Holder, ...]


@dataclass(frozen=True)
class Run:
    """An attempt at a scheduled time. `state` is running, succeeded, failed, interrupted or not started."""

    state: str
    scheduled: datetime | None
    started: datetime | None
    duration: float | None
    exit_status: int
    attempt: int
    host: str
    pid: int
    message: str


@dataclass(frozen=True)
class History:
    """A schedule's last 20 runs, the newest first. `missed` counts the times since the newest."""

    key: str
    cron: str
    tz: str
    next: datetime | None
    last_success: datetime | None
    missed: int
    runs: tuple[Run, ...]


@dataclass(frozen=True)
class JobCounts:
    """The jobs of one type. `oldest_wait` is how many seconds the oldest due job has been due."""

    type: str
    paused: bool
    due: int
    delayed: int
    running: int
    done: int
    failed: int
    cancelled: int
    oldest_wait: float


def _holder(host: bytes, pid: int, label: bytes, since_ms: int) -> Holder:
    return Holder(to_text(host), pid, to_text(label), _time(since_ms))


def to_status(row: tuple[Any, ...]) -> Status:
    key, held, holder, token, remaining_ms, shared, permits, holders, waiters, holding, waiting = row
    return Status(
        to_text(key),
        bool(held),
        _holder(*holder) if held else None,
        token,
        _seconds(remaining_ms) if held else None,
        bool(shared),
        permits,
        holders,
        waiters,
        tuple(_holder(*each) for each in holding),
        tuple(_holder(*each) for each in waiting),
    )


def to_run(row: tuple[Any, ...]) -> Run:
    state, scheduled_ms, started_ms, duration_ms, exit_status, attempt, host, pid, message = row
    times = _time(scheduled_ms), _time(started_ms), _seconds(duration_ms)
    return Run(state, *times, exit_status, attempt, to_text(host), pid, to_text(message))


def to_history(row: tuple[Any, ...]) -> History:
    key, cron, zone, next_ms, succeeded_ms, missed, runs = row
    names = to_text(key), to_text(cron), to_text(zone)
    return History(*names, _time(next_ms), _time(succeeded_ms), missed, tuple(map(to_run, runs)))


def to_job_counts(row: tuple[Any, ...]) -> JobCounts:
    name, paused, due, delayed, running, done, failed, cancelled, oldest_ms = row
    return JobCounts(
        to_text(name), bool(paused), due, delayed, running, done, failed, cancelled, oldest_ms / 1000
    )


def in_message(key: bytes) -> str:
    """The key as the library's messages give it: up to 160 bytes, with no control characters."""
    text = re.sub(rb"[\x00-\x1f\x7f]", b"?", key[:160]).decode(errors="backslashreplace")
    return f'"{text}"'


def describe_busy(busy: Busy, handle: _native.Handle, keys: tuple[bytes, ...]) -> None:
    """Adds the key and its holder. It asks the store, so it blocks."""
    message = str(busy)
    key = next((key for key in sorted(keys) if message.startswith(in_message(key))), keys[0])
    busy.key = to_text(key)
    try:
        busy.holder = to_status(handle.status(key, False)[0]).holder
    except Error:
        return  # The key is still busy, whoever holds it.
