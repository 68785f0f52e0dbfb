"""Bash completion, by pressing Tab in a real shell, and against the command's own help."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest
from harness import SOURCE, TEST_TIMEOUT, onelock

SCRIPT = SOURCE / "src/cli/completion.bash"


def offers(*words: str) -> list[str]:
    script = '. "$0"; COMP_WORDS=(onelock "$@"); COMP_CWORD=$#; _onelock; echo "${COMPREPLY[@]}"'
    return subprocess.check_output(["bash", "-uc", script, SCRIPT, *words], text=True).split()


def after_tab(typed: str, setup: str) -> str:
    """Ctrl-T prints the line as it stands."""
    Path("rc").write_text(
        f"""{setup}\n. '{SCRIPT}'\nbind -x '"\\C-t": echo "<<$READLINE_LINE>>"'\nPS1=ready"""
    )
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", "bash", "--rcfile", "rc", "-i"]
    environment = {**os.environ, "INPUTRC": "/dev/null", "TERM": "dumb"}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as shell:

        def read_until(pattern: str) -> str:
            seen = ""
            while not (found := re.search(pattern, seen)):
                assert select.select([ours], [], [], TEST_TIMEOUT)[0], seen
                seen += os.read(ours, 4096).decode()
            return found[1]

        try:
            read_until("(ready)")
            os.write(ours, f"{typed}\t\x14".encode())
            return read_until("<<(.*)>>")
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.parametrize(
    "setup", ["", ". /usr/share/bash-completion/bash_completion"], ids=["bare", "library"]
)
@pytest.mark.parametrize(
    ("typed", "added"),
    [
        ("onelock do", "ctor "),
        ("onelock --store redis://u:p@host:1?ttl=2s jobs wo", "rk "),
        ("onelock jobs work mail --dr", "ain "),
        ("onelock rows dis", "able "),
        ("onelock run team:42 --max", "-hold "),
        ("onelock run --on-loss w", "arn "),
        ("onelock jobs ls --state=fa", "iled "),
        ("onelock ls --store post", "gres://"),
        ("onelock ls --store=etcd:", "//"),
        ("onelock run -nw sta", ""),
        ("onelock run jobs wo", ""),
        ("onelock run team:42 -- dpkg-shlibde", "ps "),
        ("onelock run team:42 -- cat some-", "file "),
        ("onelock jobs add mail -- dpkg-shlibde", ""),
    ],
)
def test_tab(setup: str, typed: str, added: str) -> None:
    Path("some-file").touch()
    assert after_tab(typed, setup) == typed + added


def described_in(*group: str) -> set[str]:
    """The subcommands that the help lists, or shows in its usage."""
    text = onelock(*group, "--help").stdout
    in_usage = re.findall(rf"onelock {group[0]} ([a-z|]+)", text) if group else []
    return {*re.findall(r"^  ([a-z]+)  ", text, re.M), *"|".join(in_usage).split("|")} - {""}


@pytest.mark.parametrize("group", [[], ["jobs"], ["rows"]])
def test_every_subcommand_is_offered(group: list[str]) -> None:
    assert set(offers(*group, "")) == described_in(*group) != set()


def test_the_options_offered_are_those_that_the_command_takes() -> None:
    leaves = [[word, *more.split()] for word in offers("") for more in offers(word, "") or [""]]
    assert ["jobs", "work"] in leaves
    for leaf in leaves:
        offered = set(offers(*leaf, "--")) - {"--help"}
        in_help = set(re.findall(r"--[a-z][a-z-]+", onelock(*leaf, "--help").stdout)) - {"--help"}
        for option in offered | in_help:
            value = {"--on-loss": "stop", "--state": "any"}.get(option, "1")
            printed = onelock(*leaf, "--store", "memory://", option, value, stdin=subprocess.DEVNULL).stderr
            refused = f"takes no {option}" in printed or "unknown option" in printed
            assert refused == (option not in offered), (leaf, option, printed)
