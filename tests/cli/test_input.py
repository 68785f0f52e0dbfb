"""Store files, URLs and options as people already have them."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import ONELOCK, onelock

CLOSED = "127.0.0.1:1"


def identity(**options):
    return json.loads(onelock("doctor", "--json", **options).stdout)["identity"]


@pytest.mark.parametrize(
    "line",
    ["{} # production", "{}\t# a", '"{}"', "'{}' # a", "ONELOCK_STORE={}", "export ONELOCK_STORE='{}'\r"],
)
def test_a_store_as_a_file_of_variables_has_it(home, monkeypatch, line):
    url = f"file://{home}/locks?prefix=app#1:"
    monkeypatch.setenv("ONELOCK_STORE", url)
    expected = identity()
    monkeypatch.setenv("ONELOCK_STORE", line.format(url))
    assert identity() == expected
    monkeypatch.delenv("ONELOCK_STORE")
    Path(".config/onelock").mkdir(parents=True)
    Path(".config/onelock/store").write_text(line.format(url))
    assert identity() == expected


@pytest.mark.parametrize(
    "url",
    [
        "postgresql+psycopg://u@{}/db?connect_timeout=10&keepalives=1",
        "postgis://u@{}/db?pool=5&encoding=unicode",
        "jdbc:postgresql://{}/db?user=u&currentSchema=App,public&ssl=true&targetServerType=primary",
        "postgresql+asyncpg://u@{}/db?ssl=require",
        "mysql2://u@{}/db?reconnect=true",
        "mariadb+mariadbconnector://u@{}/db?charset=utf8mb4",
        "jdbc:mysql://{}/db?user=u&password=p&useSSL=false&allowPublicKeyRetrieval=true&serverTimezone=UTC",
        "jdbc:mariadb://{}/db?sslMode=verify-full&useSSL=true",
        "redis://{}/0?username=u&password=p&socket_timeout=5&decode_responses=True",
    ],
)
def test_another_clients_url_is_accepted(url):
    assert onelock("status", "--store", url.format(CLOSED) + "&timeout=100ms", "key").returncode == 69


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("redis://{}?prefx=a", "nearest is prefix"),
        ("postgres://{}/db?SSLMode=require", "nearest is sslmode"),
        ("mysql://{}/db?serverTimeZone=UTC", "nearest is serverTimezone"),
        ("redis://{}?ssl=true", "rediss://"),
        ("mysql+ssl://{}/db", "unknown URL scheme"),
        ("jdbc:mysql://{}/db?useSSL=maybe", "true or false"),
        ("jdbc:mysql://{}/db?sslMode=DISABLED&requireSSL=true", "contradicts"),
        ("jdbc:mysql://{}/db?useSSL=true&verifyServerCertificate=true", "ssl-ca"),
        ("jdbc:mysql://{}/db?trustCertificateKeyStoreUrl=file:a.jks", "PEM"),
        ("jdbc:mysql://a@{}/db?user=b", "contradicts"),
        ("jdbc:postgresql://{}/db?sslfactory=org.example.Factory", "sslmode="),
        ("jdbc:postgresql://{}/db?ssl=true&sslmode=disable", "contradicts"),
        ("jdbc:postgresql://{}/db?targetServerType=secondary", "primary"),
        ("postgres://{}/db?passfile=/etc/passwd", "chmod 600"),
    ],
)
def test_an_option_that_cannot_be_followed_is_refused_with_advice(url, advice):
    refused = onelock("status", "--store", url.format(CLOSED), "key")
    assert refused.returncode == 64 and advice in refused.stderr


def test_flocks_options():
    assert onelock("run", "--nonblocking", "-eo", "/var/lock/x", "-c", "echo $((1 + 1))").stdout == "2\n"
    assert onelock("run", "--co", "3", "key", "-c", "true", "--", "true").returncode == 64


def test_a_command_that_was_taken_for_keys_is_pointed_out():
    assert 'also "env"' in onelock("run", "/var/lock/x", "env", "exec", "pod", "--", "true").stderr
    assert onelock("run", "backup", "sync", "--", "true").stderr == ""


def test_a_capital_m_is_pointed_out():
    assert "M is minutes" in onelock("once", "--every", "1M", "key", "--", "true").stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_a_users_home_usable_and_a_closed_path_hides_no_127():
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as closed:
        os.chown(home, 65534, 65534)
        environment = {"HOME": home, "PATH": f"{closed}:/usr/bin:/bin"}
        line = [ONELOCK, "run", "key", "--"]
        subprocess.run([*line, "true"], env=environment, check=True)
        as_user = {"env": environment, "cwd": "/", "user": 65534, "group": 65534, "extra_groups": []}
        try:
            statuses = [subprocess.run([*line, name], **as_user).returncode for name in ("true", "missing")]
        except PermissionError:
            pytest.skip("other users cannot read the build")
        assert statuses == [0, 127]


def test_a_directory_with_a_number_sign_is_no_comment(home, monkeypatch):
    monkeypatch.setenv("ONELOCK_STORE", f"file://{home}/app #1")
    onelock("run", "key", "--", "true")
    assert Path("app #1").is_dir()
