"""What the Python package's tests share."""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import onelock
from harness import TEST_TIMEOUT, eventually, status


def is_free(store: onelock.Store, *keys: str) -> bool:
    try:
        with store.lock(*keys, wait=0):
            return True
    except onelock.Busy:
        return False


def await_waiter(key: str) -> None:
    eventually(lambda: status(key)["waiters"] > 0)


async def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TEST_TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.005)


def count_threads() -> int:
    return len(os.listdir("/proc/self/task"))


def count_descriptors() -> int:
    return len(os.listdir("/proc/self/fd"))


@contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[str]]:
    process = subprocess.Popen(
        ["setpriv", "--pdeathsig", "KILL", "env", "--default-signal", *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


def python(script: str) -> list[str]:
    """A command whose script finds `store` open."""
    return [sys.executable, "-c", f"import asyncio, os, sys, onelock\nstore = onelock.open()\n{script}"]
