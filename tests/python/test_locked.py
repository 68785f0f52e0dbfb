"""@store.locked, and the templates that it shares with @store.once."""

import asyncio
import functools
import inspect
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

import onelock
import pytest
from harness import status
from onelock import Store
from support import await_waiter, is_free

TEAM = SimpleNamespace(id=42)


def test_keys_are_filled_from_the_arguments(store: Store, other_store: Store) -> None:
    @store.locked("user:{user_id}", "team:{team.id}", "{tags[site]}:{day:03d}")
    def join(user_id: int, team: Any, *, day: int = 7, **tags: str) -> list[bool]:
        """Joins."""
        assert onelock.current().token == status("user:1")["token"]
        return [is_free(other_store, key) for key in ("user:1", "team:42", "eu:007", "user:2")]

    assert join(1, TEAM, site="eu") == join(team=TEAM, user_id=1, site="eu") == [False, False, False, True]
    assert is_free(other_store, "user:1", "team:42")
    assert (join.__name__, join.__doc__) == ("join", "Joins.")
    assert list(inspect.signature(join).parameters) == ["user_id", "team", "day", "tags"]
    with pytest.raises(TypeError, match="join.*team"):
        join(1)
    with pytest.raises(onelock.Invalid, match="inside"):
        onelock.current()


def test_it_waits_by_default(store: Store, other_store: Store) -> None:
    @store.locked("user:{user_id}")
    def greet(user_id: int) -> str:
        return "hello"

    with ThreadPoolExecutor(1) as pool:
        with other_store.lock("user:1"):
            greeting = pool.submit(greet, 1)
            await_waiter("user:1")
            with pytest.raises(onelock.Busy):
                store.locked("user:{user_id}", wait=0)(greet.__wrapped__)(1)
        assert greeting.result() == "hello"


def test_async_methods_run_one_at_a_time(store: Store) -> None:
    class Account:
        id = 7
        balance = 0

        @store.locked("account:{self.id}")
        async def deposit(self, amount: int) -> None:
            balance = self.balance
            await asyncio.sleep(0)
            assert onelock.current().held
            self.balance = balance + amount

    async def main(account: Account) -> int:
        await asyncio.gather(*(account.deposit(2) for _ in range(50)))
        return account.balance

    assert inspect.iscoroutinefunction(Account.deposit)
    assert asyncio.run(main(Account())) == 100


@pytest.mark.parametrize("decorator", ["locked", "once"])
@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("user:{usr}", r"\{usr\}.*names no argument of .*work\(user\)"),
        ("user:{usr.id}", "names no argument"),
        ("user:{user:{width}}", "names no argument"),
        ("user:{}", "names no argument"),
        ("user:{0}", "names no argument"),
        ("user:{user", "malformed"),
    ],
)
def test_a_bad_template_fails_at_the_definition(
    local: Store, decorator: str, template: str, cause: str
) -> None:
    def work(user: int) -> None: ...

    with pytest.raises(onelock.Invalid, match=cause):
        getattr(local, decorator)(template)(work)


def test_a_key_can_be_the_same_for_all_calls(local: Store) -> None:
    @local.locked("nightly")
    @local.locked("other")
    def plain(day: int) -> bool:
        return is_free(local, "nightly")

    @local.locked(onelock.Fixed("{all}"))
    def with_braces(day: int) -> bool:
        return is_free(local, "{all}")

    assert not plain(1) and not with_braces(1)
    with pytest.raises(onelock.Invalid, match="names no argument.*Fixed"):
        local.once("nightly")(plain)


def test_arguments_stay_text(local: Store) -> None:
    @local.locked("user:{name}")
    def work(name: object) -> bool:
        return is_free(local, f"user:{name}")

    assert not work("{name.__class__}")
    with pytest.raises(onelock.Invalid, match="only its address"):
        work(object())


@pytest.mark.parametrize("decorator", ["locked", "once"])
def test_a_function_whose_body_would_run_after_the_release_is_refused(local: Store, decorator: str) -> None:
    def generator() -> Iterator[int]:
        yield 1

    async def async_generator() -> AsyncIterator[int]:
        yield 1

    async def coroutine() -> None:
        pytest.fail("ran without the lock")

    decorate = getattr(local, decorator)
    for function in (generator, async_generator):
        with pytest.raises(TypeError, match="generator"):
            decorate("key")(function)
    with pytest.raises(TypeError, match="async def"):
        decorate("key")(functools.wraps(coroutine)(lambda: coroutine()))()
    with pytest.raises(TypeError, match="template"):
        decorate(coroutine)
