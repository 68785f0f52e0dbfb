"""file:// on a directory that containers, later boots and other hosts share."""

import os
import signal
import sqlite3
import struct
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from harness import ONELOCK, TEST_TIMEOUT, eventually
from mounts import BUSY, DENIED, OK, ON_NFS, UNAVAILABLE, container, drain, fuse, holder, once, run, try_lock

HOST = []
LAST_TICKET_AT = 64


def tables(directory="locks"):
    return sorted(Path(directory).glob("table-*"))


def token(prefix):
    return int(run(prefix, "run", "k", "--", "sh", "-c", "echo $ONELOCK_TOKEN").stdout)


def make_old(path):
    long_ago = time.time() - 31 * 86400
    os.utime(path, (long_ago, long_ago))


@pytest.mark.parametrize(
    "options",
    [[], ["-pf", "--kill-child", "--mount-proc"], ["-Ur"], ["-Tf", "--kill-child", "--boottime", "86400"]],
    ids=["boot id", "pid", "user", "time"],
)
def test_a_container_and_its_host_exclude_each_other_in_either_order(options):
    box = container(None, *options)
    for first, second in ((box, HOST), (HOST, box), (box, container())):
        with holder(first):
            assert try_lock(second).returncode == BUSY
            assert try_lock(second, "other").returncode == OK
        assert try_lock(second).returncode == OK


def test_containers_that_start_at_once_take_turns():
    boxes = [HOST, container(), container(), container()]
    work = ["run", "-w", "20s", "k", "--", "sh", "-c", "mkdir inside && sleep 0.005 && rmdir inside"]
    for _ in range(4):
        running = [subprocess.Popen([*box, ONELOCK, *work]) for box in boxes * 2]
        assert [process.wait(TEST_TIMEOUT) for process in running] == [OK] * len(running)


def test_a_holders_table_keeps_its_name_while_containers_start_and_exit():
    with holder(container()):
        (first,) = tables()
        for _ in range(4):
            assert try_lock(container()).returncode == BUSY
        assert first in tables() and len(tables()) == 2


def test_a_ticket_keeps_its_table_in_use_with_no_process():
    ticket = run(container(), "acquire", "--for=1h", "k").stdout.strip()
    assert [try_lock(box).returncode for box in (HOST, container(), HOST)] == [BUSY] * 3
    assert run(container(), "release", ticket).returncode == OK
    assert try_lock(HOST).returncode == OK


def test_two_tables_in_use_are_refused():
    with holder([*container(), "env", f"ONELOCK_STORE=file://{Path.cwd()}/other"]), holder(HOST):
        (second,) = tables("other")
        os.link(second, Path("locks") / second.name)
        refused = try_lock(HOST, "other")
        assert refused.returncode == UNAVAILABLE and "its own boot id" in refused.stderr


def test_a_table_that_this_user_may_not_open_is_not_ignored():
    without_root = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    with holder(container()):
        os.chown(tables()[0], 60001, 60001)
        refused = try_lock(without_root)
        assert refused.returncode == DENIED and "may not open it" in refused.stderr


def test_results_jobs_and_tokens_outlast_reboots_under_new_names():
    assert once(container(), "k", "first") == "first"
    tokens = [int((time.time() + 3600) * 1e6)]
    with tables()[0].open("r+b") as table:
        table.seek(LAST_TICKET_AT)
        table.write(struct.pack("Q", tokens[0]))
    for name in "abc":
        box = container()
        assert once(box, "k", name) == "first" and once(box, name, name) == name
        assert run(box, "jobs", "add", "t", name).returncode == OK
        tokens.append(token(box))
    assert drain(container()) == ["a", "b", "c"] and tokens == sorted(set(tokens))
    assert len(tables()) == 1 and len(list(Path("locks").glob("results-*"))) == 1


def test_results_that_are_spread_over_host_names_are_found_and_forgotten():
    for key in ("a", "b", "both"):
        for name in ("old", "new"):
            Path("locks").mkdir(exist_ok=True)
            once([*container(), "env", f"ONELOCK_STORE=file://{Path.cwd()}/{key}{name}"], key, key + name)
            for results in Path(key + name).glob("results-*"):
                results.rename(Path("locks") / results.name)
    box = container()
    assert [once(box, key, "again") for key in ("a", "b", "both")] == ["anew", "bnew", "bothnew"]
    assert run(box, "forget", "both").returncode == OK
    assert once(container(), "both", "again") == "again"


def test_an_earlier_results_directory_is_removed_once_it_is_empty():
    expired = Path("locks/results-0123456789abcdef/00") / f"{0:032x}.{1:016x}.1"
    expired.parent.mkdir(parents=True)
    expired.touch()
    eventually(lambda: once(HOST, "k", "x") and not expired.parents[1].exists())


