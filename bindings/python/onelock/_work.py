"""Calling a decorated function under its hold."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from ._grant import Grant, innermost


def is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def refuse_coroutine(value: Any) -> Any:
    """A plain wrapper can hide an async function, whose body would then run with no lock."""
    if inspect.iscoroutine(value):
        value.close()
        raise TypeError(
            f"{value.__qualname__} is async, but onelock was given a plain function that calls it: "
            "put onelock's decorator directly on the `async def`"
        )
    return value


def run(grant: Grant, work: Callable[[], Any]) -> Any:
    outer = innermost.set(grant)
    try:
        return refuse_coroutine(work())
    finally:
        innermost.reset(outer)


async def run_async(grant: Grant, work: Callable[[], Awaitable[Any]]) -> Any:
    outer = innermost.set(grant)
    try:
        return await work()
    finally:
        # The garbage collector closes an abandoned coroutine in another context.
        with suppress(ValueError):
            innermost.reset(outer)
