"""`async with store.lock(...)`."""

import asyncio
import gc
from collections.abc import AsyncIterator

import onelock
import pytest
from harness import eventually, status
from onelock import Store
from support import count_descriptors, count_threads, is_free, until

from cli.conftest import Redis


async def enter(store: Store, *keys: str, wait: float | None = 30) -> int:
    async with store.lock(*keys, wait=wait) as lock:
        await asyncio.sleep(0)
        return lock.token


def test_a_thousand_tasks_wait_without_a_thread_or_descriptor_each(store: Store, other_store: Store) -> None:
    tokens = []

    async def take_turn() -> None:
        async with store.lock("key", wait=None) as lock:
            tokens.append(lock.token)
            await asyncio.sleep(0)
            tokens.append(lock.token)

    async def main() -> None:
        with other_store.lock("key"):
            threads, descriptors = count_threads(), count_descriptors()
            tasks = [asyncio.create_task(take_turn()) for _ in range(1000)]
            await until(lambda: status("key")["waiters"])
            assert count_threads() - threads < 20 and count_descriptors() - descriptors < 20
            assert not tokens
        await asyncio.gather(*tasks)

    asyncio.run(main())
    assert tokens == sorted(tokens) and len(set(tokens)) == 1000


def test_busy_and_lost_are_raised(store: Store, other_store: Store) -> None:
    async def main() -> None:
        with other_store.lock("key"), pytest.raises(onelock.Busy):
            await enter(store, "key", wait=0.02)
        with pytest.raises(onelock.Lost):
            async with store.lock("key", max_hold=0.02) as lock:
                await until(lambda: not lock.held)
        with pytest.raises(onelock.Invalid, match="empty"):
            await enter(store, "")

    asyncio.run(main())


def test_a_cancelled_wait_gives_back_the_keys_that_it_had(store: Store, other_store: Store) -> None:
    async def main() -> None:
        with other_store.lock("b"):
            task = asyncio.create_task(enter(store, "a", "b"))
            await until(lambda: status("b")["waiters"])
            assert not is_free(other_store, "a")
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert is_free(other_store, "a")

    asyncio.run(main())


def test_a_cancellation_at_the_time_of_the_grant_releases_the_key(store: Store, other_store: Store) -> None:
    async def main() -> None:
        task = asyncio.create_task(enter(store, "key"))
        await asyncio.sleep(0)
        eventually(lambda: status("key")["held"])  # blocks the loop, so the task has not seen the grant
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert is_free(other_store, "key")

    asyncio.run(main())


@pytest.mark.parametrize("times", [1, 3])
def test_cancelling_at_any_moment_leaves_nothing_held(store: Store, other_store: Store, times: int) -> None:
    async def main() -> list[asyncio.Task[int]]:
        tasks = []
        for turns in range(300):
            tasks.append(asyncio.create_task(enter(store, "a", "b")))
            for _ in range(turns % 60):
                await asyncio.sleep(0)
            for _ in range(times):
                tasks[-1].cancel()
                await asyncio.sleep(0)
        await asyncio.wait(tasks)
        return tasks

    # The tasks are kept, so that the garbage collector cannot do the releasing.
    tasks = asyncio.run(main())
    assert all(task.cancelled() or task.result() for task in tasks)
    with other_store.lock("a", "b", wait=10) as lock:
        assert lock.held


def test_a_task_reenters_its_own_hold_and_no_other(store: Store) -> None:
    async def reenter() -> int:
        async with store.lock("key", reentrant=True, wait=0) as lock:
            return lock.token

    async def main() -> None:
        async with store.lock("key") as outer:
            assert await reenter() == outer.token
            with pytest.raises(onelock.Busy):
                await asyncio.create_task(reenter())

    asyncio.run(main())


def test_closing_a_generator_releases(store: Store, other_store: Store) -> None:
    async def tokens() -> AsyncIterator[int]:
        async with store.lock("key") as lock:
            yield lock.token

    async def main() -> None:
        generator = tokens()
        await anext(generator)
        assert not is_free(other_store, "key")
        await generator.aclose()
        await until(lambda: is_free(other_store, "key"))

    asyncio.run(main())


def test_closing_the_store_ends_a_wait(store: Store, other_store: Store) -> None:
    async def main() -> None:
        task = asyncio.create_task(enter(store, "key", wait=None))
        await until(lambda: status("key")["waiters"])
        store.close()
        with pytest.raises(onelock.Cancelled):
            await task

    with other_store.lock("key"):
        asyncio.run(main())


def test_a_silent_store_does_not_block_the_loop(redis: Redis) -> None:
    async def main(store: Store) -> None:
        @store.once("order", wait=None)
        async def order() -> None:
            pytest.fail("ran without a store")

        tasks = [asyncio.create_task(enter(store, "key", wait=None)), asyncio.create_task(order())]
        _, pending = await asyncio.wait(tasks, timeout=0.2)
        assert len(pending) == 2
        redis.stop()

    redis.freeze()
    with onelock.open(timeout=3600) as store:
        asyncio.run(main(store))


def test_finished_loops_leave_nothing_open(local: Store) -> None:
    gc.collect()
    before = count_descriptors()
    for _ in range(30):
        asyncio.run(enter(local, "key"))
    gc.collect()
    eventually(lambda: count_descriptors() <= before)
