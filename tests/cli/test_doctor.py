"""onelock doctor. Each store's own tests cover the checkup of that store."""

import json
import os
import pwd
import re
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, onelock
from mounts import fuse, run, tmpfs


def test_a_healthy_store_is_described_and_left_as_it_was(store):
    done = onelock("doctor", "--ttl", "7s")
    assert done.returncode == 0
    for words in (
        "(from $ONELOCK_STORE)",
        "lease       7.0s",
        "round trip",
        "locking     works",
        "take turns",
    ):
        assert words in done.stdout
    assert ("this host's" in done.stdout) == (store == "file")
    # The test's Redis keeps nothing on disk, and its directory may be on a temporary file system.
    warnings = re.findall(r"Warning: (?!the directory is on (?:tmpfs|overlay)).*", done.stdout)
    assert len(warnings) == done.stdout.count("no persistence") == (store == "redis")
    assert onelock("ls").stdout == ""


def test_redis_keeps_nothing_and_gives_its_version(redis):
    report = json.loads(onelock("doctor", "--json").stdout)
    assert report["works"] and report["round_trip_us"] > 0 and report["features"]["queues"]
    assert f"redis_version:{report['server'].split()[1]}" in redis.ask("INFO", "server")
    assert redis.ask("DBSIZE") == "0"


def test_memory_is_for_one_handle():
    assert "one handle's threads" in onelock("doctor", "--store", "memory://").stdout


def test_a_network_file_system_gets_a_warning_and_jobs_for_this_host_alone(home):
    on_nfs = os.environ | {
        "LD_PRELOAD": str(BUILD / "tests" / "libfake_nfs.so"),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    done = onelock("doctor", env=on_nfs)
    assert done.returncode == 0 and "Warning: the directory is on NFS" in done.stdout
    assert onelock("jobs", "add", "t", env=on_nfs).returncode == 0
    (database,) = (home / "locks").glob("jobs*.sqlite")
    assert database.name.startswith("jobs-")


def test_file_gives_the_real_directory(home):
    (home / "real").mkdir()
    (home / "locks").symlink_to("real")
    printed = onelock("doctor").stdout
    assert f"directory   {home.resolve()}/real\n" in printed and "\nfilesystem  " in printed


def test_the_default_store_is_one_users_and_says_how_to_share(monkeypatch):
    monkeypatch.delenv("ONELOCK_STORE")
    printed = onelock("doctor").stdout
    assert f"user {pwd.getpwuid(os.geteuid()).pw_name} only" in printed and "install -d -m 2770" in printed


@pytest.mark.parametrize(
    ("above", "mode", "words"),
    [(0o755, 0o2770, " and group "), (0o755, 0o1777, "all of this host's users"), (0o700, 0o777, " only.")],
)
def test_file_says_which_users_it_covers(above, mode, words):
    with tempfile.TemporaryDirectory(dir="/tmp") as parent:
        directory = Path(parent, "locks")
        directory.mkdir()
        directory.chmod(mode)
        directory.parent.chmod(above)
        assert words in onelock("doctor", "--store", f"file://{directory}").stdout


def test_tmpfs_gets_a_warning_about_reboots():
    with tmpfs() as disk:
        assert "a reboot removes all results and jobs" in run(disk.prefix, "doctor").stdout


def test_fuse_says_what_was_not_checked():
    with fuse() as mount:
        assert "Not checked: whether another mount or host" in run(mount.prefix, "doctor").stdout


@pytest.mark.parametrize(
    ("version", "warns"),
    [(3044005, True), (3044006, False), (3045000, True), (3050007, False), (3051002, True), (3051003, False)],
)
def test_an_sqlite_with_the_wal_bug_gets_a_warning_once_jobs_are_in_use(version, warns):
    pretend = [
        "env",
        f"LD_PRELOAD={BUILD}/tests/libfake_sqlite_version.so",
        "ASAN_OPTIONS=verify_asan_link_order=0",
        f"SQLITE_VERSION_NUMBER={version}",
    ]
    assert "SQLite" not in run(pretend, "doctor").stdout
    assert onelock("jobs", "add", "t").returncode == 0
    assert ("WAL-reset bug" in run(pretend, "doctor").stdout) == warns


def test_an_evicting_redis_works_with_a_warning_and_its_remedy(redis):
    redis.ask("CONFIG", "SET", "maxmemory", "100mb", "maxmemory-policy", "allkeys-lru")
    done = onelock("doctor")
    assert done.returncode == 0 and "subject to the warnings" in done.stdout and "noeviction" in done.stdout


def test_an_account_that_may_not_see_the_settings_is_told_what_was_not_checked(redis):
    redis.ask("ACL", "SETUSER", "app", "on", ">hush-hush", "~*", "&*", "+@all", "-@dangerous")
    done = onelock("doctor", "--store", f"redis://app:hush-hush@localhost:{redis.port}/2")
    assert done.returncode == 0 and "Not checked: whether a full server evicts" in done.stdout
    assert f"127.0.0.1:{redis.port}" in done.stdout


def test_missing_rights_fail(redis):
    redis.ask("ACL", "SETUSER", "reader", "on", ">hush-hush", "~*", "+@read", "+@connection", "+info")
    done = onelock("doctor", "--store", f"redis://reader:hush-hush@127.0.0.1:{redis.port}")
    assert done.returncode == 77 and "does not work" in done.stdout
    assert "hush-hush" not in done.stdout + done.stderr


def test_an_unavailable_store_fails(redis):
    redis.stop()
    done = onelock("doctor", "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 69 and not report["works"] and str(redis.port) in report["error"]


def test_a_renewal_a_result_and_a_job_are_tried_and_nothing_is_left(home):
    assert json.loads(onelock("doctor", "--json").stdout)["trials"] == {
        "locking": True,
        "renewal": True,
        "run_once": True,
        "jobs": None,
    }
    assert not list((home / "locks").glob("jobs*"))
    onelock("jobs", "add", "mail")
    assert "jobs        works" in onelock("doctor").stdout
    assert [counts["type"] for counts in json.loads(onelock("jobs", "ls", "--json").stdout)] == ["mail"]


def test_the_prefix_is_shown(store):
    url = os.environ["ONELOCK_STORE"] + "?prefix=app:%20%23"
    assert "prefix      app: #\n" in onelock("doctor", "--store", url).stdout
    assert json.loads(onelock("doctor", "--json", "--store", url).stdout)["identity"]["prefix"] == "app: #"


def test_a_store_that_locks_but_keeps_no_result_gets_a_warning(redis):
    redis.ask("ACL", "SETUSER", "app", "on", ">pw", "~*", "&*", "+@all", "-set")
    done = onelock("doctor", "--store", f"redis://app:pw@127.0.0.1:{redis.port}")
    assert done.returncode == 0 and "locking     works" in done.stdout
    assert "run-once    does not work: denied" in done.stdout and "Warning: run-once does not" in done.stdout
