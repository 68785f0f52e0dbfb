"""An exception for each of the library's results."""

from typing import Any


class Error(Exception):
    """The base of onelock's exceptions.

    If a `once` function ran, but its result could not be stored, `ran` is true and `result` is the
    function's return value.
    """

    ran: bool = False
    result: Any = None


class Busy(Error):
    """Someone else held the key for the whole wait."""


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
    """An at-most-once run did not finish, and may or may not have had its effect."""


class Mismatch(Error):
    """The key was already used with a different fingerprint."""


class NotKept(Error):
    """The work is done, but there is no JSON result to return."""


_BY_STATUS = {kind.__name__.lower(): kind for kind in Error.__subclasses__()}


def exception_for(status: str, message: bytes) -> Error:
    return _BY_STATUS.get(status, Error)(message.decode(errors="backslashreplace"))
