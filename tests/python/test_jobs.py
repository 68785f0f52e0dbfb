"""Jobs and schedules, on file://."""

import asyncio
import dataclasses
import datetime
import json
import threading
from decimal import Decimal

import onelock
import pytest
from harness import TEST_TIMEOUT, eventually
from harness import onelock as command
from support import until


@pytest.fixture
def store():
    with onelock.open() as opened:
        yield opened


def shown(receipt):
    return json.loads(command("jobs", "show", "--json", str(receipt.id)).stdout)


@dataclasses.dataclass
class Invoice:
    total: Decimal


def test_plain_and_async_handlers_get_their_typed_payloads(store):
    seen = []

    @store.job("bill")
    def bill(invoice: Invoice):
        seen.append(invoice)

    @store.job("mail")
    async def mail(payload):
        await asyncio.sleep(0)
        seen.append((payload, onelock.current_job().type))

    @store.job("raw")
    def raw(payload: bytes):
        seen.append(payload)

    bill.add(Invoice(Decimal("1.50")))
    assert [mail.add({"to": "é"}, unique_key="u").added for _ in range(2)] == [True, False]
    asyncio.run(raw.add_async(b"\0\xff"))
    bill.add(Invoice(Decimal(2)), delay=3600)
    store.work(drain=True)
    assert sorted(map(repr, seen)) == sorted(
        map(repr, [Invoice(Decimal("1.50")), ({"to": "é"}, "mail"), b"\0\xff"])
    )
    assert [(each.type, each.done, each.delayed) for each in store.job_counts()] == [
        ("bill", 1, 1),
        ("mail", 1, 0),
        ("raw", 1, 0),
    ]


def test_a_failure_is_retried_and_kept_as_the_error(store):
    attempts = []

    @store.job("flaky", attempts=3)
    def flaky(permanent):
        attempts.append((permanent, onelock.current_job().attempt))
        raise onelock.PermanentFailure("no such user") if permanent else KeyError("smtp")

    retried, permanent = flaky.add_many([False, True])
    assert command("jobs", "add", "flaky", "not JSON").returncode == 0
    with store.worker(retry_delay=0.001):
        eventually(lambda: store.job_counts()[0].failed == 3)
    assert sorted(attempts) == [(False, 1), (False, 2), (False, 3), (True, 1)]
    assert "KeyError: 'smtp'" in shown(retried)["error"] and "test_jobs.py" in shown(retried)["error"]
    assert "no such user" in shown(permanent)["error"]


def test_the_workers_run_at_the_same_time(store):
    together = threading.Barrier(8)
    store.job("meet", attempts=1)(lambda payload: together.wait(TEST_TIMEOUT)).add_many(range(16))
    store.work(workers=8, drain=True)
    assert store.job_counts()[0].done == 16


def test_a_time_limit_tells_a_plain_handler_and_cancels_an_async_one(store):
    @store.job("plain", attempts=1, time_limit=0.05)
    def plain(payload):
        eventually(lambda: onelock.current_job().should_stop)
        raise TimeoutError

    @store.job("async", attempts=1, time_limit=0.05)
    async def endless(payload):
        await asyncio.Event().wait()

    plain.add()
    receipt = endless.add()
    store.work(drain=True)
    assert [each.failed for each in store.job_counts()] == [1, 1] and "time limit" in shown(receipt)["error"]


def test_async_handlers_run_on_the_applications_loop_and_a_stop_returns_their_jobs(store):
    loops = []

    @store.job("endless", attempts=1)
    async def endless(payload):
        loops.append(asyncio.get_running_loop())
        await asyncio.Event().wait()

    async def main():
        await endless.add_async()
        async with store.worker(grace=0):
            await until(lambda: loops)
        assert loops == [asyncio.get_running_loop()]

    asyncio.run(main())
    assert store.job_counts()[0].due == 1


def test_bad_definitions_are_refused(store, local):
    with pytest.raises(onelock.Invalid, match="nothing to run"):
        store.work()
    mail = store.job("mail")(lambda payload: None)
    with pytest.raises(onelock.Invalid, match="already has"):
        store.job("mail")(shown)
    with pytest.raises(TypeError, match="one argument"):
        store.job("two")(lambda to, text: None)
    with pytest.raises(TypeError, match="name of a type"):
        store.job(shown)
    with pytest.raises(TypeError, match="not JSON serializable"):
        mail.add(object())
    with pytest.raises(onelock.Invalid, match="no handler for .'male'"):
        store.work(types=["male"])
    with pytest.raises(onelock.Invalid, match="hour"):
        store.cron("report", "0 24 * * *")
    with pytest.raises(onelock.Unsupported):
        local.job("mail")(lambda payload: None).add()


def test_a_schedule_takes_over_a_failed_time_and_records_each_run(store):
    yearly = f"0 0 1 {(datetime.date.today().month + 5) % 12 + 1} *"
    assert command("once", "--cron", yearly, "--attempts", "3", "report", "--", "false").returncode == 1
    held = []

    @store.cron("report", yearly, attempts=3)
    async def report(run):
        held.append(onelock.current().held)
        assert run.attempt == 3, "not yet"

    with store.worker():
        eventually(lambda: store.histories("report")[0].last_success)
    runs = store.histories()[0].runs
    assert [run.state for run in runs] == ["succeeded", "failed", "failed"] and "not yet" in runs[1].message
    assert held == [True, True]
