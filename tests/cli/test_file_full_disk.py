"""file:// on a disk that fills up."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import ONELOCK, TEST_TIMEOUT, eventually
from mounts import BUSY, LOST, OK, Mount, container, drain, holder, need, run, tmpfs, try_lock

FORMATS = {
    "ext3": ("16M", "mkfs.ext3", "-q", "-m0", "-b1024"),
    "ext4": ("16M", "mkfs.ext4", "-q", "-m0", "-b4096"),
    "xfs": ("300M", "mkfs.xfs", "-q"),
    "btrfs": ("120M", "mkfs.btrfs", "-q"),
    "btrfs-mixed": ("32M", "mkfs.btrfs", "-q", "--mixed"),
}
LONG_KEY = "k" * 500  # needs three rows of the table


def disk_of(kind):
    if kind == "tmpfs":
        return tmpfs()
    size, *mkfs = FORMATS[kind]
    need("truncate", "-s", size, "image")
    need(*mkfs, "image")
    return Mount("disk", "mount -o loop image disk && exec sleep 600")


def sync(disk):
    """Afterwards the next write to each mapped page is a page fault, which may need disk space."""
    subprocess.run(["sync", "-f", disk.path], check=False)


def fill(disk):
    for _ in range(3):
        sync(disk)
        with contextlib.suppress(OSError), (disk.path / "filler").open("ab", buffering=0) as filler:
            for size in (1 << 22, 1 << 16, 1024):
                with contextlib.suppress(OSError):
                    for _ in range(5000):
                        filler.write(bytes(size))
    sync(disk)


def empty(disk):
    (disk.path / "filler").unlink()
    sync(disk)
    eventually(lambda: os.statvfs(disk.path).f_bavail * os.statvfs(disk.path).f_bsize > 5 << 20)


def assert_names_full_disk(done):
    assert done.returncode >= 0 and "the disk is full" in done.stderr, done


@pytest.mark.parametrize("kind", ["tmpfs", "ext3", "ext4", "xfs", "btrfs"])
def test_locks_keep_working_and_errors_name_the_full_disk(kind):
    with disk_of(kind) as disk:
        prefix = disk.prefix
        assert run(prefix, "jobs", "add", "t", "before").returncode == OK
        with holder(prefix, "k", "--ttl", "1s"):
            fill(disk)
            # For longer than the lease.
            for _ in range(3):
                time.sleep(0.4)
                sync(disk)
            for index in range(8):
                assert try_lock(prefix, f"key:{index}").returncode == OK
            assert try_lock(prefix).returncode == BUSY
            assert_names_full_disk(try_lock(prefix, LONG_KEY))
            assert_names_full_disk(run(prefix, "once", "result", "--", "seq", "20000"))
            assert_names_full_disk(run(prefix, "jobs", "add", "t", "x" * 100000))
            sync(disk)
        assert try_lock(prefix).returncode == OK
        assert try_lock(prefix + container()).returncode == OK
        empty(disk)
        assert try_lock(prefix, LONG_KEY).returncode == OK
        assert drain(prefix) == ["before"]


@pytest.mark.parametrize("kind", ["ext3", "xfs", "btrfs"])
def test_a_worker_outlasts_a_full_disk(kind):
    with disk_of(kind) as disk, Path("log").open("w") as log:
        assert run(disk.prefix, "jobs", "add", "t", "first").returncode == OK
        work = [
            "jobs",
            "work",
            "t",
            "--",
            "sh",
            "-c",
            "cat >> worked; test -e go || { touch waits; cat gate; }",
        ]
        os.mkfifo("gate")
        with subprocess.Popen([*disk.prefix, ONELOCK, *work], stderr=log) as worker:
            try:
                eventually(Path("waits").exists)
                fill(disk)
                Path("go").touch()
                Path("gate").write_text("")
                eventually(lambda: "the disk is full" in Path("log").read_text())
                empty(disk)
                assert run(disk.prefix, "jobs", "add", "t", "second").returncode == OK
                eventually(lambda: Path("worked").read_text() == "firstsecond")
                worker.terminate()
                assert worker.wait(TEST_TIMEOUT) == OK
            finally:
                worker.kill()


@pytest.mark.parametrize("kind", ["btrfs", "btrfs-mixed"])
def test_a_table_that_cannot_be_written_is_an_error_and_no_signal(kind):
    with disk_of(kind) as disk, holder(disk.prefix, "k", "--ttl", "1s") as held:
        # After a snapshot, even a file without copy-on-write needs new blocks once.
        held.send_signal(signal.SIGSTOP)
        need("btrfs", "subvolume", "snapshot", disk.path, disk.path / "snapshot")
        fill(disk)
        held.send_signal(signal.SIGCONT)
        assert held.wait(TEST_TIMEOUT) == LOST
        for arguments in (["run", "-n", "other", "--", "true"], ["ls"], ["break", "k"]):
            assert_names_full_disk(run(disk.prefix, *arguments))


def test_a_sparse_table_is_an_error_and_no_signal():
    """Version 0.1.0 made such tables on ext3."""
    with disk_of("ext3") as disk:
        assert try_lock(disk.prefix).returncode == OK
        (table,) = (disk.path / "locks").glob("table-*")
        os.truncate(table, 1 << 28)
        fill(disk)
        assert_names_full_disk(try_lock(disk.prefix, LONG_KEY))
        assert try_lock(disk.prefix).returncode == OK
