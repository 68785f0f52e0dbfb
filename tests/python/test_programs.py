"""Whole programs: the interpreter's exit, and the command that runs workers."""

import contextlib
import signal
import subprocess
import sys
from pathlib import Path

import onelock
import pytest
from harness import TEST_TIMEOUT
from harness import onelock as command
from support import python, running


def test_it_can_be_imported_while_the_interpreter_exits(store):
    script = """import atexit
@atexit.register
def last():
    import onelock
    print(onelock.open().once('k')(lambda: 'done')())"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True, timeout=TEST_TIMEOUT) == "done\n"
    )


def test_it_works_while_the_interpreter_exits(store):
    script = """import atexit
@store.once('k:{n}')
async def double(n) -> int: return 2 * n
@store.locked('k')
def last(name): os.write(1, name)
class Late:
    def __del__(self, last=last): last(b'del')
late = Late()
atexit.register(lambda: last(b'%d ' % asyncio.run(double(2))))"""
    done = subprocess.run(python(script), capture_output=True, text=True, timeout=TEST_TIMEOUT)
    assert (done.stdout, done.stderr, done.returncode) == ("4 del", "", 0)


TASKS = """
import onelock, sys
store = onelock.open()

@store.job("slow")
def slow(payload):
    print("started", flush=True)
    sys.stdin.readline()
"""


def test_the_command_runs_a_modules_workers_and_finishes_its_job_after_sigterm():
    Path("tasks.py").write_text(TASKS)
    command("jobs", "add", "slow", "1")
    with running(sys.executable, "-m", "onelock", "work", "tasks") as worker:
        assert worker.stdout.readline() == "started\n"
        worker.send_signal(signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            pytest.fail(f"it left its job, with status {worker.wait(0.2)}")
        print(file=worker.stdin, flush=True)
        assert worker.wait(TEST_TIMEOUT) == 0
    with onelock.open() as store:
        assert store.job_counts()[0].done == 1
    for target, cause in {"taks": "no module 'taks'", "tasks.py:stor": "stores are: store"}.items():
        refused = subprocess.run(
            [sys.executable, "-m", "onelock", "work", target], capture_output=True, text=True
        )
        assert refused.returncode == 64 and cause in refused.stderr
