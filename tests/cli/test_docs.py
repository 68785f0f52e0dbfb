"""The manual: its examples work, its links lead somewhere, and its table of stores is the drivers' own."""

import json
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, TEST_TIMEOUT, onelock

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").rglob("*.md"))]


JSON_KEYS = {
    "No polling": "wakes",
    "FIFO order": "queues",
    "Shared locks": "shares",
    "Shows the holder": "describes",
    "Lists locks": "lists",
    "Guards results": "guards_results",
    "Jobs": "jobs",
    "Tickets": "tickets",
}


def blocks(language, pages=PAGES):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in pages
        for number, text in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
        )
    ]


def pages_named(*names):
    return [SOURCE / "docs" / f"{name}.md" for name in names]


def run_with_stubs(script):
    """Replaces each program that an example wraps with a stub, and checks that each stub has run."""
    script = script.replace("/usr/local/bin/onelock", "onelock").replace("/usr/local/bin/", "./")
    programs = set(re.findall(r"\./[\w.]+", script))
    Path("ran").touch()
    for program in programs:
        Path(program).write_text('#!/bin/sh\necho "$0" >> ran\n')
        Path(program).chmod(0o755)
    subprocess.run(["sh", "-ec", script], check=True, timeout=TEST_TIMEOUT, start_new_session=True)
    assert set(Path("ran").read_text().split()) == programs


@pytest.mark.parametrize("text", blocks("c", pages_named("guide", "transactions", "schedules")))
def test_c_compiles(text):
    clients = subprocess.check_output(["pkg-config", "--cflags", "libpq"], text=True).split()
    command = [os.environ.get("CC", "cc"), "-std=c11", "-Wall", "-Werror", f"-I{SOURCE}/include", *clients]
    subprocess.run([*command, "-xc", "-c", "-"], input=text, text=True, check=True)


@pytest.mark.parametrize(
    "text", blocks("sh", pages_named("guide", "command", "once", "jobs", "schedules", "monitoring"))
)
def test_shell_runs(text):
    run_with_stubs(text)


def test_the_readmes_commands_run_on_redis(redis):
    (script,) = (block.values[0] for block in blocks("sh", PAGES[:1]) if "redis://" in block.values[0])
    run_with_stubs(script.replace("6379", str(redis.port)))


@pytest.mark.parametrize("text", blocks("crontab"))
def test_a_crontab_line_runs_once_in_its_period(text):
    # A rare time, so that the period does not end between the two calls.
    run_with_stubs(re.sub(r"--cron '.*?'", "--cron '0 0 29 2 *'", text).split(maxsplit=5)[5] * 2)
    assert len(Path("ran").read_text().split()) == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_man_page_has_every_option():
    manual = (SOURCE / "docs/man/onelock.1").read_text().replace("\\-", "-")
    for words in (
        ["run"],
        ["once"],
        ["schedule"],
        ["check"],
        ["acquire"],
        ["ls"],
        ["rows"],
        ["jobs"],
        ["jobs", "add"],
        ["jobs", "work"],
    ):
        options = set(re.findall(r"--[a-z][a-z-]+", onelock(*words, "--help").stdout))
        assert options and {option for option in options if option not in manual} == set()


def test_each_stores_page_has_the_same_outline():
    pages = set((SOURCE / "docs/stores").glob("*.md")) - {SOURCE / "docs/stores/README.md"}
    outlines = {tuple(re.findall(r"^## (.*)", page.read_text(), re.M)) for page in pages}
    assert outlines == {("Hazards", "URL", "How a lock is held", "Tokens", "Promises", "Limits")}


def test_the_table_of_stores_is_what_the_drivers_declare(home):
    lines = (SOURCE / "docs/stores/README.md").read_text().splitlines()
    heading, *rows = (line.strip("| ").split(" | ") for line in lines if line.startswith(("| Store", "| [`")))
    schemes = set()
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{refusing.getsockname()[1]}"
        addresses = {"memory": "", "file": home, "mysql": f"{host}/db"}
        for row in rows:
            scheme, options = re.search(r"`(\w+)://\??(.*)`", row[0]).groups()
            schemes.add(scheme)
            url = f"{scheme}://{addresses.get(scheme, host)}?timeout=100ms&{options}"
            declared = json.loads(onelock("doctor", "--json", "--store", url).stdout)["features"]
            declared["jobs"] = "has no jobs" not in onelock("jobs", "ls", "--store", url).stderr
            printed = {JSON_KEYS.get(name): cell == "yes" for name, cell in zip(heading, row, strict=False)}
            assert {name: printed[name] for name in declared} == declared, row[0]
    modules = {module.stem for module in BUILD.glob("lib/onelock-*/*.so")}
    assert schemes == (modules - {"sha256", "sqlite", "rediss", "memcacheds"}) | {"memory", "file"}
