"""Wrapping plain and async functions."""

import functools
from collections.abc import Callable
from typing import Any

from . import _loop, _work
from ._lock import Lock
from ._once import Call, to_fingerprint
from ._template import Parameters, Template

Function = Callable[..., Any]


def wrap_locked(
    function: Function, keys: tuple[str, ...], new_lock: Callable[[tuple[bytes, ...]], Lock]
) -> Any:
    parameters = Parameters(function)
    templates = [Template(key, parameters) for key in keys]

    def lock_for(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Lock:
        arguments = parameters.bind(args, kwargs)
        return new_lock(tuple(template.key(arguments) for template in templates))

    def locked(*args: Any, **kwargs: Any) -> Any:
        with lock_for(args, kwargs) as lock:
            return _work.run(lock, lambda: function(*args, **kwargs))

    async def locked_async(*args: Any, **kwargs: Any) -> Any:
        async with lock_for(args, kwargs) as lock:
            return await _work.run_async(lock, lambda: function(*args, **kwargs))

    return functools.wraps(function)(locked_async if _work.is_async(function) else locked)


def wrap_once(
    function: Function,
    key: str,
    probe: Function | None,
    fingerprint: str | Function | None,
    new_call: Callable[..., Call],
) -> Any:
    parameters = Parameters(function)
    # With a constant key, every call would get the first call's result.
    key_template = Template(key, parameters, must_vary=True)
    fingerprinter = Template(fingerprint, parameters) if isinstance(fingerprint, str) else fingerprint
    if not isinstance(fingerprinter, Template | None) and (
        not callable(fingerprinter) or _work.is_async(fingerprinter)
    ):
        raise TypeError("the fingerprint must be a template or a plain function")
    if probe is not None and not callable(probe):
        raise TypeError(f"the probe must be a function, not {type(probe).__name__}")
    if _work.is_async(probe) and not _work.is_async(function):
        raise TypeError(f"{parameters.function_name} is a plain function, so its probe cannot be async")

    def identify(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[bytes, bytes | None]:
        arguments = parameters.bind(args, kwargs)
        key_bytes = key_template.key(arguments)
        if fingerprinter is None:
            return key_bytes, None
        if isinstance(fingerprinter, Template):
            return key_bytes, to_fingerprint(fingerprinter.fill(arguments))
        return key_bytes, to_fingerprint(fingerprinter(*args, **kwargs))

    def once(*args: Any, **kwargs: Any) -> Any:
        key_bytes, fingerprint_bytes = identify(args, kwargs)
        return new_call(key_bytes, fingerprint_bytes)._run(
            key_bytes, lambda: function(*args, **kwargs), lambda: probe and probe(*args, **kwargs)
        )

    async def once_async(*args: Any, **kwargs: Any) -> Any:
        key_bytes, fingerprint_bytes = identify(args, kwargs)
        with _loop.expect_wakeup() as wakeup:
            return await new_call(key_bytes, fingerprint_bytes, wakeup.notifier, wakeup.number)._run_async(
                key_bytes, lambda: function(*args, **kwargs), lambda: probe and probe(*args, **kwargs), wakeup
            )

    return functools.wraps(function)(once_async if _work.is_async(function) else once)
