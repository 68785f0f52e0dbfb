"""Locks and results inside Django's atomic blocks."""

import contextlib
import sys
import threading
import unittest
import uuid
from concurrent.futures import Future, ThreadPoolExecutor

import django.test
import onelock
import pytest
from databases import loans, new_loans, store_url
from django.db import DatabaseError, connections, transaction
from django.http import HttpResponse
from django.urls import path
from django_project import SERVERS, insert, is_free_for_others, urlpatterns
from harness import TEST_TIMEOUT, eventually

pytest_plugins = ["django_project"]


def test_a_locked_view_is_locked_until_its_commit(local):
    new_loans("postgres")

    @local.locked("apply:{member}")
    def apply(request, member):
        insert("default", member)
        return HttpResponse()

    urlpatterns.append(path("<int:member>", apply))
    together = threading.Barrier(6)

    def client(_):
        for member in range(40):
            together.wait(TEST_TIMEOUT)
            assert django.test.Client().post(f"/{member}").status_code == 200
        connections.close_all()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(client, range(6)))
    assert loans("postgres") == list(range(40))


@pytest.mark.parametrize("ending", ["commit", "exception", "set_rollback", "close"])
def test_a_lock_is_held_until_the_transaction_ends_and_its_flow_enters_again(local, alias, ending):
    with contextlib.suppress(KeyError), transaction.atomic(alias):
        with contextlib.suppress(ValueError), transaction.atomic(alias), local.lock("key") as first:
            raise ValueError
        assert not is_free_for_others(local, "key")
        with local.lock("key", wait=0) as second:
            assert second.token == first.token
        if ending == "exception":
            raise KeyError
        if ending == "close":
            connections[alias].close()
        transaction.set_rollback(ending != "commit", alias)
    assert is_free_for_others(local, "key")


def test_a_lock_that_is_lost_before_the_commit_rolls_back(local, alias):
    with pytest.raises(onelock.Lost, match="rolled back"), transaction.atomic(alias):
        with local.lock("key"):
            insert(alias, 1)
        local.break_lock("key")
    insert(alias, 2)
    assert loans(SERVERS[alias]) == [2]


def test_work_counts_as_done_only_when_it_commits(local, alias):
    runs = []

    @local.once("apply:{member}", wait=0)
    def apply(member):
        runs.append(member)
        return len(runs)

    with contextlib.suppress(KeyError), transaction.atomic(alias):
        assert apply(1) == apply(1) == 1
        raise KeyError
    with transaction.atomic(alias):
        for member in (2, 3):
            with contextlib.suppress(KeyError), transaction.atomic(alias):
                apply(member)
                raise KeyError
        apply(1), apply(2)
    assert [apply(member) for member in (1, 2, 3)] == [4, 5, 6] and runs == [1, 2, 3, 1, 2, 3]


def test_after_a_rollback_at_most_once_work_is_unknown_and_a_probes_result_is_dropped(local, alias):
    charge = local.once("charge", at_most_once=True)(lambda: "charged")
    with transaction.atomic(alias):
        charge()
        assert local.once("found", probe=lambda: "own row")(lambda: "ran")() == "own row"
        transaction.set_rollback(True, alias)
    with pytest.raises(onelock.Unknown):
        charge()
    assert not local.forget("found")


def test_the_rollback_after_a_mismatch_keeps_the_record_of_the_other_request(local, alias):
    @local.once("order", fingerprint="A", max_hold=0.2)
    def lose_the_lock():
        eventually(lambda: is_free_for_others(local, "order"))

    def retry(fingerprint):
        return local.once("order", fingerprint=fingerprint, probe=lambda: "work of A")(lambda: "ran")()

    with pytest.raises(onelock.Lost):
        lose_the_lock()
    for _ in range(2):
        with pytest.raises(onelock.Mismatch), transaction.atomic(alias):
            retry("B")
    assert retry("A") == "work of A"


def test_a_key_from_outside_the_transaction_is_entered_again(local, alias):
    with local.lock("outer") as outer, transaction.atomic(alias):
        with local.lock("outer", reentrant=True, wait=0) as again, local.lock("inner"):
            assert again.token == outer.token
            with pytest.raises(onelock.Busy, match='"inner" is busy'), local.lock("inner", wait=0):
                pass
            with local.lock("inner", reentrant=True, wait=0):
                pass
    assert is_free_for_others(local, "outer") and is_free_for_others(local, "inner")


def test_one_block_enters_keys_from_before_the_transaction_and_from_in_it(local, alias):
    keys = ("new", "outer", "kept", "open", "outer")
    with local.lock("outer") as outer, transaction.atomic(alias):
        with local.lock("kept") as kept:
            pass
        with pytest.raises(onelock.Busy, match='"outer" is busy'), local.lock("kept", "outer", wait=0):
            pass
        with local.lock("open") as opened, local.lock(*keys, reentrant=True, wait=0) as mixed:
            assert mixed.tokens[1:] == (outer.token, kept.token, opened.token, outer.token)
        assert mixed.held and mixed.remaining > 0 and not is_free_for_others(local, "new")
        with local.lock("new", wait=0) as new:
            assert new.token == mixed.token
    assert not mixed.held and all(is_free_for_others(local, key) for key in keys)


def test_a_block_with_keys_from_before_the_transaction_gets_all_or_none_and_reports_a_loss(local, alias):
    with local.lock("outer"), local.lock("taken", owner="another"):
        with pytest.raises(onelock.Lost, match="rolled back"), transaction.atomic(alias):
            with pytest.raises(onelock.Busy) as busy, local.lock("outer", "taken", reentrant=True, wait=0):
                pass
            assert busy.value.key == "taken"
            with local.lock("outer", "new", reentrant=True) as mixed:
                pass
            local.break_lock("new")
            assert not mixed.held
    eventually(lambda: is_free_for_others(local, "outer"))


