"""`with store.lock(...)`."""

import gc
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

import onelock
import pytest
from harness import eventually, status
from harness import onelock as command
from onelock import Store
from support import await_waiter, is_free

from cli.conftest import Redis


def test_a_block_holds_its_key_with_a_rising_token(store: Store, other_store: Store) -> None:
    with store.lock("team:42", wait=2, label="joining") as first:
        assert first.held and 0 < first.remaining <= 30
        shown = status("team:42")
        assert (shown["token"], shown["label"]) == (first.token, "joining")
        with (
            pytest.raises(onelock.Busy, match="team:42"),
            other_store.lock("team:42", wait=timedelta(milliseconds=20)),
        ):
            pytest.fail("entered a held key")
    assert not first.held and first.remaining == 0
    with other_store.lock("team:42", wait=0) as second:
        assert second.token > first.token


def test_an_exception_releases_the_key(store: Store, other_store: Store) -> None:
    with pytest.raises(KeyError), store.lock("key"):
        raise KeyError
    assert is_free(other_store, "key")


def test_several_keys_are_taken_together_or_not_at_all(store: Store, other_store: Store) -> None:
    with store.lock("b", "a") as lock:
        assert lock.tokens == (status("b")["token"], status("a")["token"])
        assert not is_free(other_store, "0", "b")
        assert is_free(store, "0")


def test_threads_exclude_each_other(store: Store) -> None:
    tokens = []

    def take_turns(_: int) -> None:
        for _ in range(50):
            with store.lock("key") as lock:
                tokens.append(lock.token)
                threading.Event().wait(0.0001)
                tokens.append(lock.token)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(take_turns, range(8)))
    assert tokens == sorted(tokens) and len(set(tokens)) == 400


def test_a_wait_lets_other_threads_run(store: Store, other_store: Store) -> None:
    held = threading.Event()

    def hold_until_awaited() -> None:
        with other_store.lock("key"):
            held.set()
            await_waiter("key")

    with ThreadPoolExecutor(1) as pool:
        holder = pool.submit(hold_until_awaited)
        held.wait()
        with store.lock("key") as lock:
            assert lock.held
        holder.result()


def test_shared_holds_and_permits(store: Store, other_store: Store) -> None:
    with store.lock("book", shared=True) as reader, other_store.lock("book", shared=True, wait=0):
        assert reader.token == 0
        assert not is_free(store, "book")
    with store.lock("pool", permits=2), other_store.lock("pool", permits=2, wait=0):
        with pytest.raises(onelock.Busy), store.lock("pool", permits=2, wait=0):
            pytest.fail("a third holder")


def test_reentry_happens_only_when_asked_for(store: Store) -> None:
    with store.lock("key") as outer:
        assert not is_free(store, "key")
        with store.lock("key", reentrant=True, wait=0) as inner:
            assert inner.token == outer.token
        assert outer.held


def test_leaving_after_max_hold_raises(store: Store, other_store: Store) -> None:
    with pytest.raises(onelock.Lost), store.lock("key", max_hold=0.05) as lock:
        with other_store.lock("key"):
            assert not lock.held


def test_leaving_after_a_break_raises(store: Store) -> None:
    with pytest.raises(onelock.Lost), store.lock("key"):
        assert command("break", "key").returncode == 0


def test_the_blocks_own_exception_wins_over_a_loss(local: Store) -> None:
    with pytest.raises(KeyError) as raised, local.lock("key", max_hold=0.001) as lock:
        eventually(lambda: not lock.held)
        raise KeyError
    assert sys.version_info < (3, 11) or "onelock: " in raised.value.__notes__[0]


def test_a_store_connects_on_first_use_and_recovers(redis: Redis) -> None:
    redis.stop()
    with onelock.open(timeout=1) as store:
        with pytest.raises(onelock.Unavailable, match=str(redis.port)), store.lock("key", wait=0.05):
            pytest.fail("entered without a store")
        redis.start()
        with store.lock("key") as lock:
            assert lock.held


def test_an_unconfirmed_release_is_no_failure(redis: Redis) -> None:
    with onelock.open(timeout=0.5) as store, store.lock("key") as lock:
        redis.stop()
    assert not lock.held


def test_a_wrong_password_is_denied_and_not_shown(redis: Redis) -> None:
    redis.ask("CONFIG", "SET", "requirepass", "right")
    with onelock.open(redis.url.replace("//", "//:sesame@")) as store:
        with pytest.raises(onelock.Denied) as raised, store.lock("key"):
            pytest.fail("entered without the password")
        assert "sesame" not in f"{raised.value} {store!r} {store.name}"


