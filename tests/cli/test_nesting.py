"""A command that runs onelock itself, or leaves a process behind."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import ONELOCK, alive, eventually, onelock, pid_in, read_when_written, shell, status

INNER = ["--", ONELOCK, "run", "-n", "--reentrant"]


def test_reentrant_enters_a_parents_hold_with_its_token(store):
    script = (
        'echo $ONELOCK_TOKEN; onelock run --reentrant a c -- sh -c "echo \\$ONELOCK_TOKEN; onelock status c"'
    )
    outer, inner, free, *_ = onelock("run", "a", "b", *shell(script)).stdout.splitlines()
    assert (inner, free) == (outer, "c: held")
    assert onelock("run", "a", "b", *INNER, "b", *INNER, "a", "b", *shell("exit 7")).returncode == 7


def test_reentrant_enters_no_other_lock(home, start):
    other = f"file://{home}/locks?prefix=other:"
    start("run", "--store", other, "key", *shell("echo $$ > pid; exec sleep 60"))
    pid_in("pid")
    assert onelock("run", "key", *INNER, "--store", other, "key", "--", "true").returncode == 75
    assert onelock("run", "-s", "key", *INNER, "key", "--", "true").returncode == 75


def test_reentrant_enters_no_hold_that_has_ended(start):
    variables = onelock("run", "key", "--", "env").stdout.splitlines()
    start("run", "key", *shell("echo $$ > pid; exec sleep 60"))
    pid_in("pid")
    stale = dict(line.split("=", 1) for line in variables if line.startswith("ONELOCK_"))
    assert onelock(*INNER[2:], "key", "--", "true", env={**os.environ, **stale}).returncode == 75


@pytest.mark.parametrize("inner", ["run", "once"])
def test_waiting_for_a_parent_is_not_silent(inner):
    waited = onelock("run", "key", "--", ONELOCK, inner, "-w", "100ms", "key", "--", "true")
    assert waited.returncode == 75 and "parent" in waited.stderr


def test_an_inner_call_on_another_store_warns_unless_the_store_is_passed(home):
    elsewhere = ["--store", f"file://{home}/elsewhere"]
    for outer in (["run", *elsewhere, "key"], ["jobs", "work", "-q", "--drain", *elsewhere, "mail"]):
        for option, warns in (([], True), (["--pass-store"], False)):
            onelock("jobs", "add", *elsewhere, "mail")
            inner = onelock(*outer, *option, "--", ONELOCK, "ls", "-v").stderr
            assert ("--pass-store" in inner, "/elsewhere (from $ONELOCK_STORE)" in inner) == (
                warns,
                not warns,
            )


@pytest.mark.parametrize(
    "words", [["once", "key"], ["once", "--cron", "@yearly", "key"], ["jobs", "work", "--drain", "t"]]
)
def test_a_background_child_can_still_print(words):
    onelock("jobs", "add", "t")
    script = "(until [ -e go ]; do sleep 0.01; done; echo out; echo err >&2) &"
    with Path("output").open("a") as output:
        subprocess.run(
            [ONELOCK, *words, *shell(script)], stdout=output, stderr=output, check=True, timeout=20
        )
    Path("go").touch()
    eventually(lambda: {"out", "err"} <= set(Path("output").read_text().splitlines()))


def test_reload_passes_hup_to_the_command_alone_and_a_standby_ignores_it(start):
    script = "trap 'echo yes > reloaded' HUP; sleep 60 & echo $! > pid; wait; wait"
    holder = start("run", "--reload", "key", *shell(script))
    worker = pid_in("pid")
    standby = start("run", "--reload", "key", "--", "true")
    eventually(lambda: status("key")["waiters"])
    for number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP):
        standby.send_signal(number)
    holder.send_signal(signal.SIGHUP)
    assert read_when_written("reloaded") and alive(worker)
    holder.terminate()
    assert standby.wait(20) == 0


def test_a_command_ends_with_the_parent_whose_key_it_entered():
    inner = [*INNER, "a", "b", *shell("trap '' TERM; echo $$ > pid; exec sleep 60")]
    assert onelock("run", "--max-hold", "2s", "--grace", "100ms", "a", *inner).returncode == 76
    eventually(lambda: not alive(pid_in("pid")))
