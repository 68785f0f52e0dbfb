"""Runs shell commands as someone who has just unpacked the source."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from harness import SOURCE, accepts
from sources import unpack_source

OUTSIDE = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("MAKE", "BUILD", "PREFIX", "CMAKE_FLAGS", "PYTHONPATH", "ONELOCK"))
}
REAL_HOME = Path.home()
MAVEN_OPTS = f"{OUTSIDE.get('MAVEN_OPTS', '')} -Dmaven.javadoc.skip"  # `make test-java` builds the Javadoc
TIMEOUT = 600


def link_all_but(directory, into, name):
    into.mkdir(parents=True)
    for path in directory.glob("*"):
        if path.name != name:
            (into / path.name).symlink_to(path)


class NewUser:
    """Has a new home directory, with the source and an active virtual environment in it."""

    def __init__(self, home):
        self.home = home
        self.source = unpack_source(home)
        subprocess.run(["python3", "-m", "venv", home / "venv"], env=OUTSIDE, check=True)
        # Maven shares this machine's downloads, but neither reads nor replaces its onelock.
        self.repository = home / ".m2/repository"
        link_all_but(REAL_HOME / ".m2/repository", self.repository, "org")
        link_all_but(REAL_HOME / ".m2/repository/org", self.repository / "org", "onelock")
        pinned = (SOURCE / "tests/python/frameworks/requirements.txt").read_text()
        (home / "constraints.txt").write_text(re.sub(r"\[.*\]", "", pinned))
        (home / ".curlrc").write_text("fail\nsilent\nshow-error\nnoproxy = localhost\n")
        self.environment = {
            "XDG_CONFIG_HOME": f"{REAL_HOME}/.config",  # for pip's settings
            "XDG_CACHE_HOME": f"{REAL_HOME}/.cache",
            **OUTSIDE,
            "HOME": str(home),
            "CURL_HOME": str(home),
            "PATH": f"{home}/venv/bin:{OUTSIDE['PATH']}",
            "ONELOCK_STORE": f"file://{home}/locks",
            "PIP_CONSTRAINT": f"{home}/constraints.txt",
            "MAVEN_OPTS": f"{MAVEN_OPTS} -Dmaven.repo.local={self.repository}",
            # The jar extracts its native libraries there.
            "JDK_JAVA_OPTIONS": f"-Djava.io.tmpdir={home}",
            # The rest only saves time.
            "CMAKE_FLAGS": "-DCMAKE_BUILD_TYPE=Debug",
            "SKBUILD_CMAKE_BUILD_TYPE": "Debug",
            "SKBUILD_BUILD_DIR": f"{home}/pip-build",
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        }

    def options(self, directory, variables):
        return {
            "cwd": self.source / directory,
            "env": self.environment | variables,
            "stdin": subprocess.DEVNULL,
        }

    def run(self, script, directory=".", prefix=(), **variables):
        command = [*prefix, "sh", "-ec", script]
        options = self.options(directory, variables)
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=TIMEOUT, **options)
        assert result.returncode == 0, result.stdout
        return result.stdout

    @contextlib.contextmanager
    def service(self, script, directory, port, **variables):
        """Runs a script whose last command is a server, and waits until that answers."""
        options = self.options(directory, variables)
        with subprocess.Popen(["sh", "-ec", script], start_new_session=True, **options) as process:
            try:
                deadline = time.monotonic() + TIMEOUT
                while not accepts(port):
                    assert process.poll() is None and time.monotonic() < deadline, "it did not start"
                    time.sleep(0.1)
                yield
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
