"""The installed package, after the checkout has gone. pip fetches the build backend from its index."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from harness import BUILD
from sources import commit_all, unpack_source

from cli.conftest import Redis

# With the user's own home, where pip's settings are.
OUTSIDE = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "MAKE"))}
UNOPTIMISED = "--config-settings=cmake.build-type=Debug"  # builds faster

USE = """
import importlib.metadata, pathlib, sys, onelock
assert onelock.__version__ == importlib.metadata.version("onelock")
with onelock.open().lock("key") as lock:
    assert lock.held
for url in ("rediss://{}", "mysql://{}/db", "postgres://{}/db", "etcd://{}", "zk://{}/path",
            "memcached://{}", "memcacheds://{}"):
    onelock.open(url.format(sys.argv[1]))  # loads the driver, and contacts nothing
mapped = {line.split(maxsplit=5)[-1].strip() for line in open("/proc/self/maps") if "onelock" in line}
assert all(path.startswith(sys.prefix) for path in mapped), mapped
print(*sorted(pathlib.Path(path).name for path in mapped))
"""


def pip(venv: Path, *words: str | Path) -> None:
    subprocess.run([venv / "bin/python", "-m", "pip", *words], env=OUTSIDE, check=True, timeout=500)


@pytest.fixture
def venv(home: Path) -> Path:
    subprocess.run(["python3", "-m", "venv", home / "venv"], env=OUTSIDE, check=True)
    return home / "venv"


def expect_it_works(venv: Path, redis: Redis) -> None:
    environment = {**OUTSIDE, "ONELOCK_STORE": redis.url}
    command = [venv / "bin/python", "-c", USE, f"127.0.0.1:{redis.port}"]
    loaded = subprocess.check_output(command, env=environment, text=True).split()
    assert {"_native.abi3.so", "libonelock.so.0", "redis.so", "postgres.so"} <= set(loaded)


def test_a_wheel_from_a_git_url(home: Path, venv: Path, redis: Redis) -> None:
    source = commit_all(unpack_source(home))
    pip(venv, "wheel", "--no-cache-dir", UNOPTIMISED, f"git+file://{source}")
    shutil.rmtree(source)
    (wheel,) = home.glob("onelock-*-cp310-abi3-*.whl")
    names = {Path(name).name for name in zipfile.ZipFile(wheel).namelist()}
    assert {"py.typed", "_native.pyi", "LICENSE"} <= names
    assert {driver.name for driver in BUILD.glob("lib/onelock-*/*.so")} <= names
    pip(venv, "install", "--no-index", wheel)
    expect_it_works(venv, redis)


def test_the_packages_own_directory_in_a_clone(home: Path, venv: Path, redis: Redis) -> None:
    source = unpack_source(home)
    pip(venv, "install", UNOPTIMISED, source / "bindings/python")
    shutil.rmtree(source)
    expect_it_works(venv, redis)
