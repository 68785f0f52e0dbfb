"""How a result, or a job's payload, becomes bytes."""

import functools
import inspect
import json
import types
import typing
from collections.abc import Callable
from typing import Any, NamedTuple

from ._json import dump, from_data, to_data


class Codec(NamedTuple):
    """Your own conversion of a value to bytes or text, and of those bytes back to the value."""

    encode: Callable[[Any], bytes | str]
    decode: Callable[[bytes], Any]


def encode_with(codec: Codec, value: Any) -> bytes:
    encoded = codec.encode(value)
    return encoded.encode() if isinstance(encoded, str) else memoryview(encoded).tobytes()


def check_codec(codec: object) -> None:
    is_text = isinstance(codec, str | bytes)
    if codec is not None and (
        is_text or not all(callable(getattr(codec, name, None)) for name in Codec._fields)
    ):
        raise TypeError("the codec must be onelock.Codec(encode, decode), or have those two methods")


def _resolve(function: Any, annotation: Any) -> Any:
    function = inspect.unwrap(getattr(function, "func", function))
    holder = types.SimpleNamespace(__annotations__={"value": annotation})
    try:
        local_names = inspect.getclosurevars(function).nonlocals if inspect.isfunction(function) else {}
        return typing.get_type_hints(holder, getattr(function, "__globals__", {}), dict(local_names))["value"]
    except Exception:  # A name that exists only for type checkers.
        return None


def json_codec(function: Any, annotation: Any) -> Codec:
    """It is resolved at its first use, because it may name a class that is defined after the function."""
    hint = functools.cache(lambda: _resolve(function, annotation))

    def decode(encoded: bytes) -> Any:
        return from_data(json.loads(encoded) if encoded else None, hint())

    def encode(value: Any) -> bytes:
        try:
            return dump(value)
        except TypeError:
            encoded = dump(to_data(value))
        # Otherwise its reader would silently get a dict or text in place of the value.
        restored = decode(encoded)
        comparable = any("__eq__" in vars(kind) for kind in type(value).__mro__[:-1])
        if restored != value if comparable else type(restored) is not type(value):
            raise TypeError(
                f"a {type(value).__name__} would not be the same after JSON: "
                "annotate its exact type, or give a codec"
            )
        return encoded

    return Codec(encode, decode)
