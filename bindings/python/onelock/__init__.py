"""Locks on business keys, on the store that you already run.

store = onelock.open("redis://localhost")

with store.lock("team:42", wait=2) as lock:
    ...

@store.once("register:{email}", keep=60)
def register(email): ...
"""

from ._errors import (
    Busy,
    Cancelled,
    Denied,
    Error,
    Exhausted,
    Invalid,
    Lost,
    Mismatch,
    NotKept,
    Unavailable,
    Unknown,
    Unsupported,
)
from ._grant import Grant, current
from ._lock import Lock
from ._native import VERSION as _VERSION
from ._store import Store, open
from ._template import Fixed

__version__ = _VERSION
__all__ = [
    "Busy",
    "Cancelled",
    "Denied",
    "Error",
    "Exhausted",
    "Fixed",
    "Grant",
    "Invalid",
    "Lock",
    "Lost",
    "Mismatch",
    "NotKept",
    "Store",
    "Unavailable",
    "Unknown",
    "Unsupported",
    "current",
    "open",
]

# So that tracebacks and pickles use the public names.
for _kind in (Error, *Error.__subclasses__()):
    _kind.__module__ = __name__
