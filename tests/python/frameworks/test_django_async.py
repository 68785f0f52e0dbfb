"""Locks and results in async code whose queries run in a Django transaction."""

import asyncio
import contextlib
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import onelock
import pytest
from asgiref.sync import ThreadSensitiveContext, async_to_sync, sync_to_async
from databases import loans, new_loans
from django.db import connections, transaction
from django_project import SERVERS, insert, is_free_for_others
from harness import TEST_TIMEOUT, eventually
from support import is_free, until

pytest_plugins = ["django_project"]

insert_async = sync_to_async(insert)


@contextlib.asynccontextmanager
async def atomic_async(alias):
    block = transaction.atomic(alias)
    await sync_to_async(block.__enter__)()
    try:
        yield
    except BaseException as error:
        await sync_to_async(block.__exit__)(type(error), error, None)
        raise
    else:
        await sync_to_async(block.__exit__)(None, None, None)
    finally:
        await sync_to_async(connections.close_all)()


def called_from_sync_code(alias, body):
    def run():
        try:
            with transaction.atomic(alias):
                async_to_sync(body)()
        finally:
            connections.close_all()

    # On a new thread, the transaction begins before that thread's first lock.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(run).result()


def on_the_shared_thread(alias, body):
    async def run():
        async with atomic_async(alias):
            await body()

    asyncio.run(run())


def in_an_asgi_request(alias, body):
    async def run():
        async with ThreadSensitiveContext(), atomic_async(alias):
            await body()

    asyncio.run(run())


@pytest.fixture(params=[called_from_sync_code, on_the_shared_thread, in_an_asgi_request])
def in_transaction(request, alias):
    return lambda body: request.param(alias, body)


@pytest.mark.parametrize("commits", [True, False])
def test_a_lock_is_held_until_the_transaction_ends(local, alias, in_transaction, commits):
    def enter_from_sync_code():
        with local.lock("key", wait=0) as lock:
            return lock.token

    async def body():
        async with local.lock("key") as first:
            await insert_async(alias, 1)
        assert not is_free_for_others(local, "key")
        async with local.lock("key", wait=0) as second:
            assert second.token == first.token
        assert await sync_to_async(enter_from_sync_code)() == enter_from_sync_code() == first.token
        assert not is_free_for_others(local, "key")
        if not commits:
            raise KeyError

    with contextlib.suppress(KeyError):
        in_transaction(body)
    assert is_free_for_others(local, "key") and loans(SERVERS[alias]) == [1] * commits


def test_the_tasks_of_one_transaction_take_turns(local, in_transaction):
    inside, most = [], []

    async def use(*keys, **options):
        async with local.lock(*keys, wait=TEST_TIMEOUT, **options):
            inside.append(keys)
            await sync_to_async(lambda: most.append(len(inside)))()
            inside.pop()

    async def body():
        await asyncio.gather(use("a"), use("a", reentrant=True), use("a", "b"), use("a", reentrant=True))
        await asyncio.gather(use("permit", permits=2), use("permit", permits=2))
        assert most == [1] * 6
        await asyncio.gather(use("c"), use("d"))
        await use("c", "d")
        most.clear()
        await use("named", owner="ann")
        await asyncio.gather(use("named", owner="ann"), use("named", owner="ann"))
        assert most == [1] * 3
        async with local.lock("a"):
            with pytest.raises(onelock.Busy, match='^"a" is busy') as busy:
                await asyncio.create_task(local.lock("a", wait=0).__aenter__())
            assert busy.value.key == "a" and busy.value.holder
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(asyncio.create_task(use("a")), 0.01)
        await use("a")

    in_transaction(body)
    assert all(is_free_for_others(local, key) for key in ("a", "b", "c", "d", "permit"))


def test_a_lost_lock_rolls_back(local, alias, in_transaction):
    async def body():
        async with local.lock("key"):
            await insert_async(alias, 1)
        local.break_lock("key")

    with pytest.raises(onelock.Lost, match="rolled back"):
        in_transaction(body)
    assert loans(SERVERS[alias]) == []


def test_work_counts_as_done_only_when_it_commits(local, alias, in_transaction):
    runs = []

    @local.once("apply:{member}", wait=TEST_TIMEOUT)
    async def apply(member):
        runs.append(member)
        await insert_async(alias, member)
        return len(runs)

    async def roll_back():
        assert await asyncio.gather(apply(1), apply(1)) == [1, 1]
        raise KeyError

    async def commit():
        assert await apply(1) == 2
        savepoint = await sync_to_async(transaction.savepoint)(alias)
        await apply(2)
        await sync_to_async(transaction.savepoint_rollback)(savepoint, alias)
        assert await apply(2) == 4

    with pytest.raises(KeyError):
        in_transaction(roll_back)
    in_transaction(commit)
    assert [asyncio.run(apply(member)) for member in (1, 2)] == [2, 4]
    assert runs == [1, 1, 2, 2] and loans(SERVERS[alias]) == [1, 2]


