"""Using the command from outside."""

import json
import os
import socket
import subprocess
import time
from pathlib import Path

BUILD = Path(os.environ["ONELOCK_BUILD"])
SOURCE = Path(__file__).parents[2]
ONELOCK = str(BUILD / "bin" / "onelock")
TEST_TIMEOUT = 20


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        return reserved.getsockname()[1]


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def eventually(condition):
    deadline = time.monotonic() + TEST_TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return value


def onelock(*arguments, **options):
    return subprocess.run(
        [ONELOCK, *arguments],
        capture_output=True,
        text=True,
        timeout=TEST_TIMEOUT,
        start_new_session=True,
        **options,
    )


def status(key):
    return json.loads(onelock("status", "--json", key).stdout)


def read_when_written(name):
    path = Path(name)
    return eventually(lambda: path.exists() and path.read_text().endswith("\n") and path.read_text().strip())


def pid_in(name):
    return int(read_when_written(name))


def state_of(pid):
    """The letter that ps would show, or Z for a process that has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def alive(pid):
    return state_of(pid) not in "ZX"


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def shell(script):
    return ["--", "sh", "-c", script]


SLEEPER = shell("echo $$ > pid; exec sleep 60")

# The command ends at TERM, and its grandchild does not.
IGNORES_TERM = shell("""sh -c 'trap "" TERM; echo $$ > pid; exec sleep 60' & wait""")
