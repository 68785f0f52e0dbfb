"""An exception for each of the library's results."""

from typing import Any


class Error(Exception):
    """The base of onelock's exceptions.

    If a `once` function ran, but its result could not be stored, `ran` is true and `result` has it.
    """

    ran: bool = False
    result: Any = None


class Busy(Error):
    """Someone else held the key for the whole wait."""


class Lost(Error):
    """The hold ended before its release, so the work may have overlapped another's."""


class Unavailable(Error):
    """The store is away."""


class Denied(Error):
    """A wrong password, or missing rights."""


class Cancelled(Error):
    """The store was closed during the wait."""


class Unsupported(Error):
    """This store, or this build, cannot do that."""


class Invalid(Error, ValueError):
    """A wrong key, template, URL or option."""


class Exhausted(Error):
    """Out of memory or threads, or past a stated limit of the store."""


class Unknown(Error):
    """An at-most-once run did not finish, and may or may not have had its effect."""


class Mismatch(Error):
    """The key belongs to a request with another fingerprint."""


class NotKept(Error):
    """The work is done, but there is no JSON result to return."""


_BY_STATUS = {kind.__name__.lower(): kind for kind in Error.__subclasses__()}


def exception_for(status: str, message: bytes) -> Error:
    return _BY_STATUS.get(status, Error)(message.decode(errors="backslashreplace"))
