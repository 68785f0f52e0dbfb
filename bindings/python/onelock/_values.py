"""Converting Python's values for the library."""

import math
import operator
from datetime import timedelta

from . import _native
from ._errors import Invalid

Duration = float | timedelta
Key = str | bytes

_LONGEST = timedelta(days=3650).total_seconds()


def to_bytes(text: Key, what: str) -> bytes:
    if type(text) is str and text.isascii() and "\0" not in text:
        return text.encode()
    if isinstance(text, str):
        try:
            text = text.encode(errors="surrogateescape")
        except UnicodeEncodeError as error:
            raise Invalid(f"the {what} is not valid Unicode: {error.reason}") from None
    elif not isinstance(text, bytes):
        raise TypeError(f"the {what} must be str or bytes, not {type(text).__name__}")
    if 0 in text:
        raise Invalid(f"the {what} contains a NUL")
    return text


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def to_owner(owner: Key | None) -> bytes | None:
    """The first byte keeps it apart from the names of flows."""
    if owner is None:
        return None
    name = to_bytes(owner, "owner")
    if not 0 < len(name) < 128:
        raise Invalid(f"the owner must be 1 to 127 bytes, not {len(name)}")
    return b"=" + name


def to_count(count: int, name: str, most: int = 2**31 - 1) -> int:
    if not 1 <= operator.index(count) <= most:
        raise Invalid(f"{name} must be from 1 to {most}, not {count}")
    return count


def to_label(label: str | None) -> bytes | None:
    return None if label is None else to_bytes(label, "label")


def to_ms(duration: Duration, name: str) -> int:
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    # wait=True looks like "block", but would mean one second.
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise TypeError(f"{name} must be seconds or a timedelta, not {type(duration).__name__}")
    if not 0 <= seconds <= _LONGEST:
        raise Invalid(f"{name} must be from 0 to 3650 days, not {seconds} seconds")
    return math.ceil(seconds * 1000)


def to_wait_ms(wait: Duration | None) -> int:
    return _native.FOREVER if wait is None or wait == math.inf else to_ms(wait, "wait")


def to_span_ms(duration: Duration | None, name: str) -> int:
    """None becomes 0, which to the library is "not set"."""
    if duration is None:
        return 0
    ms = to_ms(duration, name)
    if ms == 0:
        raise Invalid(f"{name} must be more than 0")
    return ms


def to_permits(permits: int | None) -> int:
    return 0 if permits is None else to_count(permits, "permits", _native.PERMITS_MAX)
