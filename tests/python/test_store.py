"""Status, tickets, events, leadership, and a store for tests."""

import asyncio
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import onelock
import pytest
from harness import TEST_TIMEOUT, eventually
from support import is_free, until


def test_status_and_busy_name_the_holder(store, other_store):
    async def try_async():
        async with other_store.lock("team:1", wait=0):
            pytest.fail("a second holder")

    def try_two():
        with other_store.lock("free", "team:1", wait=0):
            pytest.fail("a second holder")

    tries = [try_two, lambda: asyncio.run(try_async()), other_store.once("team:1", wait=0)(lambda: None)]
    with store.lock("team:1", "x", label="join") as lock:
        status = other_store.status("team:1")
        assert (status.token, status.holder.label, status.holder.pid) == (lock.token, "join", os.getpid())
        assert [each.key for each in other_store.list("team:")] == ["team:1"]
        for attempt in tries:
            with pytest.raises(onelock.Busy) as caught:
                attempt()
            busy = pickle.loads(pickle.dumps(caught.value))
            assert (busy.key, busy.holder) == ("team:1", status.holder)
    assert other_store.status("team:1").holder is None


@pytest.mark.parametrize("key", ["two\nlines", "é" * 200])
def test_busy_has_a_key_that_its_message_does_not_show_whole(store, other_store, key):
    with store.lock(key), pytest.raises(onelock.Busy) as busy, other_store.lock("free", key, wait=0):
        pass
    assert busy.value.key == key


def test_a_ticket_and_a_minimum_hold_outlast_the_store(store, other_store):
    ticket = store.acquire("a", "b", duration=60)
    with store.lock("c", min_hold=60):
        pass
    store.close()
    other_store.extend(ticket, 3600)
    assert other_store.status("b").remaining > 3000 and not is_free(other_store, "c")
    other_store.release(ticket)
    assert is_free(other_store, "a", "b")
    with pytest.raises(onelock.Lost):
        other_store.release(ticket)


def test_events_reach_listeners_and_losses_are_logged(store, caplog):
    events = []
    store.add_listener(lambda event: 1 / 0)
    store.add_listener(events.append)
    with pytest.raises(onelock.Lost), store.lock("b", "a") as lock:
        assert store.break_lock("a")
    eventually(lambda: events and events[-1].kind == "released")
    assert [event.kind for event in events] == ["granted", "lost", "released"]
    assert (events[0].keys, events[0].token, events[1].status) == (("b", "a"), lock.token, "lost")
    assert "was lost" in caplog.text and "listener failed" in caplog.text


def test_an_outage_is_logged_with_no_listener(redis, caplog):
    redis.stop()
    with onelock.open() as store, pytest.raises(onelock.Unavailable):
        is_free(store, "key")
    eventually(lambda: "unavailable" in caplog.text)


def test_a_leader_is_told_of_its_loss(store, other_store):
    def lead():
        with other_store.leader("leader", label="second") as term:
            return term.token, other_store.status("leader").holder.label

    with ThreadPoolExecutor(1) as pool, onelock.open(ttl=0.6) as brief:
        with pytest.raises(onelock.Lost), brief.leader("leader") as term:
            second = pool.submit(lead)
            assert not term.wait(0.01)
            store.break_lock("leader")
            assert term.wait()
        assert second.result()[0] > term.token and second.result()[1] == "second"


def test_a_loss_cancels_an_async_leader_and_a_cancellation_stays_one(local):
    terms = []

    async def lead():
        while True:
            try:
                async with local.leader("leader") as term:
                    terms.append(term)
                    await asyncio.Event().wait()
            except onelock.Lost:
                continue

    async def main():
        task = asyncio.create_task(lead())
        await until(lambda: terms)
        local.break_lock("leader")
        await until(lambda: len(terms) == 2)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert is_free(local, "leader") and len(terms) == 2


def test_a_candidate_waits_through_an_outage(redis):
    redis.stop()
    events = []
    with onelock.open() as store, ThreadPoolExecutor(1) as pool:
        store.add_listener(events.append)
        elected = pool.submit(lambda: store.leader("leader").__enter__().token)
        eventually(lambda: any(event.kind == "outage" for event in events))
        redis.start()
        assert elected.result(TEST_TIMEOUT) > 0


def test_tests_can_point_decorated_functions_at_a_fresh_store(store):
    runs = []
    register = store.once("register:{email}")(lambda email: runs.append(store.name))
    for _ in range(2):
        with store.override():
            register("a")
            register("a")
    register("a")
    assert runs == ["memory://", "memory://", store.name]
