"""Calling a decorated function under its hold."""

import asyncio
import concurrent.futures
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from ._grant import Grant, innermost

FUTURES = (asyncio.Future, concurrent.futures.Future)
_PLAIN = frozenset((type(None), bool, int, float, str, bytes, list, tuple, dict))


def is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def refuse_unstarted(value: Any) -> Any:
    """A wrapper can hide an async function or a generator, whose body would then run with no lock."""
    if type(value) in _PLAIN:
        return value
    if inspect.iscoroutine(value):
        value.close()
        raise TypeError(
            f"{value.__qualname__} is async, but onelock was given a plain function that calls it: "
            "put onelock's decorator directly on the `async def`"
        )
    # What @contextmanager makes keeps its generator in `gen`.
    generator = value.gen if type(value).__module__ == "contextlib" and hasattr(value, "gen") else value
    if inspect.isasyncgen(generator) or inspect.isgenerator(generator) and generator.__name__ != "<genexpr>":
        raise TypeError(
            f"{generator.__qualname__} is a generator, and would run after the release: lock inside it"
        )
    return value


def refuse_unfinished(value: Any) -> Any:
    """For work that is recorded as done when it returns."""
    if isinstance(value, concurrent.futures.Future):
        value.result()
    elif type(value) not in _PLAIN and inspect.isawaitable(refuse_unstarted(value)):
        if isinstance(value, asyncio.Future):
            value.cancel()
        raise TypeError(f"the function returned a {type(value).__name__}, whose work is not done: await it")
    return refuse_unstarted(value)


def run(grant: Grant, work: Callable[[], Any]) -> Any:
    outer = innermost.set(grant)
    try:
        return refuse_unstarted(work())
    finally:
        innermost.reset(outer)


async def run_async(grant: Grant, work: Callable[[], Awaitable[Any]]) -> Any:
    outer = innermost.set(grant)
    try:
        return refuse_unstarted(await work())
    finally:
        # The garbage collector closes an abandoned coroutine in another context.
        with suppress(ValueError):
            innermost.reset(outer)
