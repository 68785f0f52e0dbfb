"""Wrapping plain and async functions."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from . import _once, _work
from ._codec import Codec, json_codec
from ._lock import Lock
from ._template import KeySource, Parameters, Template, keys_from

Function = Callable[..., Any]


def wrap_locked(
    function: Function, keys: tuple[KeySource, ...], new_lock: Callable[[tuple[bytes, ...]], Lock]
) -> Any:
    keys_of = keys_from(keys, Parameters(function), for_once=False)
    checked = _work.outlasting_cancellation(_work.checking_iterators(function))

    def locked(*args: Any, **kwargs: Any) -> Any:
        with new_lock(keys_of(args, kwargs)) as lock:
            result = _work.run(lock, lambda: checked(*args, **kwargs))
            return result if lock._keep_until_done(result) else _work.refuse_unfinished(result)

    async def locked_async(*args: Any, **kwargs: Any) -> Any:
        async with new_lock(keys_of(args, kwargs)) as lock:
            result = await _work.run_async(lock, lambda: checked(*args, **kwargs))
            lock._keep_until_done(result)
            return result

    return functools.wraps(function)(locked_async if _work.is_async(function) else locked)


def wrap_once(
    function: Function,
    key: KeySource,
    probe: Function | None,
    fingerprint: str | Function | None,
    codec: Codec | None,
    new_request: Callable[[bytes, bytes | None, Codec], _once.Request],
) -> Any:
    parameters = Parameters(function)
    keys_of = keys_from((key,), parameters, for_once=True)
    fingerprinter = Template(fingerprint, parameters) if isinstance(fingerprint, str) else fingerprint
    if not isinstance(fingerprinter, Template | None) and (
        not callable(fingerprinter) or _work.is_async(fingerprinter)
    ):
        raise TypeError("the fingerprint must be a template or a plain function")
    if probe is not None and not callable(probe):
        raise TypeError(f"the probe must be a function, not {type(probe).__name__}")
    if _work.is_async(probe) and not _work.is_async(function):
        raise TypeError(f"{parameters.function_name} is a plain function, so its probe cannot be async")
    result_codec = codec or json_codec(function, inspect.signature(function).return_annotation)

    checked = _work.outlasting_cancellation(_work.checking_iterators(function))

    def request(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _once.Request:
        (key_bytes,) = keys_of(args, kwargs)
        if fingerprinter is None:
            return new_request(key_bytes, None, result_codec)
        if isinstance(fingerprinter, Template):
            identity = fingerprinter.fill(parameters.bind(args, kwargs))
        else:
            identity = fingerprinter(*args, **kwargs)
        return new_request(key_bytes, _once.to_fingerprint(identity), result_codec)

    def once(*args: Any, **kwargs: Any) -> Any:
        return _once.run(
            request(args, kwargs), lambda: checked(*args, **kwargs), lambda: probe and probe(*args, **kwargs)
        )

    async def once_async(*args: Any, **kwargs: Any) -> Any:
        return await _once.run_async(
            request(args, kwargs), lambda: checked(*args, **kwargs), lambda: probe and probe(*args, **kwargs)
        )

    return functools.wraps(function)(once_async if _work.is_async(function) else once)