def test_closing_ends_waits_and_holds(store: Store, other_store: Store) -> None:
    def wait() -> None:
        with store.lock("theirs", wait=None):
            pytest.fail("entered a held key")

    with ThreadPoolExecutor(1) as pool, other_store.lock("theirs"):
        waiter = pool.submit(wait)
        await_waiter("theirs")
        with pytest.raises(onelock.Lost), store.lock("ours"):
            store.close()
        assert isinstance(waiter.exception(), onelock.Cancelled)
    assert is_free(other_store, "ours")
    with pytest.raises(onelock.Invalid, match="closed"):
        store.lock("key")


def test_closing_is_safe_while_threads_begin_calls() -> None:
    def churn(store: Store) -> None:
        while True:
            with store.lock("key"):
                pass

    with ThreadPoolExecutor(4) as pool:
        for _ in range(50):
            with onelock.open("memory://") as store:
                churners = [pool.submit(churn, store) for _ in range(4)]
                is_free(store, "key")
            for churner in churners:
                assert isinstance(churner.exception(), onelock.Cancelled | onelock.Lost | onelock.Invalid)


def test_a_lock_keeps_its_store_and_is_released_when_collected(store: Store) -> None:
    lock = onelock.open().lock("key").__enter__()
    gc.collect()
    assert lock.held and not is_free(store, "key")
    del lock
    eventually(lambda: is_free(store, "key"))


def test_keys_are_bytes(store: Store) -> None:
    with store.lock("équipe {1}", b"\xff"):
        assert not is_free(store, "\udcff")
        assert command("run", "-n", "équipe {1}", "--", "true").returncode == 75


def test_a_lock_serves_one_block(local: Store) -> None:
    lock = local.lock("key")
    with pytest.raises(onelock.Invalid, match="before the grant"):
        print(lock.token)
    with lock:
        with pytest.raises(onelock.Invalid, match="one `with` block"), lock:
            pytest.fail("entered twice")
        assert lock.held


@pytest.mark.parametrize(
    ("keys", "options", "expected", "cause"),
    [
        ([], {}, onelock.Invalid, "1 to 1024 keys"),
        ([""], {}, onelock.Invalid, "empty"),
        (["k" * 513], {}, onelock.Invalid, "512"),
        (["a\0b"], {}, onelock.Invalid, "NUL"),
        (["\ud800"], {}, onelock.Invalid, "Unicode"),
        ([42], {}, TypeError, "str or bytes, not int"),
        ([["a", "b"]], {}, TypeError, "not list"),
        (["k"], {"wait": -1}, onelock.Invalid, "wait"),
        (["k"], {"wait": float("nan")}, onelock.Invalid, "wait"),
        (["k"], {"wait": 10**400}, onelock.Invalid, "3650 days"),
        (["k"], {"wait": True}, TypeError, "wait"),
        (["k"], {"wait": "2s"}, TypeError, "wait"),
        (["k"], {"max_hold": 0}, onelock.Invalid, "max_hold"),
        (["k"], {"permits": 0}, onelock.Invalid, "permits"),
        (["k"], {"permits": 2**32 + 1}, onelock.Invalid, "permits"),
        (["k"], {"permits": 2, "shared": True}, onelock.Invalid, "not both"),
        (["k"], {"label": "l" * 129}, onelock.Invalid, "label"),
    ],
)
def test_bad_arguments_name_their_cause(
    local: Store, keys: list[Any], options: dict[str, Any], expected: type[Exception], cause: str
) -> None:
    with pytest.raises(expected, match=cause), local.lock(*keys, **options):
        pytest.fail("entered")


@pytest.mark.parametrize(
    ("url", "cause"), [("nosuch://", "nosuch"), ("memory://?tll=1", "tll"), ("a\0", "NUL")]
)
def test_a_bad_url_fails_at_once(url: str, cause: str) -> None:
    with pytest.raises(onelock.Invalid, match=cause):
        onelock.open(url)


def test_a_bad_url_in_the_environment_is_traced_to_it(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("ONELOCK_STORE", "nosuch://")
    with pytest.raises(onelock.Invalid, match="ONELOCK_STORE"):
        onelock.open()


def test_exceptions_are_distinct_and_cross_processes() -> None:
    kinds = onelock.Error.__subclasses__()
    assert {onelock.Busy, onelock.Lost, onelock.Unavailable} < set(kinds)
    for kind in kinds:
        copy = pickle.loads(pickle.dumps(kind("why")))
        assert [other for other in kinds if isinstance(copy, other)] == [kind]