def test_work_is_not_done_if_the_transaction_rolls_back_while_it_runs(local, alias):
    async def main():
        written, may_return = asyncio.Event(), asyncio.Event()

        @local.once("apply")
        async def apply():
            await insert_async(alias, 1)
            written.set()
            await may_return.wait()

        with contextlib.suppress(KeyError):
            async with atomic_async(alias):
                task = asyncio.create_task(apply())
                await written.wait()
                raise KeyError
        may_return.set()
        await task
        async with atomic_async(alias):
            await apply()

    asyncio.run(main())
    assert loans(SERVERS[alias]) == [1]


def test_another_tasks_rollback_to_its_own_savepoint_does_not_undo_work(local, alias):
    inside, may_end, runs = threading.Event(), threading.Event(), []

    @local.once("mail")
    async def mail():
        runs.append(1)

    def try_and_fail():
        with contextlib.suppress(KeyError), transaction.atomic(alias):
            inside.set()
            may_end.wait(TEST_TIMEOUT)
            raise KeyError

    async def body():
        async with local.lock("first"):
            other = asyncio.create_task(sync_to_async(try_and_fail)())
        await asyncio.to_thread(inside.wait, TEST_TIMEOUT)
        await mail()
        may_end.set()
        await other

    called_from_sync_code(alias, body)
    asyncio.run(mail())
    assert runs == [1]


@contextlib.asynccontextmanager
async def while_sync_code_waits_in_an_atomic_block(store, alias):
    def wait():
        with transaction.atomic(alias), store.lock("taken", wait=TEST_TIMEOUT):
            pass

    ticket = store.acquire("taken", duration=3 * TEST_TIMEOUT)
    waiter = asyncio.create_task(sync_to_async(wait)())
    await until(lambda: store.status("taken").waiters)
    yield
    store.release(ticket)
    await waiter


@pytest.mark.parametrize("thread", ["shared", "of the request", "of async_to_sync"])
def test_a_wait_in_another_tasks_transaction_delays_no_other_key(local, alias, thread, monkeypatch):
    # If a lock waited for the thread, the sync code's wait would run out first.
    monkeypatch.setattr("onelock._django_search._WAIT_FOR_RECORD", 2 * TEST_TIMEOUT)

    @local.once("work:{number}")
    async def work(number):
        pass

    async def body():
        async with while_sync_code_waits_in_an_atomic_block(local, alias):
            async with local.lock("key", wait=0):
                pass
            with local.lock("key", wait=0):
                pass
            await work(0)
            assert is_free_for_others(local, "key") and local.forget("work:0")
        await sync_to_async(connections.close_all)()

    async def main():
        async with ThreadSensitiveContext() if thread == "of the request" else contextlib.nullcontext():
            await body()

    async_to_sync(body)() if thread == "of async_to_sync" else asyncio.run(main())


def test_tasks_share_a_key_while_sync_code_of_their_transaction_waits_for_another(
    local, alias, in_transaction
):
    async def use():
        async with local.lock("key", wait=TEST_TIMEOUT) as lock:
            await asyncio.sleep(0)
            return lock.token

    async def body():
        async with while_sync_code_waits_in_an_atomic_block(local, alias):
            first, second = await asyncio.gather(use(), use())
            assert first == second
        assert not is_free_for_others(local, "key")

    in_transaction(body)
    assert is_free_for_others(local, "key")


@pytest.mark.parametrize("begins_first", [True, False])
def test_a_lock_is_kept_if_another_tasks_call_leaves_its_transaction_open(local, alias, begins_first):
    block, began, may_return = transaction.atomic(alias), threading.Event(), threading.Event()

    def begin():
        if begins_first:
            block.__enter__()
        began.set()
        may_return.wait(TEST_TIMEOUT)
        if not begins_first:
            block.__enter__()

    async def main():
        other = asyncio.create_task(sync_to_async(begin)())
        await until(began.is_set)
        async with local.lock("key"):
            may_return.set()
            await insert_async(alias, 1)
        assert not is_free_for_others(local, "key")
        await other
        await sync_to_async(block.__exit__)(None, None, None)
        await sync_to_async(connections.close_all)()

    asyncio.run(main())
    assert is_free_for_others(local, "key")


def test_one_block_enters_keys_from_before_the_transaction_and_from_in_it(local, alias):
    async def use(key):
        async with local.lock(key, wait=0) as lock:
            return lock.token

    async def main():
        async with local.lock("outer") as outer, atomic_async(alias):
            kept = await use("kept")
            async with local.lock("kept", "outer", "new", reentrant=True, wait=0) as mixed:
                assert mixed.tokens[:2] == (kept, outer.token)
            assert await asyncio.create_task(use("new")) == mixed.tokens[2]
            assert not is_free_for_others(local, "new")

    asyncio.run(main())
    assert all(is_free_for_others(local, key) for key in ("outer", "kept", "new"))


def test_tasks_of_one_transaction_that_take_keys_in_order_do_not_deadlock(local):
    async def use(*keys):
        async with local.lock(*keys, wait=TEST_TIMEOUT):
            pass

    async def body():
        for number in range(20):
            first, second = f"{number}", f"{number}b"
            async with local.lock(first):
                both = asyncio.create_task(use(second, first))
                await asyncio.sleep(0)
                async with local.lock(second, wait=0):
                    pass
            await both

    called_from_sync_code("default", body)


