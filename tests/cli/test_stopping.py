"""The command's whole group is stopped before anyone else gets the key."""

import os
import signal
import time
from pathlib import Path

import pytest
from harness import (
    IGNORES_TERM,
    SLEEPER,
    TEST_TIMEOUT,
    alive,
    children_of,
    eventually,
    onelock,
    pid_in,
    read_when_written,
    shell,
)


def assert_gone_when_the_next_holder_runs(pid):
    next_holder = onelock("run", "-w", "15", "key", *shell(f"cut -d' ' -f3 /proc/{pid}/stat || echo Z"))
    assert next_holder.stdout == "Z\n"


def watchdog_of(process):
    names = {Path(f"/proc/{pid}/comm").read_text(): pid for pid in children_of(process.pid)}
    return names.get("lock-guardian\n")


def test_a_broken_lock_stops_the_group(store, start):
    holder = start("run", "--ttl", "2s", "key", *IGNORES_TERM)
    grandchild = pid_in("pid")
    onelock("break", "key")
    assert holder.wait(20) == 76
    assert not alive(grandchild)
    assert "lost" in holder.stderr.read()


def test_a_silent_store_means_term_then_kill_within_the_lease(redis, start):
    script = "trap 'echo term > got' TERM; echo $$ > pid; while :; do sleep 0.01; done"
    holder = start("run", "--ttl", "3s", "key", *shell(script))
    command = pid_in("pid")
    redis.freeze()
    frozen = time.monotonic()
    eventually(lambda: not alive(command))
    assert time.monotonic() - frozen < 3
    assert read_when_written("got") == "term"
    assert holder.wait(20) == 76


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_the_watchdog_stops_the_group_for_a_killed_or_frozen_wrapper(store, start, number):
    holder = start("run", "--ttl", "3s", "key", *IGNORES_TERM)
    grandchild = pid_in("pid")
    watchdog = eventually(lambda: watchdog_of(holder))
    os.killpg(holder.pid, number)
    assert_gone_when_the_next_holder_runs(grandchild)
    holder.send_signal(signal.SIGCONT)
    assert holder.wait(20) == (76 if number == signal.SIGSTOP else -number)
    eventually(lambda: not alive(watchdog))


def test_a_killed_wrapper_frees_a_local_key_without_waiting_for_the_lease(start):
    holder = start("run", "--ttl", "1h", "key", *SLEEPER)
    command = pid_in("pid")
    holder.kill()
    assert_gone_when_the_next_holder_runs(command)


def test_the_group_dies_with_both_wrapper_and_watchdog(start):
    holder = start("run", "--ttl", "1h", "--grace", "1h", "key", *IGNORES_TERM)
    grandchild = pid_in("pid")
    watchdog = eventually(lambda: watchdog_of(holder))
    holder.send_signal(signal.SIGSTOP)
    os.kill(watchdog, signal.SIGKILL)
    holder.kill()
    eventually(lambda: not alive(grandchild))


def test_max_hold_sends_term_and_releases_after_the_exit(store):
    script = "trap 'onelock status key; exit 0' TERM; sleep 60 & wait"
    result = onelock("run", "--max-hold", "500ms", "key", *shell(script))
    assert result.returncode == 76
    assert result.stdout.startswith("key: held")
    assert "--max-hold" in result.stderr


def test_max_hold_kills_after_the_grace():
    began = time.monotonic()
    assert onelock("run", "--max-hold", "500ms", "--grace", "300ms", "key", *IGNORES_TERM).returncode == 76
    assert time.monotonic() - began >= 0.8
    assert not alive(pid_in("pid"))


def test_on_loss_warn_lets_the_command_finish(store, start):
    script = shell("echo $$ > pid; until [ -e go ]; do sleep 0.01; done; exit 4")
    holder = start("run", "--ttl", "2s", "--on-loss", "warn", "key", *script)
    pid_in("pid")
    onelock("break", "key")
    assert "lost" in holder.stderr.readline()
    Path("go").touch()
    assert holder.wait(20) == 4


def test_a_command_outlasts_several_leases(store):
    assert onelock("run", "--ttl", "1500ms", "key", "--", "sleep", "4").returncode == 0


def test_a_lock_that_cannot_be_renewed_says_why(redis, start):
    holder = start("run", "--ttl", "2s", "key", *SLEEPER)
    pid_in("pid")
    redis.stop()
    assert holder.wait(TEST_TIMEOUT) == 76
    assert "Connection refused" in holder.stderr.read()
