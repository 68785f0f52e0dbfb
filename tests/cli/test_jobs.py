"""onelock jobs, on the default store. The library's suite covers the other databases."""

import json
import os
import re
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from harness import (
    IGNORES_TERM,
    ONELOCK,
    SLEEPER,
    TEST_TIMEOUT,
    alive,
    children_of,
    eventually,
    onelock,
    pid_in,
    shell,
)


def jobs(*arguments, status=0, **options):
    done = onelock("jobs", *arguments, **options)
    assert done.returncode == status, done.stderr
    return done


def add(*arguments):
    return jobs("add", *arguments).stdout.strip()


def pipe_in(data, *arguments):
    return subprocess.run(
        [ONELOCK, "jobs", "add", *arguments], input=data, capture_output=True, timeout=TEST_TIMEOUT
    )


def show(job):
    return json.loads(jobs("show", "--json", job).stdout)


def counts():
    return {row["type"]: row for row in json.loads(jobs("ls", "--json").stdout)}


def test_a_command_gets_the_payload_and_the_jobs_variables():
    job = add("mail", "it's $HOME")
    script = 'cat; echo " $ONELOCK_JOB_ID $ONELOCK_JOB_TYPE $ONELOCK_JOB_ATTEMPT"'
    done = jobs("work", "--drain", "--name", "clerk", "mail", "other", *shell(script))
    assert done.stdout == f"it's $HOME {job} mail 1\n"
    for words in ("clerk started", f"job {job} (mail) done", "clerk stopped"):
        assert words in done.stderr
    assert (show(job)["state"], show(job)["worker"]) == ("done", "clerk")


def test_the_largest_payload_passes_whole_and_a_larger_one_is_refused():
    payload = bytes(range(256)) * 4096
    refused = pipe_in(payload + b"x", "blob", "--stdin")
    assert refused.returncode == 64 and b"1048576" in refused.stderr
    job = pipe_in(payload, "blob", "--stdin").stdout.decode().strip()
    assert bytes.fromhex(show(job)["payload_hex"]) == payload
    jobs("work", "--drain", "blob", *shell("cat >> out"))
    assert Path("out").read_bytes() == payload


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_are_read_however_they_were_saved(encoding, end):
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    added = pipe_in((mark + end.join(["café", "", " \t", " two ", "last"])).encode(encoding), "t", "--lines")
    assert [show(job)["payload"] for job in added.stdout.decode().split()] == ["café", " two ", "last"]


def test_a_line_that_is_too_long_is_named_and_adds_nothing():
    refused = pipe_in(b"short\r\n" + b"x" * (2**20 + 1), "t", "--lines")
    assert refused.returncode == 64 and b"line 2" in refused.stderr
    assert pipe_in(b"", "t", "--lines", "--json").stdout == b"[]\n"
    assert counts() == {}


def test_unread_input_gets_a_warning():
    assert b"--stdin" in pipe_in(b"payload", "t").stderr
    assert pipe_in(b"a loop's input", "t", "payload").stderr == b""


def test_a_unique_key_gives_the_job_that_is_there():
    first = json.loads(add("t", "--unique", "u", "--json"))
    assert json.loads(add("t", "--unique", "u", "--json")) == {"id": first["id"], "added": False}


def test_priority_delay_and_pause_decide_what_runs():
    add("t", "low", "--priority", "-1")
    add("t", "high", "--priority", "1")
    add("t", "later", "--delay", "1h")
    jobs("pause", "t")
    assert "(paused)" in jobs("ls").stdout
    assert jobs("work", "--drain", "t", "--", "cat").stdout == ""
    jobs("resume", "t")
    assert jobs("work", "--drain", "--workers", "1", "t", "--", "cat").stdout == "highlow"
    assert (counts()["t"]["done"], counts()["t"]["delayed"]) == (2, 1)


def test_failures_are_retried_listed_and_restarted(start):
    flaky, permanent = add("t", "3"), add("t", "65")
    worker = start("jobs", "work", "--attempts", "2", "--retry-delay", "10ms", "t", *shell('exit "$(cat)"'))
    eventually(lambda: counts()["t"]["failed"] == 2)
    worker.terminate()
    assert worker.wait(TEST_TIMEOUT) == 0
    printed = worker.stderr.read()
    assert re.search(r"attempt 1 failed, retrying in \d+ms: exit status 3", printed)
    assert re.search(r"stopping: .* stopped\n$", printed, re.DOTALL)
    assert [(show(job)["attempts"], show(job)["error"]) for job in (flaky, permanent)] == [
        (2, "exit status 3"),
        (1, "exit status 65"),
    ]
    assert "exit status 3" in jobs("ls", "--state", "failed").stdout
    jobs("retry", flaky)
    jobs("work", "--drain", "t", "--", "true")
    assert [job["id"] for job in json.loads(jobs("ls", "t", "--state", "done", "--json").stdout)] == [
        int(flaky)
    ]


