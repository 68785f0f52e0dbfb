"""Who owns a lock in a Django transaction.

The transaction does, so that each of its flows can enter a key that is kept for the commit. But a key that
the flow already holds keeps its owner, and so does a lock with a named owner.
"""

import weakref
from collections.abc import Hashable

from ._django import Transaction
from ._errors import Busy
from ._gate import Gate
from ._hold import Hold
from ._values import to_text


def names_of(hold: Hold, owner: bytes) -> list[Hashable]:
    return [(hold._handle, owner, key) for key in hold._keys]


def is_kept(hold: Hold, owner: bytes, transactions: list[Transaction]) -> bool:
    return any(each.find(name) for each in transactions for name in names_of(hold, owner))


def _blocks_of(flow: list[object]) -> list[Hold]:
    """The holds whose blocks this flow is in."""
    holds = (each() for each in flow[2:] if isinstance(each, weakref.ref))
    return [hold for hold in holds if hold and hold._flow is flow]


def enter_block(hold: Hold, transactions: list[Transaction]) -> Gate | None:
    """Sets the hold's owner. If that is a transaction, it returns the gate to take first."""
    if hold._flow is None:
        return None
    blocks = _blocks_of(hold._flow)
    hold._flow[2:] = map(weakref.ref, (*blocks, hold))
    outer = [each for each in blocks if each._handle is hold._handle and set(each._keys) & set(hold._keys)]
    owners = {each._owner for each in outer}
    if transactions:
        owners |= {each for each in (hold._owner, transactions[0].owner) if is_kept(hold, each, transactions)}
        owners = owners or {transactions[0].owner}
    if len(owners) > 1:
        busy = Busy(
            "some of the keys were taken outside this Django transaction, and some in it: "
            "enter them again in separate blocks"
        )
        busy.key = to_text(hold._keys[0])
        raise busy
    if owners <= {hold._owner}:
        return None
    (owner,), options = owners, hold._options
    hold._set_options(owner, options.reentrant, options.wait_ms)
    return Gate.new(
        ("lock", owner),
        hold._handle,
        hold._keys,
        options.wait_ms,
        shared=options.shared,
        reentrant=bool(outer),
    )


def leave_block(hold: Hold) -> None:
    """For a hold that goes on until the commit."""
    if hold._flow is not None:
        hold._flow[2:] = (weakref.ref(each) for each in _blocks_of(hold._flow) if each is not hold)
