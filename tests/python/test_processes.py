"""Signals, forks, servers, and programs in other languages."""

import multiprocessing
import os
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import BUILD, SLEEPER, TEST_TIMEOUT, eventually, pid_in, shell, status
from harness import onelock as command
from onelock import Store
from support import await_waiter, is_free, python, running

WAITS = {
    "with": "with store.lock('a', 'key', wait=None): pass",
    "locked": "store.locked('key', wait=None)(lambda: 1)()",
    "once": "store.once('key', wait=None)(lambda: 1)()",
    "async with": "async def main():\n  async with store.lock('a', 'key'): pass\n asyncio.run(main())",
    "async once": "async def main(): pass\n asyncio.run(store.once('key', wait=None)(main)())",
}


@pytest.mark.parametrize("form", WAITS)
def test_ctrl_c_ends_a_wait(store: Store, form: str) -> None:
    script = f"try:\n {WAITS[form]}\nexcept KeyboardInterrupt:\n print('interrupted', flush=True)\n input()"
    with store.lock("key"), running(*python(script)) as waiter:
        await_waiter("key")
        waiter.send_signal(signal.SIGINT)
        assert waiter.stdout.readline() == "interrupted\n"
        eventually(lambda: status("key")["waiters"] == 0 and is_free(store, "a"))


@pytest.mark.parametrize("decorator", ["locked", "once"])
def test_an_interrupt_at_any_moment_leaves_nothing_held(store: Store, decorator: str) -> None:
    script = f"""
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
work = store.{decorator}('key')(lambda: 1 / 0)
def repeat(delay):
    signal.setitimer(signal.ITIMER_REAL, delay)
    while True:
        try: work()
        except ZeroDivisionError: pass
other_store, interrupts = onelock.open(), []
for turn in range(1, 200):
    try: repeat(turn * 3e-6)
    except KeyboardInterrupt as interrupt: interrupts.append(interrupt)  # so the collector cannot release
    with other_store.lock('key', wait=10): pass
print(len(interrupts))"""
    assert subprocess.check_output(python(script), text=True, timeout=3 * TEST_TIMEOUT) == "199\n"


def test_a_handler_that_returns_lets_the_wait_continue(store: Store) -> None:
    script = """
import signal
signal.signal(signal.SIGUSR1, lambda *_: print('handled', flush=True))
with store.lock('key'): print('entered')"""
    with running(*python(f"input()\n{script}")) as waiter:
        with store.lock("key"):
            print(file=waiter.stdin, flush=True)
            await_waiter("key")
            waiter.send_signal(signal.SIGUSR1)
            assert waiter.stdout.readline() == "handled\n"
        assert waiter.stdout.readline() == "entered\n"


def test_a_handler_can_close_the_store(store: Store) -> None:
    script = """
import signal
signal.signal(signal.SIGTERM, lambda *_: store.close())
try:
    with store.lock('key', wait=None): pass
except onelock.Cancelled: print('cancelled')"""
    with store.lock("key"), running(*python(script)) as waiter:
        await_waiter("key")
        waiter.terminate()
        assert waiter.communicate(timeout=TEST_TIMEOUT)[0] == "cancelled\n"


def test_python_exits_cleanly_while_daemon_threads_wait(store: Store) -> None:
    script = """
import threading
threading.Thread(target=store.locked('a', wait=None)(lambda: 1), daemon=True).start()
threading.Thread(target=store.once('b', wait=None)(lambda: 1), daemon=True).start()
input()"""
    with store.lock("a", "b"), running(*python(script)) as program:
        await_waiter("a")
        await_waiter("b")
        program.communicate("\n", timeout=TEST_TIMEOUT)
        assert program.returncode == 0


def add_up(store: Store, times: int) -> None:
    counter = Path("counter")
    for _ in range(times):
        with store.lock("counter"):
            seen = int(counter.read_text())
            time.sleep(0.001)
            counter.write_text(str(seen + 1))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing_workers_exclude_each_other(store: Store, method: str) -> None:
    Path("counter").write_text("0")
    add_up(store, 1)
    workers = [multiprocessing.get_context(method).Process(target=add_up, args=(store, 25)) for _ in range(4)]
    with store.lock("parent's"):
        for worker in workers:
            worker.start()
        add_up(store, 25)
        for worker in workers:
            worker.join(TEST_TIMEOUT)
    assert [worker.exitcode for worker in workers] == [0] * 4
    assert Path("counter").read_text() == "126"