def test_a_command_that_cannot_run_costs_no_attempt():
    job = add("t")
    assert "no-such-program" in jobs("work", "t", "--", "no-such-program", status=127).stderr
    assert (show(job)["state"], show(job)["attempts"]) == ("waiting", 0)


def test_a_stop_lets_the_running_job_finish_and_starts_no_other(start):
    first, second = add("t"), add("t")
    worker = start(
        "jobs", "work", "--workers", "1", "t", *shell("echo $$ > pid; until [ -e go ]; do sleep .01; done")
    )
    pid_in("pid")
    worker.send_signal(signal.SIGINT)
    assert any("stopping" in line for line in worker.stderr)
    Path("go").touch()
    assert worker.wait(TEST_TIMEOUT) == 0
    assert (show(first)["state"], show(second)["state"]) == ("done", "waiting")


def test_a_job_that_outlasts_the_grace_is_stopped_and_handed_back(start):
    job = add("t")
    worker = start(
        "jobs", "work", "--grace", "50ms", "t", *shell('trap "exit 0" TERM; echo $$ > pid; sleep 60 & wait')
    )
    pid_in("pid")
    worker.terminate()
    assert worker.wait(TEST_TIMEOUT) == 0
    assert (show(job)["state"], show(job)["attempts"]) == ("waiting", 0)


def test_the_time_limit_stops_the_whole_group():
    job = add("t", "--time-limit", "1s", "--attempts", "1")
    jobs("work", "--drain", "--ttl", "3s", "t", *IGNORES_TERM)
    assert not alive(pid_in("pid"))
    assert "time limit" in show(job)["error"]


def test_a_cancelled_jobs_command_is_stopped(start):
    job = add("t")
    start("jobs", "work", "--ttl", "1500ms", "t", *SLEEPER)
    pid = pid_in("pid")
    jobs("cancel", job)
    eventually(lambda: not alive(pid))
    assert show(job)["state"] == "cancelled"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_frozen_workers_command_is_gone_before_the_job_runs_again(start, home, number):
    add("t")
    worker = start("jobs", "work", "--ttl", "1500ms", "t", *IGNORES_TERM)
    pid = pid_in("pid")
    # A worker that froze in the middle of a write would block everyone.
    (database,) = (home / "locks").glob("jobs*.sqlite")
    with closing(sqlite3.connect(database, timeout=TEST_TIMEOUT)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        worker.send_signal(number)
        os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
    script = f"echo $ONELOCK_JOB_ATTEMPT; ! grep -s '^State:.[^ZX]' /proc/{pid}/status"
    assert jobs("work", "--drain", "t", *shell(script)).stdout == "2\n"


def test_a_worker_replaces_its_watchdog(start):
    worker = start("jobs", "work", "t", "--", "true")
    (watchdog,) = eventually(lambda: children_of(worker.pid))
    os.kill(watchdog, signal.SIGKILL)
    eventually(lambda: set(children_of(worker.pid)) - {watchdog})


def test_untrusted_text_is_escaped():
    job = add("t\x1b[2J", "p\x1b[2J")
    for arguments in (["ls"], ["ls", "--state", "any"], ["show", job]):
        assert "\\x1b[2J" in (out := jobs(*arguments).stdout) and "\x1b" not in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "jobs needs add, work"),
        (["list"], 'not "list"'),
        (["add"], "needs a type"),
        (["add", ""], "1 to 128 bytes"),
        (["add", "t", "two", "words"], "quote a payload"),
        (["add", "t", "p", "--lines"], "one payload"),
        (["add", "t", "--lines", "--unique", "u"], "cannot be used with --lines"),
        (["add", "t", "--priority", "high"], "--priority takes a number"),
        (["add", "t", "--store", "memory://"], "has no jobs"),
        (["work", "t"], "TYPE -- COMMAND"),
        (["work", "--workers", "0", "t", "--", "true"], "1 to 1024"),
        (["work", "--store", "memory://", "t", "--", "true"], "has no jobs"),
        (["ls", "--state", "stuck"], "--state takes waiting"),
        (["show", "1x"], "a number above 0"),
        (["cancel", "99"], "99"),
    ],
)
def test_a_mistake_is_named(arguments, cause):
    assert cause in jobs(*arguments, status=64, stdin=subprocess.DEVNULL).stderr
