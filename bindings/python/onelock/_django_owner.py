"""Who owns a lock in a Django transaction.

The transaction does, so that each of its flows can enter a key that is kept for the commit. But a key that
the flow already holds keeps its owner, and so does a lock with a named owner.
"""

import weakref
from collections.abc import Hashable

from ._django import Transaction
from ._flow import Flow
from ._gate import Gate
from ._hold import Hold, Options


def names_of(hold: Hold) -> list[Hashable]:
    return [(hold._handle, hold._owner, key) for key in hold._keys]


def _is_kept(name: Hashable, transactions: list[Transaction]) -> bool:
    return any(each.find(name) for each in transactions)


def _blocks_of(flow: Flow) -> list[Hold]:
    holds = (each() for each in getattr(flow, "blocks", ()))
    return [hold for hold in holds if hold and hold._flow is flow]


def _outer_owners(hold: Hold, flow: Flow) -> dict[bytes, bytes]:
    """The owner of each key of the blocks that the flow is inside."""
    blocks = (each for each in _blocks_of(flow) if each._handle is hold._handle)
    return {key: each._owner for each in blocks for key in each._keys}


def keys_by_owner(hold: Hold, transactions: list[Transaction]) -> dict[bytes, list[bytes]]:
    """The owner that takes the new keys is last, so that nothing more is held while they are waited for."""
    if hold._flow is None:
        return {hold._owner: list(hold._keys)}
    outer = _outer_owners(hold, hold._flow)
    candidates = (hold._owner, *(each.owner for each in transactions))
    may_hold_the_keys = hold._options.reentrant and hasattr(hold._flow, "has_unlisted_blocks")
    for_new_keys = transactions[0].owner if transactions and not may_hold_the_keys else hold._owner
    groups: dict[bytes, list[bytes]] = {}
    for key in hold._keys:
        keeping = (each for each in candidates if _is_kept((hold._handle, each, key), transactions))
        owner = outer[key] if key in outer else next(keeping, for_new_keys)
        groups.setdefault(owner, []).append(key)
    return dict(sorted(groups.items(), key=lambda group: group[0] == for_new_keys))


def _new_gate(hold: Hold, scope: tuple[bytes, ...], reentrant: bool) -> Gate:
    options = Options(
        hold._options.wait_ms, reentrant=reentrant, shared=hold._options.shared, owner=hold._owner
    )
    return Gate.new(scope, hold._handle, hold._keys, options)


def enter_block(hold: Hold, owner: bytes, transactions: list[Transaction]) -> Gate | None:
    """Sets the hold's owner. If other flows may have that owner too, it returns the gate to take first."""
    flow, options = hold._flow, hold._options
    if flow is None:
        return _new_gate(hold, (transactions[0].owner, owner), options.reentrant) if transactions else None
    is_nested = not _outer_owners(hold, flow).keys().isdisjoint(hold._keys)
    flow.blocks = [weakref.ref(each) for each in (*_blocks_of(flow), hold)]
    if owner == hold._owner:
        return None
    gate = _new_gate(hold, (owner,), reentrant=is_nested)
    # After the gate, any other hold of this owner on the keys is only kept for the commit, or is shared.
    hold._set_options(owner, not is_nested, options.wait_ms)
    return gate


def prepare_to_acquire(hold: Hold, gate: Gate | None, transactions: list[Transaction]) -> None:
    """The owner may enter a key that is only kept for the commit. The wait for the gate counts."""
    wait_ms = gate.wait_left_ms() if gate else hold._options.wait_ms
    hold._set_options(hold._owner, any(_is_kept(name, transactions) for name in names_of(hold)), wait_ms)


def leave_block(hold: Hold) -> None:
    """For a hold that goes on until the commit."""
    if hold._flow is not None:
        hold._flow.blocks = [weakref.ref(each) for each in _blocks_of(hold._flow) if each is not hold]
