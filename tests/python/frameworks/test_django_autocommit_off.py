"""Locks and results in the transactions that a Django program begins and ends itself."""

import contextlib

import onelock
import pytest
from databases import loans
from django.db import IntegrityError, ProgrammingError, connections, transaction
from django_project import SERVERS, insert, is_free_for_others

pytest_plugins = ["django_project"]


@pytest.fixture(params=["set_autocommit", "setting"])
def manual(request, alias, monkeypatch):
    if request.param == "setting":
        monkeypatch.setitem(connections[alias].settings_dict, "AUTOCOMMIT", False)
    else:
        transaction.set_autocommit(False, alias)
    return connections[alias]


@pytest.mark.parametrize("ending", ["commit", "rollback", "close"])
def test_a_lock_is_held_until_the_transaction_ends(local, manual, ending):
    for member in (1, 2):
        with local.lock("key") as first:
            insert(manual.alias, member)
        with transaction.atomic(manual.alias), local.lock("key", wait=0) as second:
            assert second.token == first.token
        with local.lock("key", wait=0):
            pass
        assert not is_free_for_others(local, "key")
        getattr(manual, ending)()
        assert is_free_for_others(local, "key")
        transaction.set_autocommit(False, manual.alias)
    assert loans(SERVERS[manual.alias]) == ([1, 2] if ending == "commit" else [])


def test_a_lock_ends_with_its_block_if_no_transaction_is_open_then(local, manual):
    with local.lock("key"):
        insert(manual.alias, 1)
        manual.commit()
        with local.lock("key", reentrant=True, wait=0):
            pass
        assert not is_free_for_others(local, "key")
    assert is_free_for_others(local, "key")
    with local.lock("key"):
        pass
    assert is_free_for_others(local, "key")


def test_a_write_after_a_commit_in_the_block_keeps_the_lock(local, manual):
    with contextlib.ExitStack() as wrappers:
        wrappers.enter_context(manual.execute_wrapper(lambda execute, *arguments: execute(*arguments)))
        with local.lock("key"):
            wrappers.close()
            manual.commit()
            insert(manual.alias, 1)
    assert not is_free_for_others(local, "key")
    manual.commit()
    assert is_free_for_others(local, "key")


def test_a_lost_lock_rolls_back(local, manual):
    with local.lock("key"):
        insert(manual.alias, 1)
    local.break_lock("key")
    with pytest.raises(onelock.Lost, match="rolled back"):
        manual.commit()
    manual.commit()
    assert loans(SERVERS[manual.alias]) == []


@pytest.mark.parametrize("is_lost", [False, True])
def test_turning_autocommit_on_ends_the_transaction_where_the_database_allows_that(local, manual, is_lost):
    with local.lock("key"):
        insert(manual.alias, 1)
    if is_lost:
        local.break_lock("key")
        with pytest.raises(onelock.Lost):
            manual.set_autocommit(True)
        assert manual.get_autocommit()
    elif manual.vendor == "postgresql":
        with pytest.raises(ProgrammingError):
            manual.set_autocommit(True)
        assert not is_free_for_others(local, "key")
        manual.commit()
    else:
        manual.set_autocommit(True)
    assert is_free_for_others(local, "key")
    assert loans(SERVERS[manual.alias]) == ([] if is_lost else [1])


def test_work_counts_as_done_only_when_it_commits(local, manual):
    runs = []

    @local.once("apply:{member}", wait=0)
    def apply(member):
        runs.append(member)
        insert(manual.alias, member)

    apply(1), apply(1)
    manual.rollback()
    apply(1)
    savepoint = manual.savepoint()
    apply(2), apply(3)
    manual.savepoint_rollback(savepoint)
    apply(1), apply(2)
    manual.commit()
    apply(1), apply(2), apply(3)
    manual.commit()
    assert runs == [1, 1, 2, 3, 2, 3] and loans(SERVERS[manual.alias]) == [1, 2, 3]


def test_work_that_commits_by_itself_is_done_whatever_follows(local, manual):
    runs = []

    @local.once("apply", wait=0)
    def apply():
        runs.append(1)
        insert(manual.alias, 1)
        manual.commit()
        insert(manual.alias, 1)  # It only reads, but that begins a transaction.

    apply()
    manual.rollback()
    apply()
    assert runs == [1]


def test_work_that_only_reads_is_done_at_once(local, manual):
    runs = []

    @local.once("mail", wait=0)
    def mail():
        runs.append(1)
        with transaction.atomic(manual.alias), manual.cursor() as cursor:
            cursor.execute("SELECT 1")

    mail()
    manual.close()
    mail()
    assert runs == [1]


def test_a_commit_before_the_work_is_not_the_works_own(local, manual):
    apply = local.once("apply", wait=0, probe=manual.commit)(lambda: insert(manual.alias, 1))
    for end in (manual.rollback, manual.commit):
        apply()
        end()
    assert loans(SERVERS[manual.alias]) == [1]


def test_a_procedure_call_begins_a_transaction(local):
    connection = connections["default"]
    connection.set_autocommit(False)
    with local.lock("key"):
        connection.commit()
        with connection.cursor() as cursor:
            cursor.callproc("now")
    assert not is_free_for_others(local, "key")
    connection.close()
    assert is_free_for_others(local, "key")


def test_a_lock_outlasts_a_failed_commit_that_leaves_the_transaction_open(local):
    connection = connections["sqlite"]
    with connection.cursor() as cursor:
        cursor.execute("CREATE TABLE parent (id INTEGER PRIMARY KEY)")
        cursor.execute("CREATE TABLE child (id REFERENCES parent DEFERRABLE INITIALLY DEFERRED)")
        connection.set_autocommit(False)
        with local.lock("key"):
            cursor.execute("INSERT INTO child VALUES (1)")
        with pytest.raises(IntegrityError):
            connection.commit()
        assert not is_free_for_others(local, "key")
        cursor.execute("INSERT INTO parent VALUES (1)")
    connection.commit()
    connection.set_autocommit(True)
    assert is_free_for_others(local, "key")
