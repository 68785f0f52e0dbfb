"""Locks on business keys, on the store that you already run.

store = onelock.open("redis://localhost")

with store.lock("team:42", wait=2) as lock:
    ...

@store.once("register:{email}", keep=60)
def register(email): ...
"""

from ._codec import Codec
from ._errors import (
    Busy,
    Cancelled,
    Deadlock,
    Denied,
    Error,
    Exhausted,
    Invalid,
    Lost,
    Mismatch,
    NoRow,
    NotKept,
    NotKeptWarning,
    PermanentFailure,
    RowDisabled,
    Unavailable,
    Unknown,
    Unsupported,
)
from ._events import Event
from ._grant import Grant, current
from ._handlers import Job, current_job
from ._jobs import JobType, Receipt
from ._leader import Term
from ._lock import Lock
from ._native import VERSION as _VERSION
from ._once import replayed
from ._status import History, Holder, JobCounts, Run, Status
from ._store import Store, open
from ._template import Fixed
from ._transaction import Transaction
from ._worker import Worker

__version__ = _VERSION
__all__ = [
    "Busy",
    "Cancelled",
    "Codec",
    "Deadlock",
    "Denied",
    "Error",
    "Event",
    "Exhausted",
    "Fixed",
    "Grant",
    "History",
    "Holder",
    "Invalid",
    "Job",
    "JobCounts",
    "JobType",
    "Lock",
    "Lost",
    "Mismatch",
    "NoRow",
    "NotKept",
    "NotKeptWarning",
    "PermanentFailure",
    "Receipt",
    "RowDisabled",
    "Run",
    "Status",
    "Store",
    "Term",
    "Transaction",
    "Unavailable",
    "Unknown",
    "Unsupported",
    "Worker",
    "current",
    "current_job",
    "open",
    "replayed",
]

# So that tracebacks and pickles use the public names.
for _kind in (Error, NotKeptWarning, PermanentFailure, *Error.__subclasses__()):
    _kind.__module__ = __name__