def test_a_forked_child_neither_has_nor_frees_its_parents_lock(store: Store) -> None:
    script = """
@store.once('order:{number}')
async def order(number): return os.getpid()
asyncio.run(order(1))
try:
    with store.lock('key') as lock:
        if os.fork():
            print(os.wait()[1], lock.held, flush=True)
            input()
        assert asyncio.run(order(1)) == os.getppid() and asyncio.run(order(2)) == os.getpid()
        try:
            with store.lock('key', wait=0, reentrant=True): pass
        except onelock.Busy: print('busy', lock.held)
except onelock.Lost:
    store.close()
    print('lost')"""
    with running(*python(script)) as parent:
        assert [parent.stdout.readline() for _ in range(3)] == ["busy False\n", "lost\n", "0 True\n"]
        assert status("key")["pid"] == parent.pid


APPLICATION = """
import os, pathlib, time, onelock
store = onelock.open()
with store.lock("migrate"):
    counter = pathlib.Path("counter")
    counter.write_text("0")

@store.once("request:{name}")
@store.locked("counter")
def count(name):
    seen = int(counter.read_text())
    time.sleep(0.005)
    counter.write_text(str(seen + 1))
    return seen

def application(request, respond):
    respond("200 OK", [])
    return [f"{os.getpid()} {count(request['PATH_INFO'])}".encode()]
"""


def test_gunicorn_with_preload(store: Store) -> None:
    Path("site_under_test.py").write_text(APPLICATION)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        base = f"http://127.0.0.1:{listener.getsockname()[1]}"

        def get(name: int) -> list[int]:
            with direct.open(f"{base}/{name}", timeout=TEST_TIMEOUT) as response:
                return [int(word) for word in response.read().split()]

        options = ["--preload", "--workers", "4", "--bind", f"fd://{listener.fileno()}", "site_under_test"]
        with subprocess.Popen(
            ["setpriv", "--pdeathsig", "TERM", "gunicorn", *options], pass_fds=[listener.fileno()]
        ) as server:
            try:
                eventually(lambda: get(0)[0] != get(0)[0])
                with ThreadPoolExecutor(8) as pool:
                    answers = list(pool.map(get, [name for name in range(40) for _ in range(3)]))
            finally:
                server.terminate()
    assert server.returncode == 0
    assert len({pid for pid, _ in answers} - {server.pid}) > 1
    numbers = [number for _, number in answers]
    assert numbers[::3] == numbers[1::3] == numbers[2::3]
    assert sorted(numbers[::3]) == list(range(40))


def test_the_command_keeps_python_out_and_python_the_command(
    store: Store, start: Callable[..., subprocess.Popen[str]]
) -> None:
    with store.lock("key") as lock:
        assert command("run", "-n", "key", "--", "true").returncode == 75
    assert int(command("run", "-n", "key", *shell("echo $ONELOCK_TOKEN")).stdout) > lock.token
    start("run", "key", *SLEEPER)
    sleeper = pid_in("pid")
    assert not is_free(store, "key")
    os.kill(sleeper, signal.SIGTERM)
    with store.lock("key") as lock:
        assert lock.held


def test_python_c_and_the_command_share_a_counter(store: Store) -> None:
    Path("counter").write_text("0")
    add_one = "seen=$(cat counter); sleep 0.001; echo $((seen + 1)) > counter"
    loop = f"for _ in $(seq 20); do onelock run counter -- sh -c '{add_one}' || exit; done"
    with running(str(BUILD / "tests/add_up"), "100") as in_c, running("sh", "-c", loop) as in_shell:
        add_up(store, 100)
        assert (in_c.wait(TEST_TIMEOUT), in_shell.wait(TEST_TIMEOUT)) == (0, 0)
    assert int(Path("counter").read_text()) == 220


@pytest.mark.parametrize("form", WAITS)
def test_ctrl_c_ends_a_wait_for_a_silent_store(monkeypatch: pytest.MonkeyPatch, form: str) -> None:
    script = f"try:\n {WAITS[form]}\nexcept KeyboardInterrupt:\n print('interrupted')"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(TEST_TIMEOUT)
        # Only `once` has to wait for its request to time out.
        timeout = "1s" if "once" in form else "1h"
        monkeypatch.setenv("ONELOCK_STORE", f"redis://127.0.0.1:{silent.getsockname()[1]}?timeout={timeout}")
        with running(*python(script)) as waiter, silent.accept()[0]:
            waiter.send_signal(signal.SIGINT)
            assert waiter.communicate(timeout=TEST_TIMEOUT)[0] == "interrupted\n"
