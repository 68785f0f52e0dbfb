"""The manual's examples, in order, as one program."""

import re
import subprocess
import sys

import onelock
from harness import SOURCE, TEST_TIMEOUT

PAGE = (SOURCE / "docs/python.md").read_text()


def test_the_examples_run(store: onelock.Store) -> None:
    program = "\n".join(re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S))
    output = subprocess.check_output(
        [sys.executable, "-Werror", "-c", program], text=True, timeout=TEST_TIMEOUT
    )
    busy, lost, mismatch = output.splitlines()
    assert "busy" in busy and "max_hold" in lost and "fingerprint" in mismatch


def test_every_exception_is_described() -> None:
    assert [kind for kind in onelock.Error.__subclasses__() if f"`{kind.__name__}`" not in PAGE] == []
