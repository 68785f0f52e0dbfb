"""Objects that a forked child must create again."""

import os
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class PerProcess(Generic[T]):
    """One value for each process. It checks the pid, because some servers fork without Python's hooks.

    It has no mutex, which a fork could leave locked. Threads that race may each make a value, but all
    get the same one.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[int, T] = {}

    def peek(self) -> T | None:
        return self._values.get(os.getpid())

    def get(self) -> T:
        pid = os.getpid()
        value = self._values.get(pid)
        if value is None:
            value = self._values.setdefault(pid, self._make())
            # An ancestor's pid may be reused.
            for ancestor in set(self._values.copy()) - {pid}:
                self._values.pop(ancestor, None)
        return value
