"""onelock run: waiting, and a command that behaves as it would unwrapped."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import SLEEPER, alive, eventually, onelock, pid_in, read_when_written, shell, status

ENDING_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def test_streams_environment_and_status_pass_through(store):
    script = shell('cat; echo "$ONELOCK_KEY" "$ONELOCK_TOKEN"; echo oops >&2; exit 3')
    first, second = (onelock("run", "z z", "a", *script, input="in ") for _ in range(2))
    assert (first.returncode, first.stderr) == (3, "oops\n")
    assert first.stdout.startswith("in z z ")
    assert int(second.stdout.split()[-1]) > int(first.stdout.split()[-1])


def test_exit_statuses_are_a_shells(home):
    (home / "data").write_text("")
    assert onelock("run", "key", "--", "./data").returncode == 126
    missing = onelock("run", "key", "--", "no-such-program")
    assert missing.returncode == 127
    assert "no-such-program" in missing.stderr
    assert onelock("run", "key", *shell("kill -USR1 $$")).returncode == 128 + signal.SIGUSR1


@pytest.mark.parametrize("before", ["", "trap '' HUP INT PIPE;", "exec <&- 2>&-;", "exec 7</dev/null;"])
@pytest.mark.parametrize("probe", ["grep ^Sig[BI] /proc/self/status", "ls /proc/self/fd"])
def test_the_command_inherits_what_it_would_unwrapped(before, probe):
    def seen(wrapper):
        script = f"set -f; {before} exec {wrapper} {probe}"
        # The last eight digits leave out the signals that the C library keeps for itself.
        return [word[-8:] for word in subprocess.check_output(["bash", "-c", script], timeout=20).split()]

    assert seen("onelock run key --") == seen("")


def test_processes_take_turns(store, start):
    Path("count").write_text("0")
    script = shell("n=$(cat count); sleep 0.01; echo $((n + 1)) > count")
    runs = [start("run", *(["a", "b"] if i % 2 else ["b", "a"]), *script) for i in range(20)]
    assert [run.wait(60) for run in runs] == [0] * 20
    assert read_when_written("count") == "20"


def test_a_busy_key(store, start):
    holder = start("run", "key", *SLEEPER)
    pid_in("pid")
    quiet = onelock("run", "-n", "key", "--", "echo", "ran")
    assert (quiet.returncode, quiet.stdout, quiet.stderr) == (75, "", "")
    assert onelock("run", "-w", "0.05", "-E", "0", "key", "--", "false").returncode == 0
    verbose = onelock("run", "--verbose", "-w", "50ms", "key", "--", "true")
    assert verbose.returncode == 75
    assert os.environ["ONELOCK_STORE"] in verbose.stderr
    assert f"process {holder.pid}" in verbose.stderr


@pytest.mark.parametrize("number", ENDING_SIGNALS)
def test_a_signalled_waiter_leaves(store, start, number):
    start("run", "key", *SLEEPER)
    pid_in("pid")
    waiter = start("run", "key", "--", "touch", "ran")
    eventually(lambda: status("key")["waiters"] == 1)
    waiter.send_signal(number)
    assert waiter.wait(20) == 128 + number
    assert status("key")["waiters"] == 0
    assert not Path("ran").exists()


@pytest.mark.parametrize("number", [*ENDING_SIGNALS, signal.SIGUSR1])
def test_the_command_gets_the_signal_and_keeps_the_lock_until_it_ends(store, start, number):
    wait_for = "until [ -e go ]; do sleep 0.01; done"
    holder = start(
        "run", "key", *shell(f"trap 'echo got > got; {wait_for}; exit 5' {number}; echo $$ > pid; {wait_for}")
    )
    pid_in("pid")
    holder.send_signal(number)
    read_when_written("got")
    assert status("key")["held"]
    Path("go").touch()
    assert holder.wait(20) == 5
    assert not status("key")["held"]


def test_a_signal_at_the_hand_over_leaves_nothing_held(store, start):
    for _ in range(15):
        holder = start("run", "--ttl", "1h", "key", "--", "cat", stdin=subprocess.PIPE)
        eventually(lambda: status("key")["held"])
        waiter = start("run", "--ttl", "1h", "key", "--", "sleep", "60")
        eventually(lambda: status("key")["waiters"] == 1)
        holder.stdin.close()
        holder.wait(20)
        waiter.terminate()
        assert waiter.wait(20) == 143
        assert not status("key")["held"]


def test_the_commands_background_processes_keep_running_without_the_lock():
    assert onelock("run", "key", *shell("sleep 60 > /dev/null 2>&1 & echo $! > pid")).returncode == 0
    assert not status("key")["held"]
    assert alive(pid_in("pid"))
    os.kill(pid_in("pid"), signal.SIGKILL)


def test_an_unavailable_store(redis, start):
    redis.stop()
    for wait in (["-n"], ["-w", "100ms"]):
        result = onelock("run", *wait, "key", "--", "echo", "ran")
        assert (result.returncode, result.stdout) == (69, "")
        assert redis.url in result.stderr
    assert onelock("status", "key").returncode == 69
    waiter = start("run", "key", "--", "true")
    assert "unavailable" in waiter.stderr.readline()
    redis.start()
    assert waiter.wait(20) == 0
    assert waiter.stderr.read() == ""


def test_a_wrong_password_is_denied(redis):
    redis.ask("CONFIG", "SET", "requirepass", "right")
    result = onelock("run", "-v", "--store", redis.url.replace("//", "//:secret@"), "key", "--", "true")
    assert result.returncode == 77
    assert "secret" not in result.stderr


def test_a_signal_ends_a_wait_for_a_silent_store_before_the_timeout(redis, start):
    redis.ask("CLIENT", "PAUSE", "60000", "WRITE")
    waiter = start("run", "--store", f"{redis.url}?timeout=1h", "key", "--", "true")
    eventually(lambda: "blocked_clients:1" in redis.ask("INFO", "clients"))
    waiter.terminate()
    assert waiter.wait(20) == 143


def test_shared_holds_and_permits(store, start):
    start("run", "-s", "file", *shell("echo $$ > reader; exec sleep 60"))
    start("run", "--permits", "2", "pool", *SLEEPER)
    pid_in("reader")
    pid_in("pid")
    assert onelock("run", "-n", "-s", "file", *shell("echo $ONELOCK_TOKEN")).stdout == "0\n"
    assert onelock("run", "-n", "file", "--", "true").returncode == 75
    second = ["run", "-n", "--permits", "2", "pool", "--"]
    assert "2 of 2" in onelock(*second, "onelock", "status", "pool").stdout
    assert onelock(*second, "onelock", *second, "true").returncode == 75
    other = onelock("run", "--permits", "3", "pool", "--", "true")
    assert (other.returncode, "2 permits" in other.stderr) == (64, True)
