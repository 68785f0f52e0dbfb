"""acquire, extend and release."""

import json
import signal
import subprocess

import pytest
from harness import ONELOCK, TEST_TIMEOUT, eventually, onelock, status


def acquire(*arguments):
    result = onelock("acquire", *arguments)
    assert result.returncode == 0, result.stderr
    (ticket,) = result.stdout.split()
    return ticket


def test_a_later_process_extends_and_releases(store):
    ticket = acquire("--for", "1m", "--label", "build 7", "deploy", "database")
    assert onelock("acquire", "-n", "--for", "1m", "database").returncode == 75
    assert onelock("run", "-w", "0.1", "deploy", "--", "true").returncode == 75
    assert onelock("extend", "--for", "1h", ticket).returncode == 0
    shown = status("deploy")
    assert (shown["label"], shown["pid"]) == ("build 7", None) and shown["remaining_ms"] > 3_500_000
    assert "a ticket" in onelock("status", "deploy").stdout
    assert onelock("release", ticket).returncode == 0
    assert not status("deploy")["held"] and not status("database")["held"]
    assert onelock("release", ticket).returncode == 76


def test_a_ticket_that_ran_out_does_not_touch_the_next_hold(store):
    old = acquire("--for", "50ms", "deploy")
    new = json.loads(onelock("acquire", "--json", "--for", "1h", "deploy").stdout)
    for result in (onelock("extend", "--for", "1h", old), onelock("release", old)):
        assert result.returncode == 76 and '"deploy"' in result.stderr
    assert status("deploy")["token"] == new["token"]
    assert onelock("release", f" {new['ticket']}\r\n").returncode == 0


def test_a_ticket_on_another_store_says_so(home):
    result = onelock("release", "--store", f"file://{home}/other", acquire("--for", "1h", "deploy"))
    assert result.returncode == 76 and "another URL" in result.stderr
    assert status("deploy")["held"]


def test_a_changed_ticket_is_refused():
    ticket = acquire("--for", "1h", "a", "b")
    changes = [ticket[:-1], ticket[: ticket.rindex("_61_") + 3] + ticket[-9:], ticket.replace("_62_", "_63_")]
    for text, cause in (("", "empty"), ("deploy", "not a ticket"), *((each, "damaged") for each in changes)):
        result = onelock("release", text)
        assert result.returncode == 64 and cause in result.stderr
    assert status("a")["held"] and status("b")["held"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["acquire", "deploy"], "needs --for"),
        (["extend", "ticket"], "needs --for"),
        (["acquire", "--for", "0", "deploy"], "more than 0"),
        (["acquire", "--for", "1h", "--store", "postgres://127.0.0.1:1/db", "deploy"], "method=table"),
        (["acquire", "--for", "1h", "--store", "zookeeper://127.0.0.1:1", "deploy"], "one process running"),
        (["acquire", "--for", "1h", "--store", "memory://", "deploy"], "one process"),
        (["acquire", "--for", "1h", *(f"{number:0500}" for number in range(200))], "fewer or shorter keys"),
    ],
)
def test_a_wrong_call_names_the_cause_and_holds_nothing(arguments, cause):
    result = onelock(*arguments)
    assert (result.returncode, result.stdout) == (64, "") and cause in result.stderr
    assert onelock("ls").stdout == ""


def test_a_ticket_that_cannot_be_printed_is_released():
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [ONELOCK, "acquire", "--for", "1h", "deploy"], stdout=full, timeout=TEST_TIMEOUT
        )
    assert result.returncode == 74 and not status("deploy")["held"]


def test_a_signal_ends_the_wait(start):
    acquire("--for", "1h", "deploy")
    waiter = start("acquire", "--for", "1h", "deploy")
    eventually(lambda: [each["pid"] for each in status("deploy")["waiting"]] == [waiter.pid])
    waiter.send_signal(signal.SIGTERM)
    assert waiter.wait(TEST_TIMEOUT) == 143 and status("deploy")["waiting"] == []


def test_for_is_still_short_for_force():
    assert [onelock(*words).returncode for words in (["ls", "--for"], ["--fo", "break", "key"])] == [0, 0]