def test_concurrent_transactions_make_no_duplicates(local):
    new_loans("postgres")
    together = threading.Barrier(6)

    @local.locked("apply:{member}")
    async def apply(member):
        await insert_async("default", member)

    def client(_):
        for member in range(40):
            together.wait(TEST_TIMEOUT)
            with transaction.atomic():
                async_to_sync(apply)(member)
                async_to_sync(apply)(member)
        connections.close_all()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(client, range(6)))
    assert loans("postgres") == list(range(40))


def test_a_task_is_not_in_the_transaction_of_another_tasks_call(local, alias):
    began, may_end, runs = threading.Event(), threading.Event(), []

    @local.once("charge")
    async def charge():
        runs.append(1)

    def fail_in_a_transaction():
        with transaction.atomic(alias), local.lock("theirs"):
            began.set()
            may_end.wait(TEST_TIMEOUT)
            transaction.set_rollback(True, alias)
        connections.close_all()

    async def main():
        other = asyncio.create_task(sync_to_async(fail_in_a_transaction)())
        await asyncio.to_thread(began.wait, TEST_TIMEOUT)
        await charge()
        with pytest.raises(onelock.Busy):
            await local.lock("theirs", wait=0).__aenter__()
        assert not other.done()
        may_end.set()
        await other
        await charge()

    asyncio.run(main())
    assert runs == [1]


def test_a_lock_is_kept_although_the_transactions_thread_was_busy_at_its_start(local, alias):
    may_end = threading.Event()

    async def body():
        slow = asyncio.create_task(sync_to_async(may_end.wait)(TEST_TIMEOUT))
        await asyncio.sleep(0)
        async with local.lock("key"):
            assert not slow.done()
            may_end.set()
            await insert_async(alias, 1)
        assert not is_free_for_others(local, "key")

    on_the_shared_thread(alias, body)
    assert is_free_for_others(local, "key")


def test_a_task_that_outlasts_the_transaction_keeps_its_lock_to_itself(local, alias):
    async def main():
        inside, may_leave = asyncio.Event(), asyncio.Event()

        async def outlast():
            async with local.lock("key"):
                inside.set()
                await may_leave.wait()

        async with atomic_async(alias):
            task = asyncio.create_task(outlast())
            await inside.wait()
        for block in (contextlib.nullcontext(), atomic_async(alias)):
            async with block:
                with pytest.raises(onelock.Busy):
                    await local.lock("key", reentrant=True, wait=0).__aenter__()
        may_leave.set()
        await task

    asyncio.run(main())
    assert is_free_for_others(local, "key")


def test_a_coroutine_with_its_own_connection(local, alias, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")

    async def main():
        with transaction.atomic(alias):
            async with local.lock("key"):
                insert(alias, 1)
            assert not is_free_for_others(local, "key")
        connections.close_all()

    asyncio.run(main())
    assert is_free_for_others(local, "key")


def test_a_transaction_after_a_new_connection_belongs_to_its_own_call(local, alias):
    began, may_end = threading.Event(), threading.Event()

    def call(work):
        transaction.set_autocommit(False, alias)
        work()
        transaction.rollback(alias)
        connections.close_all()

    async def main():
        await sync_to_async(call)(lambda: None)
        other = asyncio.create_task(sync_to_async(call)(lambda: (began.set(), may_end.wait(TEST_TIMEOUT))))
        await until(began.is_set)
        async with local.lock("key") as lock:
            pass
        assert not lock.held
        may_end.set()
        await other

    asyncio.run(main())


def test_an_async_job_gets_a_new_connection_after_one_has_broken(tmp_path):
    new_loans("postgres")

    def end_own_session():
        with connections["default"].cursor() as cursor:
            cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    with onelock.open(f"file://{tmp_path}") as store:

        @store.job("apply", attempts=2)
        async def apply(member: int):
            if onelock.current_job().attempt == 1:
                await sync_to_async(end_own_session)()
            await insert_async("default", member)

        apply.add(1)
        with store.worker(retry_delay=0.001):
            eventually(lambda: (counts := store.job_counts()[0]).done + counts.failed)
    asyncio.run(sync_to_async(connections.close_all)())
    assert loans("postgres") == [1]


@pytest.mark.parametrize("decorator", ["locked", "once"])
def test_a_cancellation_waits_for_a_function_that_sync_to_async_wraps(local, decorator):
    began, may_end, held = threading.Event(), threading.Event(), []
    variable = contextvars.ContextVar("variable")

    @getattr(local, decorator)("key")
    @sync_to_async
    def work():
        began.set()
        may_end.wait(TEST_TIMEOUT)
        held.append(onelock.current().held)
        variable.set("set")

    async def main():
        task = asyncio.create_task(work())
        await until(began.is_set)
        for _ in range(20):
            task.cancel()
            assert not await asyncio.to_thread(is_free, local, "key")
        may_end.set()
        with pytest.raises(asyncio.CancelledError):
            await task
        await work()
        assert variable.get() == "set"

    asyncio.run(main())
    assert held == [True, True] and is_free_for_others(local, "key")
