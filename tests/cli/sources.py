"""Copies of the source, for the tests that build it as a user would."""

import subprocess
from pathlib import Path

from harness import BUILD


def unpack_source(into: Path) -> Path:
    """Makes the source archive, and returns the directory that it unpacks to."""
    archives = into / "archives"
    subprocess.run(["cpack", "--config", BUILD / "CPackSourceConfig.cmake", "-B", archives], check=True)
    (archive,) = archives.glob("onelock-*.tar.gz")
    subprocess.run(["tar", "xf", archive, "-C", into], check=True)
    return into / archive.name.removesuffix(".tar.gz")


def commit_all(source: Path) -> Path:
    for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Copy"]):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        subprocess.run(["git", *identity, *words], cwd=source, check=True)
    return source
