"""Calling a decorated function under its hold."""

import asyncio
import concurrent.futures
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from contextvars import Context, copy_context
from typing import Any

from ._grant import Grant, innermost

FUTURES = (asyncio.Future, concurrent.futures.Future)
# Other libraries' futures, by module, and the method that waits for one.
_WAITED_FOR = {
    "multiprocessing.pool": "get",
    "gevent.greenlet": "get",
    "gevent._gevent_cgreenlet": "get",
    "eventlet.greenthread": "wait",
}
_PLAIN = frozenset((type(None), bool, int, float, str, bytes, list, tuple, dict))


def is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def generator_error(name: str) -> TypeError:
    return TypeError(f"{name} is a generator, and would run after the release: lock inside it")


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
        raise generator_error(generator.__qualname__)
    return value


def refuse_unfinished(value: Any) -> Any:
    """For work that is recorded as done when it returns."""
    if isinstance(value, concurrent.futures.Future):
        value.result()
    elif waits_with := _WAITED_FOR.get(type(value).__module__):
        getattr(value, waits_with, bool)()
    elif type(value) not in _PLAIN and inspect.isawaitable(refuse_unstarted(value)):
        if isinstance(value, asyncio.Future):
            value.cancel()
        raise TypeError(f"the function returned a {type(value).__name__}, whose work is not done: await it")
    return refuse_unstarted(value)


async def await_unfinished(value: Any) -> Any:
    """The same for an async function's result."""
    if isinstance(value, FUTURES):
        await asyncio.wrap_future(value)
    return refuse_unstarted(value)


def checking_iterators(function: Callable[..., Any]) -> Callable[..., Any]:
    """If the function wraps a generator, an iterator that it returns may not have run that yet."""
    inner = inspect.unwrap(function)
    if not inspect.isgeneratorfunction(inner) or is_async(function):
        return function

    def checked(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if isinstance(result, Iterator):
            raise generator_error(inner.__qualname__)
        return result

    return checked


def outlasting_cancellation(function: Callable[..., Any]) -> Callable[..., Any]:
    """An async wrapper such as sync_to_async runs a plain function on a thread, which a cancellation cannot
    stop. So the cancellation waits for that function, and the hold lasts."""
    if not is_async(function) or is_async(inspect.unwrap(function)):
        return function

    async def wrapped(*args: Any, **kwargs: Any) -> Any:
        changed: list[Context] = []

        async def call() -> Any:
            try:
                return await function(*args, **kwargs)
            finally:
                changed.append(copy_context())

        task = asyncio.ensure_future(call())
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            while not task.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([task])
            raise
        finally:
            # The caller sees the context variables that the function has set, as in a direct call.
            for context in changed:
                for variable, value in context.items():
                    variable.set(value)

    return wrapped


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
