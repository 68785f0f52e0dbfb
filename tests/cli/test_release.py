"""The last release and this build, side by side on the store that tests/servers/serve.c has started."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, TEST_TIMEOUT, eventually, read_when_written, shell

RELEASE = Path(os.environ["ONELOCK_RELEASE"])
URL = os.environ["SERVED_STORE"]
SCHEME = URL.partition(":")[0]

pytestmark = [
    pytest.mark.skipif(not (RELEASE / ".built").exists(), reason="the release has not been built"),
    pytest.mark.usefixtures("store"),
]
between_processes = pytest.mark.skipif(SCHEME == "memory", reason="a memory store is one process's")
with_jobs = pytest.mark.skipif(SCHEME not in ("file", "mysql", "postgres"), reason="the store has no jobs")

OLD = [str(RELEASE / "bin/onelock")]
NEW = [str(BUILD / "bin/onelock")]
ON_NEW_LIBRARY = ["env", f"LD_LIBRARY_PATH={BUILD / 'lib'}"]
both_ways = pytest.mark.parametrize(("first", "second"), [(OLD, NEW), (NEW, OLD)], ids=["old-new", "new-old"])

# Each of these keys needs special encoding on some store.
KEYS = ["team:42", "a/b {c} 100%", "チーム：42", "\U0001f512", "k" * 512, os.fsdecode(b"\xff\x01")]


def call(version, *arguments):
    return subprocess.run([*version, *arguments], capture_output=True, text=True, timeout=3 * TEST_TIMEOUT)


@pytest.fixture
def hold():
    """Starts a holder, which writes its token to the file `name` and ends when its input is closed."""
    started = []

    def start(version, name, *arguments, verb="run"):
        script = shell(f"echo $ONELOCK_TOKEN > {name}; exec cat")
        started.append(subprocess.Popen([*version, verb, *arguments, *script], stdin=subprocess.PIPE))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def finish(holder):
    holder.stdin.close()
    assert holder.wait(TEST_TIMEOUT) == 0


def features():
    return json.loads(call(NEW, "doctor", "--json").stdout)["features"]


@between_processes
@both_ways
def test_each_excludes_the_other_and_tokens_rise(first, second, hold):
    holder = hold(first, "token", *KEYS)
    token = int(read_when_written("token"))
    assert [call(second, "run", "-n", key, "--", "true").returncode for key in KEYS] == [75] * len(KEYS)
    assert json.loads(call(second, "status", "--json", KEYS[0]).stdout)["held"]
    finish(holder)
    assert int(call(second, "run", "-w", "20", *KEYS, *shell("echo $ONELOCK_TOKEN")).stdout) > token


@between_processes
def test_a_key_is_handed_over_both_ways(hold):
    queues = features()["queues"]
    holder = hold(OLD, "0", "key")
    for turn, version in enumerate((NEW, OLD), 1):
        token = int(read_when_written(str(turn - 1)))
        waiter = hold(version, str(turn), "key")
        if queues:
            eventually(lambda: json.loads(call(NEW, "status", "--json", "key").stdout)["waiters"] == 1)
        assert not Path(str(turn)).exists()
        finish(holder)
        assert int(read_when_written(str(turn))) > token
        holder = waiter
    finish(holder)


@between_processes
@both_ways
def test_shared_holds_and_permits_are_counted_together(first, second, hold):
    if not features()["shares"]:
        pytest.skip("the store has no shared holds")
    holders = [hold(first, "a", "--shared", "doc"), hold(second, "b", "--shared", "doc")]
    holders += [hold(first, "c", "--permits=2", "pool"), hold(second, "d", "--permits=2", "pool")]
    for name in "abcd":
        read_when_written(name)
    assert call(second, "run", "-n", "doc", "--", "true").returncode == 75
    assert call(second, "run", "-n", "--permits=2", "pool", "--", "true").returncode == 75
    for holder in holders:
        finish(holder)


@between_processes
def test_a_ticket_excludes_the_release(hold):
    if not features()["tickets"]:
        pytest.skip("the store has no tickets")
    ticket = call(NEW, "acquire", "--for=1h", *KEYS).stdout.strip()
    assert call(OLD, "run", "-n", "other" * 100, "--", "true").returncode == 0
    assert [call(OLD, "run", "-n", key, "--", "true").returncode for key in KEYS] == [75] * len(KEYS)
    waiters = {version[0]: hold(version, "token", KEYS[0]) for version in (OLD, NEW)}

    def shown(version):
        return json.loads(call(version, "status", "--json", KEYS[0]).stdout)

    eventually(lambda: shown(OLD)["waiters"] == 2)
    eventually(lambda: waiters[NEW[0]].pid in [each["pid"] for each in shown(NEW)["waiting"]])
    assert not Path("token").exists()
    assert call(NEW, "release", ticket).returncode == 0
    for waiter in waiters.values():
        waiter.stdin.close()
    assert [waiter.wait(TEST_TIMEOUT) for waiter in waiters.values()] == [0, 0]


@with_jobs
def test_a_job_with_a_key_can_join_the_releases_table():
    assert call(OLD, "jobs", "add", "mail", "old").returncode == 0
    assert call(NEW, "jobs", "add", "mail", "--key=k", "new").returncode == 0
    assert json.loads(call(OLD, "jobs", "ls", "--json").stdout)[0]["due"] == 2
    assert call(NEW, "jobs", "work", "--drain", "--workers=1", "mail", "--", "cat").stdout == "oldnew"


@between_processes
@both_ways
def test_results_and_schedules_open(first, second):
    for key in KEYS:
        assert call(first, "once", "--fingerprint=A", key, "--", "echo", "first").stdout == "first\n"
        assert call(second, "once", "--fingerprint=A", key, "--", "echo", "second").stdout == "first\n"
    assert call(second, "once", "--fingerprint=B", KEYS[0], "--", "true").returncode == 65
    assert call(second, "forget", KEYS[0]).returncode == 0
    assert call(first, "once", KEYS[0], "--", "echo", "again").stdout == "again\n"

    assert call(first, "once", "--every=1h", "hourly", "--", "echo", "ran").stdout == "ran\n"
    skipped = call(second, "once", "--every=1h", "hourly", "--", "echo", "ran")
    assert (skipped.returncode, skipped.stdout) == (0, "")

    call(first, "once", "--at-most-once", "risky", *shell("kill -9 $$"))
    assert call(second, "once", "risky", "--", "true").returncode == 65


@with_jobs
@both_ways
def test_jobs_open(first, second):
    for arguments in (["low"], ["--priority=5", "--unique=u", "high"], ["--delay=1h", "later"]):
        assert call(first, "jobs", "add", "mail", *arguments).returncode == 0
    call(second, "jobs", "add", "mail", "--unique=u", "duplicate")
    assert call(second, "jobs", "work", "--drain", "--workers=1", "mail", "--", "cat").stdout == "highlow"
    (counts,) = json.loads(call(first, "jobs", "ls", "--json").stdout)
    assert (counts["done"], counts["delayed"], counts["due"]) == (2, 1, 0)


def test_the_old_command_runs_on_the_new_library():
    assert str(BUILD / "lib/libonelock.so") in call(ON_NEW_LIBRARY, "ldd", *OLD).stdout
    assert json.loads(call(ON_NEW_LIBRARY + OLD, "doctor", "--json").stdout)["works"]
    assert call(ON_NEW_LIBRARY + OLD, "once", "key", "--", "echo", "ran").stdout == "ran\n"


def old_example(name):
    done = call(ON_NEW_LIBRARY, RELEASE / "bin" / name)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["first_lock", pytest.param("register_account", marks=between_processes)])
def test_an_old_program_runs_on_the_new_library(name):
    old_example(name)


@with_jobs
def test_an_old_dispatcher_runs_on_the_new_library():
    old_example("dispatcher")
