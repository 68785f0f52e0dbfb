"""once --cron, schedule, runs and check, with the real clock."""

import json
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import SLEEPER, eventually, onelock, pid_in, shell, status

# About six months from now, so that no scheduled time comes during a test.
YEARLY = ["--cron", f"0 0 1 {(time.gmtime().tm_mon + 5) % 12 + 1} *"]


def runs(*key):
    return json.loads(onelock("runs", "--json", *key).stdout)


def test_one_host_of_twenty_runs_and_the_others_skip_in_silence(store, start):
    line = ["once", *YEARLY, "-E", "9", "key", *shell("echo report; echo broken >&2; exit 3")]
    hosts = [start(*line, stdout=subprocess.PIPE) for _ in range(20)]
    outcomes = sorted((*host.communicate(timeout=60), host.returncode) for host in hosts)
    assert outcomes == [("", "", 9)] * 19 + [("report\n", "broken\n", 3)]
    assert [(run["exit_status"], run["stderr"]) for run in runs("key")] == [(3, "broken")]
    assert onelock("once", *YEARLY, "key", "--", "false").returncode == 0


def test_a_standby_takes_over_from_a_killed_holder(store, start):
    line = ["once", *YEARLY, "--attempts", "2", "--ttl", "2s", "key"]
    first = start(*line, *SLEEPER)
    pid_in("pid")
    standby = start(*line, *shell("echo $ONELOCK_ATTEMPT"), stdout=subprocess.PIPE)
    eventually(lambda: status("key")["waiters"])
    first.kill()
    assert standby.communicate(timeout=20)[0] == "2\n"
    assert [run["state"] for run in runs("key")] == ["succeeded", "interrupted"]


def test_an_outage_is_waited_out(redis, start):
    redis.stop()
    assert onelock("once", *YEARLY, "-w", "100ms", "key", "--", "true").returncode == 69
    waiter = start("once", *YEARLY, "key", "--", "touch", "ran")
    assert "unavailable" in waiter.stderr.readline()
    redis.start()
    assert waiter.wait(20) == 0 and Path("ran").exists()


@pytest.mark.parametrize("period", [YEARLY, ["--every", "1h"]], ids=["cron", "every"])
def test_a_command_that_cannot_start_uses_no_period(period):
    Path("script").write_text("#!/bin/sh\r\ntrue\r\n")
    Path("script").chmod(0o755)
    Path("plain").touch()
    for command, expected in (("no-such-command", 127), ("./script", 127), ("./plain", 126)):
        assert onelock("once", *period, "key", "--", command).returncode == expected
    assert onelock("once", *period, "key", "--", "echo", "ran").stdout == "ran\n"
    assert onelock("once", *period, "-E", "9", "key", "--", "true").returncode == 9


def test_check_exits_1_until_a_run_has_succeeded():
    check = ["check", "--succeeded-within", "1h", "key"]
    statuses = [onelock(*check).returncode]
    for command in ("false", "true"):
        onelock("once", *YEARLY, "--attempts", "2", "key", "--", command)
        statuses.append(onelock(*check).returncode)
    assert statuses == [1, 1, 0]


def test_the_tables_fit_80_columns_and_show_text_safely():
    onelock("once", *YEARLY, "key", *shell(r"seq 9 >&2; printf '\033[2J%0200d' 0 >&2; exit 4"))
    history, listing = onelock("runs", "key").stdout, onelock("runs").stdout
    assert max(map(len, (history + listing).splitlines())) <= 80
    assert "    8\n    9\n    \\x1b[2J000" in history and "    7\n" not in history
    assert "exit 4" in history and "exit 4" in listing
    assert [(each["key"], each["exit_status"]) for each in runs()] == [("key", 4)]


def test_a_waiting_schedule_ignores_usr1_and_ends_at_term(start):
    scheduler = start("schedule", *YEARLY, "key", "--", "true")
    eventually(runs)
    scheduler.send_signal(signal.SIGUSR1)
    scheduler.terminate()
    assert (scheduler.wait(20), runs("key")) == (143, [])


@pytest.mark.parametrize(
    "words",
    [
        ["once", "--tz", "UTC"],
        ["once", "--attempts", "2"],
        ["once", *YEARLY, "--every", "1h"],
        ["once", *YEARLY, "--tz", "Mars/Olympus"],
        ["once", "--cron", "61 * * * *"],
        ["schedule"],
    ],
)
def test_bad_options_run_nothing(words):
    assert onelock(*words, "key", "--", "touch", "ran").returncode == 64
    assert not Path("ran").exists()
