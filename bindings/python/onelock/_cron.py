"""Running one schedule."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _django, _django_search, _native, _waiting, _work
from ._errors import Cancelled, Error
from ._events import logger
from ._grant import Grant
from ._handlers import Loop, describe
from ._status import to_run
from ._template import Parameters


class Cron(NamedTuple):
    function: Callable[..., Any]
    takes_run: bool
    options: tuple[bytes, bytes, bytes, int, int]


def takes_run(function: Callable[..., Any]) -> bool:
    """Whether the function has an argument for the Run. It refuses a generator, and further arguments."""
    name = Parameters(function).function_name
    required = [
        each
        for each in inspect.signature(function).parameters.values()
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    if len(required) > 1:
        raise TypeError(f"{name} must take no argument, or only the Run")
    return bool(required)


class Schedule(_native.Schedule, Grant):
    def _serve(self, cron: Cron, loop: Loop) -> None:
        """Until it is cancelled, or has a failure that retrying cannot cure."""
        while True:
            try:
                run = to_run(_waiting.call(self._start_next, is_long=True))
            except Cancelled:
                return
            failure = self._perform(cron, (run,) if cron.takes_run else (), loop)
            try:
                _waiting.call(lambda: self._finish(1 if failure else 0, failure))  # noqa: B023 - called at once
            except Error as error:
                logger.warning("the run of %r was not recorded: %s", cron.options[0], error)

    async def _perform_async(self, cron: Cron, arguments: tuple[Any, ...]) -> None:
        try:
            await _work.await_unfinished(await _work.run_async(self, lambda: cron.function(*arguments)))
        finally:
            _django_search.after_async_job()

    def _perform(self, cron: Cron, arguments: tuple[Any, ...], loop: Loop) -> bytes:
        try:
            if _work.is_async(cron.function):
                asyncio.run_coroutine_threadsafe(self._perform_async(cron, arguments), loop.get()).result()
            else:
                _work.refuse_unfinished(_work.run(self, lambda: cron.function(*arguments)))
        except BaseException as error:
            logger.warning("the run of %r failed", cron.options[0], exc_info=error)
            return describe(error)
        finally:
            _django.close_old_connections()
        return b""