def test_hosts_on_nfs_and_its_server_leave_each_other_alone():
    first, second = container("a") + ON_NFS, container("b") + ON_NFS
    assert once(first, "k", "a") == "a" and run(first, "jobs", "add", "t", "a").returncode == OK
    with holder(first):
        assert try_lock(second).returncode == OK and try_lock(HOST).returncode == OK
    assert once(second, "k", "b") == "b" and once(HOST, "k", "server") == "server"
    assert drain(second) == [] and drain(HOST) == []
    assert "does not work the jobs of 1 other database" in run(second, "doctor").stdout
    assert len(tables()) == 3

    rebooted = container("a") + ON_NFS
    assert once(rebooted, "k", "again") == "a" and drain(rebooted) == ["a"] and len(tables()) == 3
    for table in tables():
        make_old(table)
    assert try_lock(container("c") + ON_NFS).returncode == OK and len(tables()) == 1


@pytest.mark.parametrize("options", ["", "--multithreaded --enable-lock-forwarding"])
def test_containers_on_one_fuse_mount_exclude_each_other(options):
    with fuse(options=options) as mount:
        host, box = mount.prefix, mount.prefix + container()
        for first, second in ((box, host), (host, box)):
            with holder(first):
                assert try_lock(second).returncode == BUSY
        assert once(box, "k", "first") == "first" and once(mount.prefix + container(), "k", "x") == "first"
        assert len(tables(mount.path / "locks")) == 1


def test_a_table_of_another_fuse_mount_is_left_alone():
    with fuse("here") as here, fuse("there") as there, holder(here.prefix + container()):
        (table,) = tables("backing/locks")
        assert try_lock(there.prefix + container(), "other").returncode == OK
        assert table.exists()


def add_to_own_database(name, *arguments):
    """As version 0.1.0 did on FUSE. Returns the database."""
    before = set(Path("backing/locks").glob("jobs-*.sqlite"))
    prefix = [*container(name), *ON_NFS, f"ONELOCK_STORE=file://{Path.cwd()}/backing/locks"]
    assert run(prefix, "jobs", "add", *arguments).returncode == OK
    (database,) = set(Path("backing/locks").glob("jobs-*.sqlite")) - before
    return database


def test_no_job_on_fuse_is_lost_with_a_new_host_name():
    for name in "abc":
        add_to_own_database(name, "--unique", "same", "t", name)
    with fuse() as mount:
        assert run(mount.prefix + container(), "jobs", "add", "t", "d").returncode == OK
        assert drain(mount.prefix + container()) == ["a", "b", "c", "d"]
        assert len(list((mount.path / "locks").glob("jobs-*.sqlite"))) == 1


def test_a_merge_waits_for_the_databases_users_and_keeps_their_tables():
    with fuse() as mount:
        assert run(mount.prefix, "jobs", "add", "t", "current").returncode == OK
        other = mount.path / "locks" / add_to_own_database("a", "t", "other").name
        script = f"import sqlite3; c = sqlite3.connect('{mount.point}/locks/{other.name}');"
        script += "c.execute('CREATE TABLE orders (id)'); print(flush=True); input()"
        command = [*mount.enter, "env", "-u", "LD_PRELOAD", "python3", "-c", script]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as user:
            user.stdout.readline()
            assert drain(mount.prefix) == ["current"]
            assert "may not have been merged" in run(mount.prefix, "doctor").stdout
            user.send_signal(signal.SIGKILL)
        assert drain(mount.prefix) == ["other"] and drain(mount.prefix) == []
    with closing(sqlite3.connect(Path("backing/locks") / other.name)) as database:
        assert database.execute("SELECT count(*) FROM orders").fetchone() == (0,)


def test_a_merge_that_stopped_after_the_copy_is_not_repeated():
    source = add_to_own_database("a", "t", "job")
    with closing(sqlite3.connect(source)) as database:
        database.execute(
            "CREATE TRIGGER stop BEFORE DELETE ON onelock_jobs_v1 BEGIN SELECT raise(ABORT, 'stop'); END"
        )
    add_to_own_database("b", "t", "current")
    with fuse() as mount:
        assert drain(mount.prefix + container("b")) == ["current", "job"]
        assert source.exists() and drain(mount.prefix) == []


def test_a_network_file_system_on_fuse_keeps_a_database_for_each_host():
    with fuse(options="-o subtype=sshfs") as mount:
        assert run(mount.prefix + container("a"), "jobs", "add", "t", "a").returncode == OK
        assert drain(mount.prefix + container("b")) == []
        assert "the directory is on sshfs" in run(mount.prefix, "doctor").stdout
        assert drain(mount.prefix + container("a")) == ["a"]
