"""@store.once, on plain and async functions."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import onelock
import pytest
from harness import TEST_TIMEOUT, eventually, status
from harness import onelock as command
from onelock import Store
from support import await_waiter, count_threads, is_free, until

from cli.conftest import Redis

Function = Callable[..., Any]
Once = Callable[..., Callable[[Function], Function]]


@pytest.fixture(params=["plain", "async"])
def once(request: pytest.FixtureRequest) -> Once:
    """once(store, ...) is store.once(...); in the second run, on an async form of the function."""

    def decorator(store: Store, key: str, **options: Any) -> Callable[[Function], Function]:
        def through_a_loop(function: Function) -> Function:
            async def work(*args: Any) -> Any:
                await asyncio.sleep(0)
                return function(*args)

            work.__wrapped__ = function
            decorated = store.once(key, **options)(work)
            return lambda *args: asyncio.run(decorated(*args))

        return store.once(key, **options) if request.param == "plain" else through_a_loop

    return decorator


def must_not_run(key: str, *more: object) -> None:
    pytest.fail("ran twice")


def test_duplicates_wait_and_get_the_result(store: Store, other_store: Store, once: Once) -> None:
    finish = threading.Event()
    runs = []

    def register(email: str) -> dict[str, Any]:
        runs.append(onelock.current().token)
        assert finish.wait(TEST_TIMEOUT) and onelock.current().held
        return {"email": email, "ids": [1, 2.5, None], "odd": "\udc80\0"}

    with ThreadPoolExecutor(8) as pool:
        calls = [
            pool.submit(once(each, "register:{email}")(register), "é@x") for each in [store, other_store] * 4
        ]
        await_waiter("register:é@x")
        assert eventually(lambda: runs) == [status("register:é@x")["token"]]
        with pytest.raises(onelock.Busy):
            once(store, "register:{email}", wait=0)(register)("é@x")
        finish.set()
    assert [call.result() for call in calls] == [
        {"email": "é@x", "ids": [1, 2.5, None], "odd": "\udc80\0"}
    ] * 8
    assert len(runs) == 1


def test_a_result_lasts_until_its_time_is_up_or_it_is_forgotten(store: Store, once: Once) -> None:
    numbers = iter(range(100))
    draw = once(store, "{key}")(lambda key: next(numbers))
    assert [draw("a"), draw("a"), draw("b")] == [0, 0, 1]
    assert store.forget("a") and not store.forget("a")
    assert draw("a") == 2
    briefly = once(store, "{key}", keep=0.05)(lambda key: next(numbers))
    assert briefly("c") == 3
    assert eventually(lambda: briefly("c") == 4)


@pytest.mark.parametrize("at_most_once", [False, True])
def test_after_an_exception_the_next_caller_runs(store: Store, once: Once, at_most_once: bool) -> None:
    divide = once(store, "order", at_most_once=at_most_once)
    with pytest.raises(ZeroDivisionError):
        divide(lambda: 1 / 0)()
    assert divide(lambda: None)() is None
    assert divide(lambda: 1 / 0)() is None


def test_an_interrupted_at_most_once_run_is_unknown(store: Store, once: Once) -> None:
    def charge(key: str) -> None:
        raise SystemExit

    with pytest.raises(SystemExit):
        once(store, "{key}", at_most_once=True)(charge)("order")
    with pytest.raises(onelock.Unknown):
        once(store, "{key}", at_most_once=True)(must_not_run)("order")


def circular() -> list[Any]:
    loop: list[Any] = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize("make", [object, circular, lambda: float("nan"), lambda: "x" * 524288])
def test_a_result_that_cannot_be_kept_still_counts_as_done(store: Store, once: Once, make: Function) -> None:
    result = make()
    with pytest.warns(onelock.NotKeptWarning):
        assert once(store, "{key}")(lambda key: result)("order") is result
    with pytest.raises(onelock.NotKept, match="'order' is done"):
        once(store, "{key}")(must_not_run)("order")


def test_results_are_json_that_the_command_shares(store: Store, once: Once) -> None:
    once(store, "{key}", fingerprint="amount={amount}")(lambda key, amount: {"paid": ("é", 5)})("ours", 5)
    assert command("once", "--fingerprint", "amount=5", "ours", "--", "false").stdout == '{"paid":["é",5]}'
    replay = once(store, "{key}")(must_not_run)
    for key, output in {"json": "[1]\n", "silent": "", "pickle": "I1\n."}.items():
        assert command("once", key, "--", "printf", output).returncode == 0
    assert (replay("json"), replay("silent")) == ([1], None)
    with pytest.raises(onelock.NotKept, match="not JSON"):
        replay("pickle")


@pytest.mark.parametrize("fingerprint", ["{body}", lambda key, body: {"body": body}])
@pytest.mark.parametrize("padding", ["", "x" * 600, "\0"], ids=["short", "long", "nul"])
def test_another_fingerprint_is_refused(store: Store, once: Once, fingerprint: Any, padding: str) -> None:
    pay = once(store, "{key}", fingerprint=fingerprint)(lambda key, body: body[-1])
    assert pay("order", padding + "1") == pay("order", padding + "1") == "1"
    with pytest.raises(onelock.Mismatch):
        pay("order", padding + "2")


def test_the_probe_is_asked_before_the_work(store: Store, once: Once) -> None:
    database = {"old": {"id": 1}, "zero": 0}
    assert once(store, "{key}", probe=database.get)(must_not_run)("old") == {"id": 1}
    assert once(store, "{key}")(must_not_run)("old") == {"id": 1}
    assert once(store, "{key}", probe=database.get)(must_not_run)("zero") == 0
    assert once(store, "{key}", probe=database.get)(lambda key: "made")("new") == "made"
    assert once(store, "{key}", probe=database.__contains__)(lambda key: "made")("newer") == "made"
    with pytest.raises(KeyError):
        once(store, "{key}", probe=database.__getitem__)(must_not_run)("newest")
    assert is_free(store, "newest")


def test_the_probe_ends_a_wait(store: Store, other_store: Store, once: Once) -> None:
    findings = iter([None, None, "found"])
    with other_store.lock("order"):
        waiting = once(store, "{key}", wait=None, probe=lambda key: next(findings), probe_interval=0.005)
        assert waiting(must_not_run)("order") == "found"


def test_a_run_that_lost_its_lock_says_so_and_has_its_result(store: Store, once: Once) -> None:
    @once(store, "order", max_hold=0.5)
    def slow() -> str:
        eventually(lambda: not onelock.current().held)
        return "late"

    with pytest.raises(onelock.Lost) as raised:
        slow()
    assert (raised.value.ran, raised.value.result) == (True, "late")


def test_an_outage_tells_whether_the_work_ran(redis: Redis, once: Once) -> None:
    with onelock.open(timeout=1.5) as store:
        for ran in (True, False):
            with pytest.raises(onelock.Unavailable) as raised:
                once(store, "order", wait=0)(redis.stop)()
            assert raised.value.ran == ran


@pytest.mark.parametrize("keys", [1, 1000])
def test_a_thousand_tasks_need_no_thread_each(store: Store, keys: int) -> None:
    runs = []

    async def main() -> list[int]:
        finish = asyncio.Event()

        @store.once("order:{number}", wait=None)
        async def order(number: int) -> int:
            runs.append(number)
            await finish.wait()
            return number

        threads = count_threads()
        tasks = [asyncio.create_task(order(i % keys)) for i in range(1000)]
        await until(lambda: len(runs) == keys)
        assert count_threads() - threads < 30
        finish.set()
        return await asyncio.gather(*tasks)

    assert asyncio.run(main()) == [i % keys for i in range(1000)]
    assert len(runs) == keys


def test_a_duplicate_takes_over_from_a_cancelled_winner(store: Store, other_store: Store) -> None:
    runs = []

    async def probe(name: str) -> None:
        await asyncio.sleep(0)

    async def order(name: str) -> str:
        runs.append(name)
        await asyncio.sleep(TEST_TIMEOUT if name == "winner" else 0)
        return name

    async def main() -> None:
        ours, theirs = (
            each.once(onelock.Fixed("order"), probe=probe)(order) for each in (store, other_store)
        )
        winner = asyncio.create_task(ours("winner"))
        await until(lambda: runs)
        quitter, heir = asyncio.create_task(theirs("quitter")), asyncio.create_task(theirs("heir"))
        await until(lambda: status("order")["waiters"])
        for task in (quitter, winner):
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
        assert await heir == "heir"

    asyncio.run(main())
    assert runs == ["winner", "heir"]


def test_cancelling_at_any_moment_leaves_nothing_held(store: Store, other_store: Store) -> None:
    runs = []

    @store.once("order:{number}")
    async def order(number: int) -> int:
        runs.append(number)
        return number

    async def main() -> None:
        for number in range(200):
            task = asyncio.create_task(order(number))
            for _ in range(number):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            assert await order(number) == number

    asyncio.run(main())
    assert runs == list(range(200))
    eventually(lambda: is_free(other_store, *(f"order:{number}" for number in runs)))


def test_bad_options_fail_at_the_definition(local: Store) -> None:
    async def async_function(key: str) -> None: ...

    for options, cause in [
        ({"probe": async_function}, "cannot be async"),
        ({"probe": 1}, "probe must be a function"),
        ({"fingerprint": async_function}, "fingerprint"),
        ({"fingerprint": "{nosuch}"}, "names no argument"),
        ({"keep": 0}, "keep"),
        ({"keep": None}, "keep"),
    ]:
        with pytest.raises((TypeError, onelock.Invalid), match=cause):
            local.once("{key}", **options)(must_not_run)
