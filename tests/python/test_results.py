"""A duplicate gets what the function is annotated to return."""

import dataclasses
import enum
from collections import Counter
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Annotated, Generic, NamedTuple, NewType, TypedDict, TypeVar
from uuid import UUID

import onelock
import pytest

T = TypeVar("T")


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass(frozen=True)
class Line:
    price: Decimal
    colour: Colour = Colour.RED


@dataclasses.dataclass
class Receipt:
    id: UUID
    lines: "list[Line]"
    paid: datetime | None
    count: int = dataclasses.field(init=False, default=0)


@dataclasses.dataclass
class Page(Generic[T]):
    item: T


class Pair(NamedTuple):
    day: date
    total: Decimal


class Row(TypedDict):
    day: date


DAY, LINE = date(2030, 1, 2), Line(Decimal("9.50"))
NOON = datetime(2030, 1, 2, 12, tzinfo=timezone.utc)


def annotated(hint, value):
    def make(key):
        return value

    make.__annotations__["return"] = hint
    return make


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (Receipt, Receipt(UUID(int=7), [LINE], NOON)),
        ("Receipt | None", Receipt(UUID(int=7), [], None)),
        (Receipt | None, None),
        (Line | Receipt, Receipt(UUID(int=7), [], None)),
        (date | datetime, NOON),
        (int | Decimal, Decimal("1.10")),
        (Page[Decimal], Page(Decimal(3))),
        (dict[int, list[Line]], {1: [LINE]}),
        (dict[UUID, bytes], {UUID(int=1): b"\0\xff"}),
        (tuple[time, timedelta], (time(3, 4), timedelta(days=1, microseconds=5))),
        (tuple[int, ...], (1, 2)),
        (frozenset[date], frozenset([DAY])),
        (Pair, Pair(DAY, Decimal(1))),
        (Row, {"day": DAY}),
        (Annotated[Decimal, "euros"], Decimal("0.10")),
        (bytes | str, "done"),
        (Decimal | str, "12"),
        (dict[NewType("UserId", int), str], {1: "a"}),
        (Counter[str], Counter("aab")),
        ("OnlyForTypeCheckers", {"plain": [1]}),
    ],
    ids=str,
)
def test_a_duplicate_gets_an_equal_value_of_the_same_type(local, hint, value):
    make = local.once("{key}")(annotated(hint, value))
    assert make("key") is value and not onelock.replayed()
    duplicate = make("key")
    assert repr(duplicate) == repr(value) and onelock.replayed()


@pytest.mark.parametrize(
    ("hint", "value"),
    [(None, LINE), (dict, {"day": DAY}), (str | Decimal, Decimal(1)), (str, "x" * 2**19)],
    ids=type,
)
def test_the_first_caller_learns_that_its_result_is_not_kept(local, hint, value, caplog):
    make = local.once("{key}")(annotated(hint, value))
    with pytest.warns(onelock.NotKeptWarning, match="'key' is not kept"):
        assert make("key") is value
    assert "is not kept" in caplog.text
    with pytest.raises(onelock.NotKept):
        make("key")


def test_a_result_of_another_type_is_not_returned(local):
    local.once("{key}")(lambda key: "text")("key")
    with pytest.raises(onelock.NotKept, match="not of this function's type"):
        local.once("{key}")(annotated(Receipt, None))("key")


def test_a_codec_takes_the_place_of_json(local):
    make = local.once("{key}", codec=onelock.Codec(str, lambda data: complex(data.decode())))(
        lambda key: 1 + 2j
    )
    assert make("key") == make("key") == 1 + 2j
    with pytest.raises(TypeError, match="codec"):
        local.once("{key}", codec=str)


@pytest.mark.parametrize("failure", [onelock.Unknown("no answer"), TimeoutError()], ids=type)
def test_a_function_can_say_that_its_outcome_is_unknown(local, failure):
    @local.once("{key}", at_most_once=True, unknown_on=TimeoutError)
    def charge(key, raised):
        raise raised

    for raised in (KeyError(), failure):
        with pytest.raises(type(raised)) as caught:
            charge("key", raised)
        assert caught.value is raised
    with pytest.raises(onelock.Unknown, match="did not finish"):
        charge("key", KeyError())
    with pytest.raises(onelock.Invalid, match="at_most_once"):
        local.once("{key}", unknown_on=TimeoutError)
