"""What a holder can ask about its hold."""

from collections.abc import Callable
from contextvars import ContextVar

from ._errors import Invalid


class Grant:
    """A hold on one or more keys. Reading its properties does not contact the store."""

    __slots__ = ()
    _tokens: Callable[[], tuple[int, ...]]
    _remaining_ms: Callable[[], int]

    @property
    def token(self) -> int:
        """The first key's fencing token, which is higher than that of every earlier grant of the key.

        It is 0 for a shared hold or a permit.
        """
        return self._tokens()[0]

    @property
    def tokens(self) -> tuple[int, ...]:
        """The token of each key, in the order in which the keys were given."""
        return self._tokens()

    @property
    def held(self) -> bool:
        """Whether the keys are still held.

        It becomes False before the lease expires and someone else can get them, and then stays False.
        """
        return self._remaining_ms() > 0

    @property
    def remaining(self) -> float:
        """How many more seconds the hold lasts if no renewal succeeds."""
        return self._remaining_ms() / 1000


innermost: ContextVar[Grant] = ContextVar("onelock.current")


def current() -> Grant:
    """Returns the hold of the innermost `locked`, `once` or `cron` function that is running."""
    grant = innermost.get(None)
    if grant is None:
        raise Invalid("onelock.current() is for use inside a `locked` or `once` function")
    return grant