def test_a_shared_lock_is_not_upgraded(local, alias):
    with transaction.atomic(alias):
        with local.lock("key", shared=True):
            pass
        with pytest.raises(onelock.Busy, match="holds it shared"), local.lock("key"):
            pass
        with local.lock("key", shared=True, wait=0):
            pass


def test_a_lock_taken_after_the_connection_was_closed_ends_with_its_block(local, alias):
    with transaction.atomic(alias):
        with local.lock("key"):
            connections[alias].close()
        assert is_free_for_others(local, "key")
        with local.lock("key"):
            pass
        assert is_free_for_others(local, "key")


def test_work_is_not_done_if_postgres_turns_the_commit_into_a_rollback(local):
    runs = []
    work = local.once("work")(lambda: runs.append(1))
    with transaction.atomic():
        work()
        with pytest.raises(DatabaseError), connections["default"].cursor() as cursor:
            cursor.execute("SELECT 1 / 0")
    work()
    connections.close_all()
    assert runs == [1, 1]


def test_work_is_not_done_if_its_transaction_ends_while_it_runs(local, alias):
    runs = []

    @local.once("apply", wait=0)
    def apply():
        runs.append(1)
        insert(alias, 1)
        if len(runs) == 1:
            connections[alias].close()
        return len(runs)

    for expected in (1, 2, 2):
        with transaction.atomic(alias):
            assert apply() == expected
    assert loans(SERVERS[alias]) == [1]


def test_a_lock_that_lasts_until_a_future_is_done_also_lasts_until_the_commit(local, alias):
    early, late = Future(), Future()
    start = local.locked("{key}")(lambda key, future: future)
    with transaction.atomic(alias):
        start("early", early), start("late", late)
        early.set_result(None)
        with local.lock("early", wait=0):
            pass
        assert not is_free_for_others(local, "early")
    assert is_free_for_others(local, "early") and not is_free_for_others(local, "late")
    with transaction.atomic(alias):
        late.set_result(None)
        eventually(lambda: is_free_for_others(local, "late"))


def test_a_lock_that_is_lost_before_its_future_is_done_rolls_back(local, alias):
    future = Future()
    with pytest.raises(onelock.Lost, match="rolled back"), transaction.atomic(alias):
        local.locked("key")(lambda: future)()
        local.break_lock("key")
        future.set_result(None)


def test_work_is_undone_by_a_rollback_to_a_savepoint_that_it_made(local, alias):
    savepoints = []

    @local.once("apply", wait=0)
    def apply():
        savepoints.append(transaction.savepoint(alias))
        insert(alias, 1)

    with transaction.atomic(alias):
        apply()
        transaction.savepoint_rollback(savepoints[0], alias)
        apply()
    assert loans(SERVERS[alias]) == [1]


def test_a_key_taken_before_django_was_set_up_is_entered_again(local, alias, monkeypatch):
    with contextlib.ExitStack() as stack:
        with monkeypatch.context() as patch:
            patch.delitem(sys.modules, "django.db")
            outer = stack.enter_context(local.lock("key"))
        with transaction.atomic(alias), local.lock("key", reentrant=True, wait=0) as inner:
            assert inner.token == outer.token


def test_a_threads_first_lock_may_be_in_a_simple_test_case(local):
    class Case(django.test.SimpleTestCase):
        def test_it(self):
            with local.lock("key"):
                pass

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(
            unittest.defaultTestLoader.loadTestsFromTestCase(Case).run, unittest.TestResult()
        )
    assert result.result().testsRun == 1 and result.result().wasSuccessful()


def test_a_test_cases_transaction_does_not_keep_locks(local):
    class Case(django.test.TestCase):
        def test_it(self):
            with local.lock("key"):
                pass
            assert is_free_for_others(local, "key")

    Case.setUpClass()
    try:
        Case("test_it").debug()
    finally:
        Case.tearDownClass()
        Case.doClassCleanups()


def test_a_locked_transaction_is_an_atomic_block(alias):
    connection, committed = connections[alias], []
    with onelock.open(f"{store_url(SERVERS[alias])}prefix={uuid.uuid4().hex}:") as store:
        mail = store.job("mail")(lambda payload: insert(alias, payload))
        with pytest.raises(KeyError), store.transaction(connection, "key"):
            insert(alias, 1)
            mail.add(2, connection=connection)
            transaction.on_commit(lambda: committed.append("rolled back"), alias)
            raise KeyError
        with store.transaction(connection, "key"):
            assert not is_free_for_others(store, "key")
            insert(alias, 3)
            mail.add(4, connection=connection)
            with contextlib.suppress(KeyError), transaction.atomic(alias):
                insert(alias, 5)
                raise KeyError
            transaction.on_commit(lambda: committed.append(loans(SERVERS[alias])), alias)
        with transaction.atomic(alias), pytest.raises(onelock.Invalid, match="atomic block"):
            store.transaction(connection, "key").__enter__()
        with pytest.raises(onelock.Lost), store.transaction(connection, "key", max_hold=0.2):
            insert(alias, 6)
            eventually(lambda: is_free_for_others(store, "key"))
        insert(alias, 7)
        store.work(drain=True)
    assert committed == [[3]] and loans(SERVERS[alias]) == [3, 4, 7]
