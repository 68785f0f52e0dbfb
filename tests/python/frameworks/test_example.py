"""examples/fastapi: concurrent requests to two workers, of which one is killed."""

import contextlib
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import onelock
from databases import ask, store_url
from harness import SOURCE, TEST_TIMEOUT, eventually
from support import running


def rows(statement):
    return ask("postgres", statement)


def test_the_data_stays_right(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", store_url("postgres").rstrip("&"))
    with contextlib.ExitStack() as stack:
        client = stack.enter_context(httpx.Client(timeout=TEST_TIMEOUT, trust_env=False))
        store = stack.enter_context(onelock.open(store_url("postgres")))
        workers = {}
        for _ in range(2):
            with socket.create_server(("127.0.0.1", 0)) as reserved:
                port = str(reserved.getsockname()[1])
            options = [
                "--app-dir",
                str(SOURCE / "examples/fastapi"),
                "--port",
                port,
                "--log-level",
                "warning",
            ]
            process = stack.enter_context(running(sys.executable, "-m", "uvicorn", *options, "service:app"))
            workers[f"http://127.0.0.1:{port}"] = process

        def leader_seen_by(url):
            with contextlib.suppress(httpx.TransportError):
                return client.get(f"{url}/leader").json()["pid"]

        eventually(lambda: all(map(leader_seen_by, workers)))
        first_leader = store.status("leader").holder.pid
        (victim,) = (process for process in workers.values() if process.pid == first_leader)

        def post(number, path):
            """Tries one worker and then the other, as a load balancer would."""
            for url in list(workers)[:: 1 if number % 2 else -1]:
                with contextlib.suppress(httpx.TransportError):
                    response = client.post(url + path)
                    assert response.status_code in (200, 409), response.text
                    return response.json()
            raise AssertionError("no worker answered")

        paths = [
            path
            for user in range(30)
            for path in [f"/accounts?email={user}@example.org", f"/members/{user}/loans?amount=5"] * 3
            + [f"/teams/{team}/members/{user % 10}" for team in (user % 8, (user + 3) % 8)]
        ]
        with ThreadPoolExecutor(12) as pool:
            answers = [pool.submit(post, number, path) for number, path in enumerate(paths)]
            answers[len(paths) // 3].result()
            victim.kill()
            accounts = {
                (path, each.result()["id"]) for path, each in zip(paths, answers, strict=True) if "@" in path
            }

        assert len(accounts) == 30 and rows("SELECT count(*) FROM accounts") == [30]
        assert rows("SELECT member FROM loans ORDER BY member") == list(range(30))
        assert rows("SELECT max(n) FROM (SELECT count(*) n FROM members GROUP BY team) counts") == [3]
        assert rows("SELECT max(n) FROM (SELECT count(*) n FROM members GROUP BY member) counts")[0] <= 5
        eventually(lambda: rows("SELECT count(*) FROM loans WHERE score IS NULL") == [0])
        eventually(lambda: (holder := store.status("leader").holder) and holder.pid not in (0, first_leader))
        assert [history.key for history in store.histories()] == ["close-old-loans"]
