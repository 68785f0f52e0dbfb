"""The wrapping of Django's connections. Each test has its own settings, and so its own process."""

import subprocess
import sys
import textwrap

from harness import TEST_TIMEOUT

SETUP = """
import asyncio, threading, django, onelock
from concurrent.futures import ThreadPoolExecutor
from unittest import mock
from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings

def set_up(**databases):
    global connection, connections, transaction
    sqlite = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
    settings.configure(DATABASES={"default": sqlite, "other": dict(sqlite), **databases})
    django.setup()
    from django.db import connection, connections, transaction

def on_a_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()

def take():
    with store.lock("key", wait=0) as lock:
        return lock

async def take_and_query():
    async with store.lock("key") as lock:
        await sync_to_async(lambda: connection.cursor().execute("SELECT 1"))()
    return lock

def expect_kept(take):
    with transaction.atomic():
        lock = take()
        assert lock.held
    assert not lock.held
"""


def run(script):
    subprocess.run([sys.executable, "-c", SETUP + textwrap.dedent(script)], check=True, timeout=TEST_TIMEOUT)


def test_a_transaction_that_began_before_the_store_was_opened_is_found():
    run("""
        set_up()

        onelock._django_search._WAIT_FOR_RECORD = 10  # for a busy machine

        async def take_twice():
            first, second = await asyncio.gather(take_and_query(), take_and_query())
            assert first.token == second.token
            return first

        def open_and_take():
            global store
            store = onelock.open("memory://")
            return async_to_sync(take_twice)()

        expect_kept(open_and_take)
    """)


def test_a_store_that_the_settings_open_sees_a_transaction_begin():
    run("""
        store = onelock.open("memory://")
        set_up()

        async def take_while_the_thread_is_busy():
            may_end = threading.Event()
            busy = asyncio.create_task(sync_to_async(may_end.wait)())
            await asyncio.sleep(0)
            lock = take()
            may_end.set()
            await busy
            return lock

        expect_kept(async_to_sync(take_while_the_thread_is_busy))
    """)


def test_an_unused_database_needs_no_driver():
    run("""
        set_up(unused={"ENGINE": "not.installed"})
        store = onelock.open("memory://")
        expect_kept(take)
    """)


def test_a_shared_connection_shares_its_own_transaction_and_no_other():
    run("""
        set_up()
        store = onelock.open("memory://")
        shared = connections["default"]
        with transaction.atomic(), transaction.atomic("other"):
            shared.inc_thread_sharing()

        def is_busy_in(alias):
            connections["default"] = shared
            with transaction.atomic(alias):
                try:
                    take()
                except onelock.Busy:
                    return True

        with transaction.atomic("other"):
            take()
            assert on_a_thread(lambda: is_busy_in("other") and is_busy_in("default"))

        def use_from_async_code():
            connections["default"] = shared
            expect_kept(async_to_sync(take_and_query))

        on_a_thread(use_from_async_code)
    """)


def test_patches_of_a_connection_work_and_end():
    run("""
        set_up()
        store = onelock.open("memory://")
        for target in (connection, type(connections["default"]), connection):
            with mock.patch.object(target, "commit") as commit, transaction.atomic():
                pass
            connection.rollback()
            expect_kept(take)
            assert commit.call_count == 1
    """)


def test_a_close_that_sqlite_ignores_ends_no_transaction():
    run("""
        set_up()
        store = onelock.open("memory://")
        expect_kept(lambda: (take(), connection.close())[0])
    """)


def test_a_transaction_keeps_no_pool_alive():
    run("""
        set_up()
        store = onelock.open("memory://")
        pool = ThreadPoolExecutor(1)
        thread = pool.submit(lambda own: expect_kept(take) or threading.current_thread(), pool).result()
        del pool
        thread.join()
    """)


def test_a_transaction_that_makes_the_first_connection_is_found():
    run("""
        set_up()
        store = onelock.open("memory://")
        transaction.set_autocommit(False)
        lock = take()
        assert lock.held
        transaction.commit()
        assert not lock.held

        async def begin_in_a_block():
            async with store.lock("key") as lock:
                await sync_to_async(transaction.set_autocommit)(False)
            assert lock.held
            await sync_to_async(transaction.commit)()
            assert not lock.held

        asyncio.run(begin_in_a_block())
    """)
