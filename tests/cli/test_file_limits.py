"""file:// under a process's resource limits, and on a damaged or read-only database."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import ONELOCK
from mounts import DENIED, OK, UNAVAILABLE, drain, need, run, try_lock

ONCE = ["once", "k", "--", "head", "-c", "100000", "/dev/zero"]


def skip_under(sanitizers, reason):
    if re.search(sanitizers, subprocess.check_output(["ldd", ONELOCK], text=True)):
        pytest.skip(reason)


def test_the_file_size_limit_is_an_error_and_no_signal():
    skip_under("libtsan", "ThreadSanitizer writes a large file as it starts")

    def assert_refused(limit, *arguments):
        done = run(["prlimit", f"--fsize={limit}"], *arguments)
        assert done.returncode >= 0 and "ulimit -f" in done.stderr, done.stderr

    assert_refused(1000, "run", "k", "--", "true")
    assert try_lock([]).returncode == OK
    assert try_lock(["prlimit", "--fsize=0"]).returncode == OK
    assert_refused(1000, "run", "k" * 400, "--", "true")
    assert_refused(1000, *ONCE)
    assert_refused(1000, "jobs", "add", "t", "lost")
    assert run([], "jobs", "add", "t", "kept").returncode == OK
    assert_refused(50000, "jobs", "add", "t", "x" * 100000)
    assert drain([]) == ["kept"]


@pytest.mark.parametrize("arguments", [["status", "k"], ["forget", "k"], ["jobs", "add", "t"]], ids=" ".join)
def test_a_lack_of_descriptors_is_named(arguments):
    refusals = []
    for limit in range(4, 16):
        done = run(["prlimit", f"--nofile={limit}"], *arguments)
        if "onelock: " in done.stderr and "no result" not in done.stderr:
            refusals.append(done.stderr)
    assert refusals and all("Too many open files" in refusal for refusal in refusals), refusals
    assert done.stderr not in refusals


def test_a_lack_of_address_space_is_named():
    skip_under("lib[at]san", "a sanitizer needs more address space")
    done = try_lock(["prlimit", f"--as={100 << 20}"])
    assert done.returncode > 0 and "ulimit -v" in done.stderr


@pytest.mark.parametrize("offset", [0, 100])
def test_a_damaged_database_is_not_reported_as_an_outage(offset):
    assert run([], "jobs", "add", "t").returncode == OK
    with Path("locks/jobs.sqlite").open("r+b") as database:
        database.seek(offset)
        database.write(b"\xff" * 4096)
    for arguments in (["add", "t"], ["ls"], ["work", "--drain", "t", "--", "true"]):
        done = run([], "jobs", *arguments)
        assert done.returncode not in (OK, UNAVAILABLE) and "restore the file" in done.stderr


def test_a_read_only_database_is_denied():
    assert run([], "jobs", "add", "t").returncode == OK
    database = Path("locks/jobs.sqlite")
    database.chmod(0o400)
    without_root = ["setpriv", "--bounding-set=-dac_override"] if database.stat().st_uid == 0 else []
    need(*without_root, "true")
    assert run(without_root, "jobs", "add", "t").returncode == DENIED
