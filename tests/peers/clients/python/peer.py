"""Speaks the protocol of ../README.md for one of the clients."""

import mmap
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Protocol

import onelock
import redis
from queues import QUEUES, handle_queue_request


class Mutex(Protocol):
    def acquire(self, *, blocking: bool = True) -> bool: ...

    def release(self) -> None: ...


def open_redis_py(address: str) -> Callable[[str], Mutex]:
    client = redis.Redis.from_url(f"redis://{address}")
    client.ping()
    # Without a timeout, a dead holder would keep the lock for ever.
    return lambda key: client.lock(key, timeout=30)


class OnelockMutex:
    """Takes the two halves of a `with` block apart."""

    def __init__(self, store: onelock.Store, key: str) -> None:
        self.store = store
        self.key = key

    def acquire(self, *, blocking: bool = True) -> bool:
        try:
            self.lock = self.store.lock(self.key, wait=None if blocking else 0).__enter__()
        except onelock.Busy:
            return False
        return True

    def release(self) -> None:
        self.lock.__exit__(None, None, None)


def open_onelock(url: str) -> Callable[[str], Mutex]:
    return partial(OnelockMutex, onelock.open(url))


CLIENTS = {"redis-py": open_redis_py, "onelock-python": open_onelock}


def now() -> int:
    return time.time_ns() // 1000


def adder(work: int, path: str) -> Callable[[], None]:
    with open(path, "r+b") as file:
        counter = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")

    def add() -> None:
        seen = counter[0]
        done = now() + work
        while now() < done:
            pass
        counter[0] = seen + 1

    return add


def loop(mutex: Mutex, start: int, until: int, work: Callable[[], None]) -> tuple[int, int, int]:
    grants = in_window = worst = 0
    while (asked := now()) < until:
        mutex.acquire()
        granted = now()
        work()
        mutex.release()
        grants += 1
        if granted >= start:
            in_window += granted < until
            worst = max(worst, granted - asked)
    return grants, in_window, worst


def run(mutexes: list[Mutex], start: int, until: int, work: Callable[[], None]) -> str:
    with ThreadPoolExecutor(len(mutexes)) as threads:
        tallies = threads.map(lambda mutex: loop(mutex, start, until, work), mutexes)
        grants, in_window, worst = zip(*tallies, strict=True)
    return f"{sum(grants)} {sum(in_window)} {max(worst)}"


def handle(words: list[str], new_mutex: Callable[[str], Mutex], kept_mutex: Callable[[str], Mutex]) -> str:
    match words:
        case ["try" | "lock" as request, key]:
            return "held" if kept_mutex(key).acquire(blocking=request == "lock") else "busy"
        case ["unlock", key]:
            kept_mutex(key).release()
            return "free"
        case ["spread", key, threads, start, until]:
            mutexes = [new_mutex(f"{key}:{thread}") for thread in range(int(threads))]
            return run(mutexes, int(start), int(until), lambda: None)
        case ["contend", key, threads, start, until, work, path]:
            mutexes = [new_mutex(key) for _ in range(int(threads))]
            return run(mutexes, int(start), int(until), adder(int(work), path))
    raise ValueError(f"no such request: {words}")


def main(client: str, address: str) -> None:
    if client in QUEUES:
        answer = partial(handle_queue_request, QUEUES[client](address))
    else:
        new_mutex = CLIENTS[client](address)
        answer = partial(handle, new_mutex=new_mutex, kept_mutex=cache(new_mutex))
    print("ready", flush=True)
    for line in sys.stdin:
        print(answer(line.rstrip("\n").split(" ")), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
