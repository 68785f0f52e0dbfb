"""Schedules as days pass. libfaketime sets the clock, which on file:// is the store's."""

import json
import os
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest
from harness import ONELOCK, TEST_TIMEOUT, eventually, onelock, shell

(FAKETIME,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
LOGGED = shell('date -u -d "@$ONELOCK_SCHEDULED_TIME" +%FT%R >> times')


def clock_at(moment):
    """Only the date changes: leases keep the real clock."""
    offset = round(datetime.fromisoformat(f"{moment}Z").timestamp() - time.time())
    changed = {"FAKETIME": f"{offset:+d}", "FAKETIME_DONT_FAKE_MONOTONIC": "1", "TZ": "UTC"}
    return {**os.environ, "LD_PRELOAD": str(FAKETIME), **changed}


def fire(moment, *options, command=LOGGED):
    return onelock("once", *options, "key", *command, env=clock_at(moment))


def times():
    return Path("times").read_text().split() if Path("times").exists() else []


def test_a_late_run_does_not_cancel_the_next():
    for moment in ("12:07:00", "12:59:00", "12:59:55", "13:00:01", "13:00:40", "14:00:00"):
        assert fire(f"2031-05-05T{moment}", "--cron", "0 * * * *").returncode == 0
    assert times() == ["2031-05-05T12:00", "2031-05-05T13:00", "2031-05-05T14:00"]


def test_every_warns_of_a_period_that_it_skips():
    fire("2031-05-05T12:07:00", "--every", "1h", command=["--", "true"])
    assert fire("2031-05-05T12:07:30", "--every", "1h").stderr == ""
    assert "--cron" in fire("2031-05-05T13:00:00", "--every", "1h").stderr
    fire("2031-05-05T13:00:00", "--cron", "@hourly")
    assert times() == ["2031-05-05T13:00"]


def test_daylight_saving_neither_skips_nor_repeats_a_night():
    for moment in ("03-29T01:30", "03-30T01:00", "03-31T00:30", "10-26T00:30", "10-26T01:30"):
        fire(f"2031-{moment}:01", "--cron", "30 2 * * *", "--tz", "Europe/Berlin")
    assert times() == ["2031-03-29T01:30", "2031-03-30T01:00", "2031-03-31T00:30", "2031-10-26T00:30"]


def test_missed_times_are_shown_and_an_unused_history_expires():
    fire("2031-05-01T03:00:00", "--cron", "0 3 * * *")
    fire("2031-05-04T03:00:00", "--cron", "0 3 * * *")
    later = clock_at("2031-05-05T09:00:00")
    newest, _ = json.loads(onelock("runs", "--json", "key", env=later).stdout)
    assert (newest["missed_before"]["count"], newest["missed_after"]["count"]) == (2, 1)
    lines = onelock("runs", "key", env=later).stdout.splitlines()
    assert lines[2].split() == ["2031-05-05", "03:00", "UTC", "missed"]
    assert "missed 2 times, from 2031-05-02 03:00" in lines[4]
    checks = [onelock("check", "--succeeded-within", age, "key", env=later) for age in ("25h", "31h")]
    assert [check.returncode for check in checks] == [1, 0]
    assert onelock("runs", "--json", env=clock_at("2031-06-06T00:00:00")).stdout == "[]\n"


def test_a_run_from_a_wrong_clock_does_not_stop_the_schedule():
    for moment in ("2031-05-20T03:00:00", "2031-05-02T03:00:00", "2031-05-02T03:00:30"):
        fire(moment, "--cron", "0 3 * * *")
    assert times() == ["2031-05-20T03:00", "2031-05-02T03:00"]


def test_a_time_waits_for_the_run_before_it(start):
    line = ["once", "--cron", "@hourly", "key"]
    waits = shell("echo first >> times; until [ -e go ]; do sleep 0.01; done")
    start(*line, *waits, env=clock_at("2031-05-05T12:59:00"))
    eventually(times)
    second = start(*line, *LOGGED, env=clock_at("2031-05-05T13:00:00"))
    assert fire("2031-05-05T13:00:00", "--cron", "@hourly", "-n").returncode == 75
    Path("go").touch()
    assert (second.wait(TEST_TIMEOUT), times()) == (0, ["first", "2031-05-05T13:00"])


def test_schedule_waits_for_its_time_and_catches_up_once(start):
    def stay_up(moment, until):
        hosts = [
            start("schedule", "--cron", "@hourly", "key", *LOGGED, env=clock_at(moment)) for _ in range(3)
        ]
        eventually(until)
        for host in hosts:
            host.terminate()
            host.wait(TEST_TIMEOUT)

    def is_listed():
        return onelock("runs", env=clock_at("2031-05-05T11:30:00")).stdout

    stay_up("2031-05-05T11:30:00", is_listed)
    assert times() == []
    stay_up("2031-05-05T15:59:56", lambda: "2031-05-05T16:00" in times())
    assert times() == ["2031-05-05T15:00", "2031-05-05T16:00"]


def test_schedule_retries_its_own_failure_and_leaks_no_descriptor(start):
    counts = shell("ls /proc/$PPID/fd | wc -l >> times; exit 1")
    fire("2031-05-05T11:00:00", "--cron", "@hourly", command=["--", "true"])
    start(
        "schedule",
        "--cron",
        "@hourly",
        "--attempts",
        "4",
        "key",
        *counts,
        env=clock_at("2031-05-05T12:30:00"),
    )
    eventually(lambda: len(times()) == 4)
    assert int(times()[3]) < int(times()[1]) + 4


def test_hosts_with_wrong_clocks_follow_the_stores(store):
    if store == "file" or os.environ["ONELOCK_STORE"].startswith("etcd"):
        pytest.skip("this store has no clock of its own")
    for moment in ("2020-01-01T00:00:00", "2040-01-01T00:00:00"):
        assert fire(moment, "--cron", f"0 0 1 {(time.gmtime().tm_mon + 5) % 12 + 1} *").returncode == 0
    (only,) = times()
    assert abs(int(only[:4]) - time.gmtime().tm_year) <= 1


@pytest.mark.parametrize("moment", ["2020-01-01 00:00:00", "2040-01-01 00:00:00"])
def test_it_exits_when_every_clock_is_faked(moment):
    line = ["faketime", moment, ONELOCK, "once", "--cron", "@daily", "key", *LOGGED]
    subprocess.run(line, check=True, timeout=TEST_TIMEOUT, start_new_session=True)
    assert len(times()) == 1
