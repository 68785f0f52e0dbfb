"""What a holder can ask about its hold."""

from collections.abc import Callable
from contextvars import ContextVar

from ._errors import Invalid


class Grant:
    """A hold on some keys. Nothing here does I/O."""

    __slots__ = ()
    _tokens: Callable[[], tuple[int, ...]]
    _remaining_ms: Callable[[], int]

    @property
    def token(self) -> int:
        """The first key's fencing token, above that of every earlier grant. 0 if shared or with permits."""
        return self._tokens()[0]

    @property
    def tokens(self) -> tuple[int, ...]:
        """One for each key, in the order that they were named."""
        return self._tokens()

    @property
    def held(self) -> bool:
        """False before expiry lets anyone else in, and from then on."""
        return self._remaining_ms() > 0

    @property
    def remaining(self) -> float:
        """The seconds that the hold lasts if no renewal succeeds."""
        return self._remaining_ms() / 1000


innermost: ContextVar[Grant] = ContextVar("onelock.current")


def current() -> Grant:
    """The hold of the innermost `locked` or `once` function that is running."""
    grant = innermost.get(None)
    if grant is None:
        raise Invalid("onelock.current() is for use inside a `locked` or `once` function")
    return grant
