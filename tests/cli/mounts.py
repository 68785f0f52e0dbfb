"""Containers and file systems of their own, for the tests of file://. They need root."""

import contextlib
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest
from harness import BUILD, ONELOCK, TEST_TIMEOUT, eventually

ON_NFS = ["env", f"LD_PRELOAD={BUILD}/tests/libfake_nfs.so", "ASAN_OPTIONS=verify_asan_link_order=0"]
DIES_WITH_TEST = ["setpriv", "--pdeathsig", "KILL"]
OK, UNAVAILABLE, BUSY, LOST, DENIED = 0, 69, 75, 76, 77


def need(*command):
    """Skips the test unless the command works."""
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        pytest.skip(f"cannot run {command[0]}: {done.stderr}")


def container(host_name=None, *options):
    """A prefix for a command, which gives it another boot id, machine id and host name, as a reboot could."""
    need("unshare", "-mu", *options, "true")
    name = uuid.uuid4()
    Path(f"{name}.boot").write_text(f"{name}\n")
    Path(f"{name}.machine").write_text(f"{uuid.uuid5(uuid.NAMESPACE_DNS, host_name or str(name)).hex}\n")
    setup = f"""mount --bind {name}.boot /proc/sys/kernel/random/boot_id &&
        {{ ! test -e /etc/machine-id || mount --bind {name}.machine /etc/machine-id; }} &&
        hostname {host_name or name} && exec "$@" """
    return ["unshare", "-mu", *options, "sh", "-c", setup, "-"]


def run(prefix, *arguments, program=ONELOCK):
    command = [*prefix, program, *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=TEST_TIMEOUT, start_new_session=True
    )


def try_lock(prefix, key="k", program=ONELOCK):
    return run(prefix, "run", "-n", key, "--", "true", program=program)


def once(prefix, key, text, program=ONELOCK):
    return run(prefix, "once", "--keep", "1h", key, "--", "echo", text, program=program).stdout.strip()


def drain(prefix, kind="t"):
    """The payloads of the jobs, sorted."""
    done = run(prefix, "jobs", "work", "--drain", kind, "--", "sh", "-c", 'echo "$(cat)" >> worked')
    assert done.returncode == 0, done.stderr
    worked = Path("worked")
    payloads = sorted(worked.read_text().split()) if worked.exists() else []
    worked.unlink(missing_ok=True)
    return payloads


@contextlib.contextmanager
def holder(prefix, key="k", *options, program=ONELOCK):
    """Holds the key until the block ends or its standard input is closed, and must keep it until then."""
    marker = Path(f"{uuid.uuid4()}.held")
    command = [*prefix, program, "run", *options, key, "--", "sh", "-c", f"touch {marker}; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: marker.exists() or process.poll() is not None)
            assert marker.exists(), process.stderr.read()
            yield process
            if process.returncode is None:
                process.stdin.close()
                assert process.wait(TEST_TIMEOUT) == 0, process.stderr.read()
        finally:
            process.kill()


class Mount:
    """A file system in a private mount namespace, which ends with the block."""

    def __init__(self, point, script):
        need("unshare", "-m", "true")
        self.point = Path(point).absolute()
        self.point.mkdir(exist_ok=True)
        self.process = subprocess.Popen([*DIES_WITH_TEST, "unshare", "-m", "sh", "-c", script])
        self.enter = ["nsenter", "-t", str(self.process.pid), "-m", "env", "-C", str(Path.cwd())]
        self.path = Path(f"/proc/{self.process.pid}/root{self.point}")
        self.prefix = [*self.enter, "env", f"ONELOCK_STORE=file://{self.point}/locks"]

    def is_mounted(self):
        with contextlib.suppress(OSError):
            return self.path.stat().st_dev != self.point.stat().st_dev

    def __enter__(self):
        eventually(lambda: self.is_mounted() or self.process.poll() is not None)
        if self.process.poll() is not None:
            pytest.skip("cannot mount the file system")
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()


def fuse(point="fuse", options=""):
    need("bindfs", "--version")
    Path("backing").mkdir(exist_ok=True)
    return Mount(point, f"exec bindfs -f {options} backing {point}")


def tmpfs():
    return Mount("disk", "mount -t tmpfs -o size=8m tmpfs disk && exec sleep 600")
