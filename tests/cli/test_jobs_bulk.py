"""Many jobs at once, and the options of jobs work."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from harness import ONELOCK, eventually, onelock, shell
from test_jobs import add, counts, jobs, pipe_in, show


def test_retry_cancel_and_purge_by_type_and_state():
    pipe_in(b"a\nb\nc\n", "mail", "--lines")
    add("other")
    jobs("work", "--drain", "mail", *shell("exit 65"))
    assert jobs("retry", "--type", "mail").stdout == "3 jobs retried\n"
    assert json.loads(jobs("cancel", "--json", "--state", "waiting").stdout) == {"cancelled": 4}
    assert jobs("purge", "--type", "other").stdout == "1 job purged\n"
    assert {name: row["cancelled"] for name, row in counts().items()} == {"mail": 3}
    for words in (["purge"], ["retry", "1", "--type", "mail"], ["purge", "--state", "running"]):
        jobs(*words, status=64)


def test_a_failed_job_keeps_the_end_of_its_errors():
    job = add("mail")
    done = jobs("work", "--drain", "mail", *shell("seq 1000 >&2; echo 'no such user' >&2; exit 65"))
    error = show(job)["error"]
    assert error.startswith("exit status 65: ") and error.endswith("1000\nno such user")
    assert "\n1\n2\n" in done.stderr


def test_a_payload_as_an_argument_stays_text():
    add("mail", "a b; $HOME")
    binary = pipe_in(b"a\0b", "mail", "--stdin").stdout.decode().strip()
    assert jobs("work", "--drain", "--argument", "mail", "--", "printf", "[%s]").stdout == "[a b; $HOME]"
    assert "NUL" in show(binary)["error"]


def test_a_read_loop_needs_a_newline_and_is_told():
    loop = shell('while read line; do echo "got $line"; done')
    assert "--newline" in jobs("work", "--drain", "mail", *loop).stderr
    add("mail", "a")
    done = jobs("work", "--drain", "--newline", "--quiet", "mail", *loop)
    assert (done.stdout, done.stderr) == ("got a\n", "")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["ab\r\nü\r\n", "日本語\n", "abc"])
def test_utf16_with_no_mark(encoding, text):
    added = pipe_in(text.encode(encoding), "mail", "--lines").stdout.decode().split()
    assert [show(job)["payload"] for job in added] == text.split()


@pytest.mark.parametrize(("script", "status"), [("true", 0), ("exit 65", 1), ("false", 1)])
def test_strict_fails_if_a_job_did(script, status):
    add("mail")
    jobs("work", "--drain", "--strict", "--retry-delay", "1h", "mail", *shell(script), status=status)


def test_a_drain_on_a_terminal_shows_its_progress():
    pipe_in(b"0\n0\n65\n", "mail", "--lines")
    ours, theirs = pty.openpty()
    line = [ONELOCK, "jobs", "work", "--drain", "mail", *shell('exit "$(cat)"')]
    subprocess.run(line, stderr=theirs, check=True, timeout=20, start_new_session=True)
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert shown.endswith("2 of 3 jobs done, 1 failed, 0 to retry\r\n") and "done in" not in shown


def test_a_busy_worker_keeps_no_job_from_an_idle_one(start):
    pipe_in(b"a\nb\n", "long", "--lines")
    for name in ("first", "second"):
        start("jobs", "work", "--workers", "1", "long", *shell(f"touch {name}; exec sleep 60"))
        eventually(Path(name).exists)
    assert (
        len(json.loads(onelock("jobs", "ls", "--json", "--type", "long", "--state", "running").stdout)) == 2
    )
