"""top and metrics, and the tables on a terminal."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest
from harness import ONELOCK, SLEEPER, SOURCE, TEST_TIMEOUT, eventually, onelock, pid_in, shell, status
from prometheus_client.parser import text_string_to_metric_families

ODD = 'a "b" \\ ü'


@pytest.fixture
def busy_store(start):
    onelock("once", "--cron", "@yearly", ODD, *shell("exit 3"))
    onelock("jobs", "add", ODD)
    onelock("jobs", "pause", ODD)
    onelock("jobs", "add", "mail")
    onelock("jobs", "work", "--drain", "mail", *shell("seq 100 >&2; exit 65"))
    start("run", "--label", "l" * 100, "secret:key", *SLEEPER)
    pid_in("pid")
    start("run", "secret:key", "--", "true")
    eventually(lambda: status("secret:key")["waiters"])


def read_samples(text):
    families = text_string_to_metric_families(text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_metrics_parse_and_name_no_lock(busy_store):
    text = onelock("metrics").stdout
    samples = read_samples(text)
    assert samples["onelock_up",] == samples["onelock_keys_held",] == samples["onelock_waiters",] == 1
    assert samples["onelock_schedule_last_run_failed", ODD] == samples["onelock_jobs_paused", ODD] == 1
    assert samples["onelock_jobs", "mail", "failed"] == 1
    assert "secret" not in text
    documented = set(re.findall(r"\bonelock_[a-z_]+", (SOURCE / "docs/monitoring.md").read_text()))
    assert documented - {"onelock_config"} == {name for name, *_ in samples}


def test_metrics_create_no_job_table_and_show_an_outage(home):
    assert read_samples(onelock("metrics").stdout)["onelock_keys_held",] == 0
    assert not list(Path(home).rglob("*jobs*"))
    down = onelock("metrics", "--store", "redis://127.0.0.1:1")
    assert (down.returncode, read_samples(down.stdout)) == (69, {("onelock_up",): 0})


def on_terminal(words, last_words):
    ours, theirs = pty.openpty()
    with subprocess.Popen([ONELOCK, *words], stdin=theirs, stdout=theirs, start_new_session=True) as process:
        shown = ""
        while last_words not in shown and select.select([ours], [], [], TEST_TIMEOUT)[0]:
            shown += os.read(ours, 65536).decode()
        os.write(ours, b"q")
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0 and last_words in shown
    return re.sub(r"\x1b\[[?\d]*[a-zA-Z]", "", shown)


def test_the_tables_fit_a_terminal_and_top_ends_at_q(busy_store):
    top = on_terminal(["top"], "mail")
    assert "secret:key" in top and "exit 3" in top and "(paused)" in top
    others = on_terminal(["ls"], "l...") + on_terminal(["jobs", "ls", "--state", "any"], "status 65")
    assert max(map(len, (top + others).splitlines())) <= 80
    assert "secret:key" in onelock("top").stdout
