import os
from collections.abc import Iterator

import onelock
import pytest

from cli.conftest import home, redis, start  # noqa: F401 - fixtures

# A sanitizer's runtime is for this interpreter, not for the servers that it starts.
os.environ.pop("LD_PRELOAD", None)


@pytest.fixture(params=["default", "redis"])
def store(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[onelock.Store]:
    """The store that any program started by the test also uses."""
    monkeypatch.delenv("ONELOCK_STORE")
    if request.param == "redis":
        request.getfixturevalue("redis")
    with onelock.open() as opened:
        yield opened


@pytest.fixture
def other_store(store: onelock.Store) -> Iterator[onelock.Store]:
    """Another handle, as another process would have."""
    with onelock.open() as opened:
        yield opened


@pytest.fixture
def local() -> Iterator[onelock.Store]:
    """For tests that do not depend on the kind of store."""
    with onelock.open("memory://") as opened:
        yield opened
