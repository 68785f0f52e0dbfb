"""Who owns a lock in a Django transaction.

The transaction does, so that each of its flows can enter a key that is kept for the commit. But a key that
the flow already holds keeps its owner, and so does a lock with a named owner.
"""

import weakref
from collections.abc import Hashable

from ._django import Transaction
from ._errors import Busy
from ._flow import Flow
from ._gate import Gate
from ._hold import Hold, Options
from ._values import to_text


def names_of(hold: Hold, owner: bytes) -> list[Hashable]:
    return [(hold._handle, owner, key) for key in hold._keys]


def is_kept(hold: Hold, owner: bytes, transactions: list[Transaction]) -> bool:
    return any(each.find(name) for each in transactions for name in names_of(hold, owner))


def _blocks_of(flow: Flow) -> list[Hold]:
    holds = (each() for each in getattr(flow, "blocks", ()))
    return [hold for hold in holds if hold and hold._flow is flow]


def _choose_owner(hold: Hold, outer: list[Hold], transactions: list[Transaction]) -> bytes:
    owners = {each._owner for each in outer}
    if transactions:
        owners |= {each for each in (hold._owner, transactions[0].owner) if is_kept(hold, each, transactions)}
    if len(owners) > 1:
        busy = Busy(
            "some of the keys were taken outside this Django transaction, and some in it: "
            "enter them again in separate blocks"
        )
        busy.key = to_text(hold._keys[0])
        raise busy
    if owners:
        return owners.pop()
    may_hold_the_keys = hold._options.reentrant and hasattr(hold._flow, "has_unlisted_blocks")
    return transactions[0].owner if transactions and not may_hold_the_keys else hold._owner


def _new_gate(hold: Hold, scope: tuple[bytes, ...], reentrant: bool) -> Gate:
    options = Options(
        hold._options.wait_ms, reentrant=reentrant, shared=hold._options.shared, owner=hold._owner
    )
    return Gate.new(scope, hold._handle, hold._keys, options)


def enter_block(hold: Hold, transactions: list[Transaction]) -> Gate | None:
    """Sets the hold's owner. If other flows may have that owner too, it returns the gate to take first."""
    flow, options = hold._flow, hold._options
    if flow is None:
        return (
            _new_gate(hold, (transactions[0].owner, hold._owner), options.reentrant) if transactions else None
        )
    blocks = _blocks_of(flow)
    flow.blocks = [weakref.ref(each) for each in (*blocks, hold)]
    outer = [each for each in blocks if each._handle is hold._handle and set(each._keys) & set(hold._keys)]
    owner = _choose_owner(hold, outer, transactions)
    if owner == hold._owner:
        return None
    gate = _new_gate(hold, (owner,), reentrant=bool(outer))
    # After the gate, any other hold of this owner on the keys is only kept for the commit, or is shared.
    reentrant = not outer
    hold._set_options(owner, reentrant, options.wait_ms)
    return gate


def prepare_to_acquire(hold: Hold, gate: Gate | None, transactions: list[Transaction]) -> None:
    """The owner may enter a key that is only kept for the commit. The wait for the gate counts."""
    wait_ms = gate.wait_left_ms() if gate else hold._options.wait_ms
    hold._set_options(hold._owner, is_kept(hold, hold._owner, transactions), wait_ms)


def leave_block(hold: Hold) -> None:
    """For a hold that goes on until the commit."""
    if hold._flow is not None:
        hold._flow.blocks = [weakref.ref(each) for each in _blocks_of(hold._flow) if each is not hold]
