"""onelock run under an interactive shell."""

import os
import pty
import select
import signal
from pathlib import Path

import pytest
from harness import SLEEPER, alive, eventually, onelock, pid_in, state_of, status

READER = """sh -c 'echo $$ > pid; read line; echo "got:$line"'"""


class Terminal:
    def __init__(self):
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            os.execvp("env", ["env", "--default-signal", "PS1=ready>", "TERM=dumb", "bash", "--norc", "-i"])
        self.unread = ""
        self.expect("ready>")

    def type(self, text):
        os.write(self.fd, text.encode())

    def shows(self, text):
        while select.select([self.fd], [], [], 0)[0]:
            self.unread += os.read(self.fd, 4096).decode()
        return text in self.unread

    def expect(self, text):
        eventually(lambda: self.shows(text))
        before, _, self.unread = self.unread.partition(text)
        return before

    def expect_status(self, number):
        before = self.expect("ready>")
        self.type("echo status=$?.\n")
        self.expect(f"status={number}.")
        self.expect("ready>")
        return before

    def await_foreground(self, pid):
        eventually(lambda: os.tcgetpgrp(self.fd) == pid and state_of(pid) != "T")


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    print(terminal.unread)
    os.close(terminal.fd)
    os.kill(terminal.pid, signal.SIGHUP)
    os.waitpid(terminal.pid, 0)


@pytest.mark.parametrize("line", ["onelock run key -- {}", "onelock run key -- {} | cat"])
def test_the_command_reads_the_terminal(terminal, line):
    terminal.type(line.format(READER) + "\n")
    terminal.await_foreground(pid_in("pid"))
    terminal.type("hello\n")
    terminal.expect("got:hello")
    terminal.expect_status(0)


def test_a_script_has_the_terminal_back_afterwards(terminal):
    Path("script").write_text(f"onelock run key -- stty -echo\n{READER}\n")
    terminal.type("sh script\n")
    pid_in("pid")
    terminal.type("hello\n")
    terminal.expect("got:hello")


@pytest.mark.parametrize("redirection", ["", "< /dev/null"])
def test_ctrl_c_ends_the_command_and_the_script_around_it(terminal, redirection):
    run = f"onelock run key -- sh -c 'echo $$ > pid; exec sleep 60' {redirection}"
    Path("script").write_text(f"{run}\ntouch went-on\n")
    terminal.type("bash script\n")
    pid_in("pid")
    terminal.type("\x03")
    terminal.expect_status(130)
    assert not Path("went-on").exists()
    assert not status("key")["held"]


def test_a_wait_says_where_and_who_and_ctrl_c_ends_it(terminal, start):
    holder = start("run", "key", *SLEEPER)
    pid_in("pid")
    terminal.type("onelock run key -- true\n")
    terminal.expect(os.environ["ONELOCK_STORE"])
    terminal.expect(f"process {holder.pid}")
    terminal.type("\x03")
    terminal.expect_status(130)


@pytest.mark.parametrize("ending", ["", " | cat"])
def test_ctrl_z_and_fg(terminal, ending):
    terminal.type(f"onelock run key -- {READER}{ending}\n")
    command = pid_in("pid")
    terminal.await_foreground(command)
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.expect("ready>")
    assert status("key")["held"]
    terminal.type("fg\n")
    terminal.await_foreground(command)
    terminal.type("again\n")
    terminal.expect("got:again")
    terminal.expect_status(0)


def test_a_background_job_stops_for_input_until_fg(terminal):
    terminal.type(f"set -b; onelock run key -- {READER} &\n")
    terminal.expect("Stopped")
    terminal.type("fg\n")
    terminal.await_foreground(pid_in("pid"))
    terminal.type("now\n")
    terminal.expect("got:now")


def test_ctrl_z_past_the_lease_does_not_resume(store, terminal):
    terminal.type("""onelock run --ttl 1500ms key -- sh -c 'trap "" TERM; echo $$ > pid; exec sleep 60'\n""")
    command = pid_in("pid")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.expect("ready>")
    assert onelock("run", "-w", "15", "key", "--", "true").returncode == 0
    assert not alive(command)
    terminal.type("fg\n")
    assert "lost" in terminal.expect_status(76)
