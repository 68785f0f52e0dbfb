"""An owner is one flow of work, and a decorator keeps all of the work inside its lock."""

import asyncio
import contextlib
import contextvars
import functools
import gc
import multiprocessing.pool
import threading
from concurrent.futures import ThreadPoolExecutor

import onelock
import pytest
from harness import eventually
from support import is_free, until


def holding(store, **options):
    with store.lock("key", reentrant=True, wait=0, **options):
        yield


def enters(store, **options):
    with contextlib.suppress(onelock.Busy), store.lock("key", reentrant=True, wait=0, **options):
        return True
    return False


def test_a_pools_next_item_is_another_owner(local):
    first = holding(local)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(next, first).result()
        assert not pool.submit(enters, local).result()
        first.close()
        assert pool.submit(lambda: [enters(local) for _ in holding(local)]).result() == [True]


def test_a_thread_pools_next_item_is_another_owner_and_its_result_is_waited_for(local):
    first = holding(local)
    with multiprocessing.pool.ThreadPool(1) as pool:
        pool.apply(next, [first])
        assert not pool.apply(enters, [local])
        first.close()
        assert not local.locked("key")(lambda: pool.apply_async(is_free, [local, "key"]))().get()


def test_an_abandoned_task_releases_its_lock(local):
    async def stuck():
        async with local.lock("key"):
            await asyncio.Future()

    async def main():
        asyncio.create_task(stuck())
        await until(lambda: local.status("key").held)
        await until(lambda: gc.collect() >= 0 and is_free(local, "key"))

    asyncio.run(main())


def test_a_lock_lasts_until_an_async_wrappers_task_is_done(local):
    @local.locked("key")
    async def start(finish):
        return asyncio.create_task(finish.wait())

    async def main():
        task = await start(finish := asyncio.Event())
        assert not enters(local)
        finish.set()
        await task
        await until(lambda: is_free(local, "key"))

    asyncio.run(main())


def test_another_context_on_the_same_thread_is_another_owner(local):
    assert enters(local)
    first = holding(local)
    contextvars.copy_context().run(next, first)
    assert not contextvars.copy_context().run(enters, local)
    assert not enters(local)


def test_a_task_is_one_owner_and_its_children_are_others(local):
    async def child():
        return enters(local)

    async def main():
        async with local.lock("key"):
            assert enters(local)
            assert not await asyncio.create_task(child())
            assert not await asyncio.to_thread(enters, local)
        with local.lock("key"):
            assert not await asyncio.create_task(child())

    asyncio.run(main())


def test_a_named_owner_moves_between_threads(local):
    with local.lock("key", owner="order 7"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(enters, local, owner="order 7").result()
        assert not enters(local) and not enters(local, owner="order 8")
    with pytest.raises(onelock.Invalid, match="owner"):
        local.lock("key", owner="")


def test_an_owner_does_not_wait_for_itself(store):
    with store.lock("key", shared=True), pytest.raises(onelock.Busy, match="wait for itself"):
        with store.lock("key", reentrant=True, wait=None):
            pytest.fail("a reader became the writer")


def generator(key):
    yield pytest.fail("it ran")


async def async_generator(key):
    yield pytest.fail("it ran")


def hidden(function):
    return lambda key: function(key)


@pytest.mark.parametrize(
    "function",
    [contextlib.contextmanager(generator), contextlib.asynccontextmanager(async_generator)]
    + [hidden(generator), hidden(async_generator), functools.cache(generator)]
    + [functools.wraps(generator)(lambda key: map(str, generator(key)))],
)
@pytest.mark.parametrize("decorator", ["locked", "once"])
def test_a_body_that_would_run_later_is_refused(local, decorator, function):
    with pytest.raises(TypeError, match="lock inside it"):
        getattr(local, decorator)("{key}")(function)("key")
    assert is_free(local, "key") and not local.forget("key")


def test_a_lock_lasts_until_the_returned_future_is_done(local):
    finish = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        future = local.locked("key")(lambda: pool.submit(finish.wait))()
        held = not enters(local)
        finish.set()
        assert held and future.result()
    eventually(lambda: is_free(local, "key"))


def test_work_in_a_future_is_not_recorded_before_it_is_done(local):
    async def main():
        with pytest.raises(TypeError, match="await it"):
            local.once("key")(lambda: asyncio.create_task(asyncio.sleep(9)))()

    asyncio.run(main())
    with ThreadPoolExecutor(1) as pool, pytest.raises(ZeroDivisionError):
        local.once("key")(lambda: pool.submit(lambda: 1 / 0))()
    assert not local.forget("key")
