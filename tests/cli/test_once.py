"""onelock once and forget."""

import subprocess
from pathlib import Path

import pytest
from harness import ONELOCK, SLEEPER, alive, eventually, onelock, pid_in, shell, status

COUNTED = shell("echo x >> runs; echo answer")


def runs():
    return Path("runs").read_text().count("x")


def test_duplicates_wait_and_replay_the_streamed_output(store, start):
    script = shell(
        "echo x >> runs; echo early; echo aside >&2; until [ -e go ]; do sleep 0.01; done; printf '\\0z'"
    )
    winner = start("once", "key", *script, stdout=subprocess.PIPE)
    assert winner.stdout.readline() == "early\n"
    duplicates = [start("once", "key", *script, stdout=subprocess.PIPE) for _ in range(5)]
    eventually(lambda: status("key")["waiters"] == 5)
    assert onelock("once", "-n", "key", *script).returncode == 75
    assert f"process {winner.pid}" in onelock("once", "-v", "-w", "0.2", "key", *script).stderr
    Path("go").touch()
    assert winner.stdout.read() == "\0z"
    assert [each.communicate(timeout=20) for each in duplicates] == [("early\n\0z", "")] * 5
    assert [each.wait(20) for each in [winner, *duplicates]] == [0] * 6
    assert runs() == 1


def test_a_failure_stores_nothing_and_forget_removes_a_success(store):
    assert onelock("once", "key", *shell("echo partial; exit 3")).returncode == 3
    assert [onelock("once", "key", *COUNTED).stdout for _ in range(2)] == ["answer\n"] * 2
    assert onelock("forget", "key").stdout == "key: forgotten\n"
    assert onelock("forget", "--json", "key").stdout == '{"key": "key", "forgotten": false}\n'
    onelock("once", "--keep", "100ms", "key", *COUNTED)
    assert runs() == 2
    eventually(lambda: onelock("once", "key", *COUNTED).returncode == 0 and runs() == 3)


def test_output_past_the_limit_is_passed_on_but_not_kept(store):
    big = shell("echo x >> runs; head -c 3000000 /dev/zero")
    assert len(onelock("once", "key", *big).stdout) == 3000000
    duplicate = onelock("once", "key", *big)
    assert (duplicate.returncode, duplicate.stdout, runs()) == (0, "", 1)
    assert "not kept" in duplicate.stderr


def test_a_reader_that_leaves_ends_an_endless_command():
    assert subprocess.check_output(f"{ONELOCK} once key -- yes | head -1", shell=True, timeout=20) == b"y\n"


def test_a_background_child_is_not_waited_for():
    result = onelock("once", "key", *shell("sleep 60 2>&- & echo $! > pid; echo started"))
    assert (result.returncode, result.stdout) == (0, "started\n")
    subprocess.check_call(["kill", str(pid_in("pid"))])


def test_another_fingerprint_is_refused(store):
    assert onelock("once", "--fingerprint", "a", "key", *COUNTED).returncode == 0
    other = onelock("once", "--fingerprint", "b", "key", *COUNTED)
    assert (other.returncode, other.stdout, runs()) == (65, "", 1)
    assert "fingerprint" in other.stderr


@pytest.mark.parametrize("options, expected", [([], 0), (["--at-most-once"], 65)])
def test_a_killed_winner(store, start, options, expected):
    winner = start("once", "--ttl", "2s", *options, "key", *SLEEPER)
    command = pid_in("pid")
    winner.kill()
    assert onelock("once", *options, "key", *COUNTED).returncode == expected
    assert not alive(command)
    assert Path("runs").exists() == (expected == 0)


@pytest.mark.parametrize(
    "arguments, expected",
    [(shell("exit 1"), 0), (shell("kill -9 $$"), 65), (["--max-hold", "50ms", *SLEEPER], 65)],
)
def test_at_most_once_runs_again_after_a_failure_but_not_after_a_death(store, arguments, expected):
    assert onelock("once", "--at-most-once", "key", *arguments).returncode != 0
    assert onelock("once", "--at-most-once", "key", *COUNTED).returncode == expected


def test_a_winner_that_loses_its_lock_is_stopped(store, start):
    winner = start("once", "--ttl", "2s", "key", *SLEEPER)
    pid_in("pid")
    onelock("break", "key")
    assert winner.wait(20) == 76
    assert onelock("once", "key", *COUNTED).stdout == "answer\n"


def test_a_signalled_duplicate_leaves(store, start):
    start("once", "key", *SLEEPER)
    pid_in("pid")
    duplicate = start("once", "key", *COUNTED)
    eventually(lambda: status("key")["waiters"] == 1)
    duplicate.terminate()
    assert duplicate.wait(20) == 143
    assert status("key")["waiters"] == 0


def test_every_runs_on_one_host_of_twenty_even_if_it_fails(store, start):
    line = ["once", "--every", "1h", "key", *shell("echo x >> runs; echo report; exit 3")]
    hosts = [start(*line, stdout=subprocess.PIPE) for _ in range(20)]
    outcomes = sorted((*host.communicate(timeout=60), host.returncode) for host in hosts)
    assert outcomes == [("", "", 0)] * 19 + [("report\n", "", 3)]
    assert (onelock(*line).returncode, runs()) == (0, 1)


def test_expired_results_are_removed_from_the_directory(home):
    def files():
        return [path for path in home.glob("locks/results-*/*/*")]

    for number in range(20):
        onelock("once", "--keep", "1s", f"key:{number}", "--", "true")
    assert files()
    eventually(lambda: onelock("once", "other", "--", "false").returncode == 1 and not files())


def test_a_wait_continues_through_an_outage(redis, start):
    redis.stop()
    assert onelock("once", "-n", "key", *COUNTED).returncode == 69
    assert onelock("once", "--every", "1h", "key", *COUNTED).returncode == 69
    waiter = start("once", "key", *COUNTED)
    assert "unavailable" in waiter.stderr.readline()
    redis.start()
    assert (waiter.wait(20), runs()) == (0, 1)


@pytest.mark.parametrize(
    "options",
    [["--every", "1h", "--keep", "1h"], ["--keep", "0"], ["--fingerprint", "x" * 513], ["second-key"]],
)
def test_bad_options_run_nothing(options):
    assert onelock("once", *options, "key", *COUNTED).returncode == 64
    assert not Path("runs").exists()
