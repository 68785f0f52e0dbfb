"""The examples of the manual's page on frameworks, in order, as one program."""

import os
import re
import subprocess
import sys

from databases import loans, new_loans, store_url
from harness import SOURCE, TEST_TIMEOUT


def test_the_examples_run():
    new_loans("postgres")
    page = (SOURCE / "docs/python-frameworks.md").read_text()
    program = "\n".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S))
    environment = {**os.environ, "DATABASE_URL": store_url("postgres").rstrip("&")}
    output = subprocess.check_output(
        [sys.executable, "-c", program], env=environment, text=True, timeout=TEST_TIMEOUT
    )
    assert output == "mail to ann@example.org\n" and loans("postgres") == [42]
