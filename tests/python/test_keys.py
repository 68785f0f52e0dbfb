"""A key is the same text in every process, or is refused."""

import dataclasses
import datetime
import decimal
import functools
import uuid

import onelock
import pytest


class Plain:
    def method(self):
        pass


@dataclasses.dataclass
class Box:
    item: object


def key_for(store, value, template="k:{value}"):
    return store.locked(template)(lambda value: store.list()[0].key)(value)


@pytest.mark.parametrize(
    "value",
    [
        [Plain()],
        Box(Plain()),
        {"a": (Plain(),)},
        Plain().method,
        key_for,
        iter([]),
        functools.partial(key_for),
    ]
    + [{"a", "b"}, frozenset((1, 9)), [Box({"a", "b"})], {"key": {1, 2}}],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("template", ["k:{value}", "k:{value!r}", "k:{value!s:>{width}}"])
def test_text_that_differs_between_processes_is_refused(local, value, template):
    with pytest.raises(onelock.Invalid, match=r"\{value\} is a .* (address|set)"):
        local.locked(template)(lambda value, width=3: pytest.fail("it ran"))(value)


@pytest.mark.parametrize(
    "value",
    [None, [1, "a"], Box((1, 2)), {"a": 1}, {"only"}, "<x at 0x7f00deadbeef>", ["<x at 0x7f00deadbeef>"]]
    + [decimal.Decimal("1.50"), datetime.date(2030, 1, 2), uuid.UUID(int=5)],
    ids=repr,
)
def test_other_values_keep_their_text(local, value):
    assert key_for(local, value) == f"k:{value}"


def test_a_set_that_is_not_in_the_text_does_not_matter(local):
    @dataclasses.dataclass
    class Team:
        settings: dict
        members: set = dataclasses.field(repr=False)

    assert "settings={'a': 1}" in key_for(local, Team({"a": 1}, {"x", "y"}))


@pytest.mark.parametrize("missing", [None, "", " ", b""])
@pytest.mark.parametrize("key", ["pay:{id}", "pay:{id!r}", "pay:{box.item}"])
def test_a_run_once_key_with_a_missing_part_is_refused(local, key, missing):
    with pytest.raises(onelock.Invalid, match="None|empty"):
        local.once(key)(lambda id, box: pytest.fail("it ran"))(missing, Box(missing))


def test_zero_and_false_are_not_missing(local):
    echo = local.once("{id}", fingerprint="{note}")(lambda id, note=None: repr(id))
    assert [echo(0), echo(False)] == ["0", "False"]


def test_a_function_can_give_the_keys(local):
    def accounts(*numbers):
        return [f"account:{number}" for number in numbers]

    transfer = local.locked("bank", key_function=accounts)(
        lambda *numbers: [each.key for each in local.list()]
    )
    assert transfer(2, 1) == ["account:1", "account:2", "bank"]
    pay = local.once(lambda id: id and f"pay:{id}")(lambda id: uuid.uuid4().hex)
    assert pay(1) == pay(1) != pay(2)
    with pytest.raises(TypeError, match="must be str or bytes, not NoneType"):
        pay(None)
    with pytest.raises(onelock.Invalid, match="address"):
        pay(Plain())
    with pytest.raises(onelock.Invalid, match="argument is None"):
        local.once(lambda id=None: f"pay:{id}")(lambda id=None: pytest.fail("it ran"))()
