"""The clients that run empty jobs on PostgreSQL."""

import asyncio
import atexit
import time
from typing import Protocol

import onelock


class Queue(Protocol):
    def add(self, count: int) -> None: ...

    def work(self, workers: int) -> None:
        """Runs every job that is due."""

    def count_done(self) -> int: ...


class OnelockQueue:
    def __init__(self, url: str) -> None:
        self.store = onelock.open(url)
        self.empty = self.store.job("python")(lambda payload: None)

    def add(self, count: int) -> None:
        self.empty.add_many([None] * count)

    def work(self, workers: int) -> None:
        self.store.work(workers=workers, drain=True)

    def count_done(self) -> int:
        return sum(counts.done for counts in self.store.job_counts() if counts.type == "python")


class ProcrastinateQueue:
    """Its handler is async, which is its faster kind."""

    def __init__(self, url: str) -> None:
        import procrastinate

        async def empty() -> None:
            pass

        self.run = asyncio.new_event_loop().run_until_complete
        self.app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=url))
        self.empty = self.app.task(name="empty")(empty)
        self.run(self.app.connector.open_async())
        atexit.register(lambda: self.run(self.app.connector.close_async()))
        self.run(self.app.schema_manager.apply_schema_async())

    def add(self, count: int) -> None:
        self.run(self.empty.batch_defer_async(*[{}] * count))

    def work(self, workers: int) -> None:
        self.run(self.app.run_worker_async(wait=False, concurrency=workers, install_signal_handlers=False))

    def count_done(self) -> int:
        query = "SELECT count(*) AS done FROM procrastinate_jobs WHERE status = 'succeeded'"
        return self.run(self.app.connector.execute_query_one_async(query))["done"]


QUEUES = {"onelock-python-jobs": OnelockQueue, "procrastinate": ProcrastinateQueue}


def handle_queue_request(queue: Queue, words: list[str]) -> str:
    match words:
        case ["add", count]:
            queue.add(int(count))
            return "added"
        case ["work", _, workers]:
            before, began = queue.count_done(), time.monotonic()
            queue.work(int(workers))
            elapsed = time.monotonic() - began
            return f"{queue.count_done() - before} {elapsed * 1e6:.0f}"
        case ["count", "done"]:
            return str(queue.count_done())
    raise ValueError(f"no such request: {words}")
