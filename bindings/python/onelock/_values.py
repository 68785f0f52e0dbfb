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


def to_label(label: str | None) -> bytes | None:
    return None if label is None else to_bytes(label, "label")


def _to_ms(duration: Duration, name: str) -> int:
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    # wait=True looks like "block", but would mean one second.
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise TypeError(f"{name} must be seconds or a timedelta, not {type(duration).__name__}")
    if not 0 <= seconds <= _LONGEST:
        raise Invalid(f"{name} must be from 0 to 3650 days, not {seconds} seconds")
    return math.ceil(seconds * 1000)


def to_wait_ms(wait: Duration | None) -> int:
    return _native.FOREVER if wait is None or wait == math.inf else _to_ms(wait, "wait")


def to_span_ms(duration: Duration | None, name: str) -> int:
    """None becomes 0, which to the library is "not set"."""
    if duration is None:
        return 0
    ms = _to_ms(duration, name)
    if ms == 0:
        raise Invalid(f"{name} must be more than 0")
    return ms


def to_permits(permits: int | None) -> int:
    if permits is None:
        return 0
    if not 1 <= operator.index(permits) <= _native.PERMITS_MAX:
        raise Invalid(f"permits must be from 1 to {_native.PERMITS_MAX}, not {permits}")
    return permits
