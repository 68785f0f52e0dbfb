"""An exception for each of the library's results."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._status import Holder


class Error(Exception):
    """The base of onelock's exceptions.

    If a `once` function ran, but its result could not be stored, `ran` is true and `result` is the
    function's return value.
    """

    ran: bool = False
    result: Any = None


class Busy(Error):
    """Someone else held the key for the whole wait.

    `holder` is who held `key` just after that. It is None if the key was free by then, or if the store
    cannot tell.
    """

    key: str | None = None
    holder: "Holder | None" = None


class Lost(Error):
    """The hold ended before its release, so the work may have overlapped another holder's work."""


class Unavailable(Error):
    """The store cannot be reached, or cannot serve requests at the moment."""


class Denied(Error):
    """The password is wrong, or a permission is missing."""


class Cancelled(Error):
    """The store was closed during the wait."""


class Unsupported(Error):
    """This store, or this build of onelock, does not support the operation."""


class Invalid(Error, ValueError):
    """A key, template, URL or option is not valid."""


class Exhausted(Error):
    """Memory or threads ran out, or a limit of the store was reached."""


class Unknown(Error):
    """An at-most-once run, or a commit, may or may not have had its effect. Your function may raise it."""


class Mismatch(Error):
    """The key was already used with a different fingerprint."""


class NotKept(Error):
    """The work is done, but there is no result to return."""


class Deadlock(Error):
    """The transaction was rolled back for a deadlock or a serialization failure, and is worth retrying."""


class NoRow(Error):
    """The lock row does not exist."""


class RowDisabled(Error):
    """The lock row is disabled."""


class NotKeptWarning(RuntimeWarning):
    """Tells the call that ran the work that its duplicates will raise NotKept."""


class PermanentFailure(Exception):
    """A job's handler raises this so that the job is not retried."""


_BY_STATUS = {kind.__name__.lower(): kind for kind in Error.__subclasses__()}


def exception_for(status: str, message: bytes) -> Error:
    return _BY_STATUS.get("".join(filter(str.isalpha, status)), Error)(
        message.decode(errors="backslashreplace")
    )
