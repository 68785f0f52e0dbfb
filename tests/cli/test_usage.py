"""Arguments, choosing the store, and the reports."""

import json
import os
import subprocess

import pytest
from harness import ONELOCK, SLEEPER, eventually, onelock, pid_in, status


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([""], "empty"),
        (["k" * 513], "512"),
        ([], "needs a key"),
        (["-w", "soon", "key"], "soon"),
        (["-w", "-1", "key"], "-1"),
        (["-n", "-w", "1", "key"], "contradict"),
        (["-E", "256", "key"], "256"),
        (["--ttl", "0", "key"], "--ttl"),
        (["--ttl", "5ms", "key"], "100ms"),
        (["--max-hold", "0", "key"], "--max-hold"),
        (["--on-loss", "panic", "key"], "panic"),
        (["--label", "x" * 129, "key"], "128"),
        (["--colour=secret", "key"], "--colour"),
        (["--json", "key"], "--json"),
        (["--store", "/var/locks", "key"], "scheme"),
        (["--store", "", "key"], "empty"),
        (["--store", "redis://:secret@127.0.0.1?tll=1", "key"], "tll"),
    ],
)
def test_bad_input_names_its_cause_and_runs_nothing(home, arguments, cause):
    result = onelock("run", *arguments, "--", "touch", "ran")
    assert (result.returncode, result.stdout) == (64, "")
    assert cause in result.stderr
    assert "secret" not in result.stderr
    assert not (home / "ran").exists()


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([], "Usage"),
        (["lock"], "unknown subcommand"),
        (["run", "key", "true"], "KEY -- COMMAND"),
        (["run", "key", "ls", "-l"], "after --"),
        (["status", "a", "b"], "at most 1"),
        (["status", "--store"], "needs a value"),
    ],
)
def test_wrong_usage_is_explained(arguments, cause):
    result = onelock(*arguments)
    assert result.returncode == 64
    assert cause in result.stderr


@pytest.mark.parametrize("name", ["run", "status", "ls", "break"])
def test_help(name):
    assert name in onelock("--help").stdout
    result = onelock(name, "--help")
    assert result.returncode == 0
    assert result.stdout.startswith(f"Usage: onelock {name}")


@pytest.fixture
def store_file(home, monkeypatch):
    monkeypatch.delenv("ONELOCK_STORE")
    (home / ".config/onelock").mkdir(parents=True)
    return home / ".config/onelock/store"


def test_the_store_is_chosen_in_order(home, store_file, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "elsewhere"))
    if not os.path.exists("/etc/onelock/store"):
        assert f"file://{home}/.local/state/onelock (the default)" in onelock("ls", "-v").stderr
    store_file.write_text(f"\ufeff# ours\r\n\r\n  file://{home}/first \r\n")
    assert f"{home}/first (from {store_file})" in onelock("ls", "-v").stderr
    monkeypatch.setenv("ONELOCK_STORE", f"file://{home}/second")
    assert "second (from $ONELOCK_STORE)" in onelock("ls", "-v").stderr
    assert "third (from --store)" in onelock("--store", f"file://{home}/third", "ls", "-v").stderr


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_text(""),
        lambda path: path.write_text("memory://\nmemory://\n"),
        lambda path: path.write_text("memory://", encoding="utf-16"),
        lambda path: path.mkdir(),
        lambda path: path.symlink_to("nowhere"),
    ],
)
def test_an_unusable_store_file_does_not_fall_back_to_the_default(store_file, damage):
    damage(store_file)
    result = onelock("run", "key", "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (64, "")
    assert str(store_file) in result.stderr


def test_status_ls_and_break(store, start):
    assert onelock("status", "job").stdout == "job: free\n"
    assert onelock("ls", "--json").stdout == "[]\n"
    holder = start("run", "--ttl", "3s", "--label", "nightly", "job", "other", *SLEEPER)
    pid_in("pid")
    waiter = start("run", "job", "--", "true")
    info = eventually(lambda: (info := status("job"))["waiters"] == 1 and info)
    assert (info["held"], info["pid"], info["label"]) == (True, holder.pid, "nightly")
    assert str(info["token"]) in onelock("status", "job").stdout
    assert [line.split()[0] for line in onelock("ls").stdout.splitlines()] == ["KEY", "job", "other"]
    assert [item["key"] for item in json.loads(onelock("ls", "--json", "ot").stdout)] == ["other"]
    assert json.loads(onelock("break", "--json", "job").stdout) == {"key": "job", "broken": True}
    assert (waiter.wait(20), holder.wait(20)) == (0, 76)
    assert onelock("break", "job").stdout == "job: was already free\n"


def test_keys_are_escaped_when_printed(store, start):
    key = b'-\x1b[2J\n"caf\xc3\xa9" \xff\xe2\x80\xae'
    start("run", "--key", key, *SLEEPER)
    pid_in("pid")
    assert '-\\x1b[2J\\x0a"café" \\xff\\xe2\\x80\\xae' in onelock("ls").stdout
    assert "held" in onelock("status", "--", key).stdout
    assert bytes.fromhex(json.loads(onelock("ls", "--json").stdout)[0]["key_hex"]) == key
    assert "\x1b" not in onelock("run", "-nv", "-k", key, "--", "true").stderr


def test_application_data_needs_force(redis):
    redis.ask("SET", "session", "data", "EX", "100")
    assert onelock("ls").stdout == ""
    assert status("session")["foreign"]
    assert onelock("break", "session").returncode == 77
    assert redis.ask("GET", "session") == "data"
    assert "session" in onelock("ls", "--force").stdout
    assert onelock("break", "--force", "session").returncode == 0
    assert redis.ask("EXISTS", "session") == "0"


def test_a_report_that_cannot_be_written_fails():
    with open("/dev/full", "w") as full:
        assert subprocess.run([ONELOCK, "status", "key"], stdout=full).returncode == 74
