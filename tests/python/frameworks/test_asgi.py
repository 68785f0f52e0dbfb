"""FastAPI: dependencies, pydantic results, the Idempotency-Key middleware, and Prometheus."""

import asyncio
import contextlib
import decimal
import uuid
from typing import Annotated

import anyio
import httpx
import onelock
import prometheus_client
import pydantic
import pytest
from fastapi import Body, Depends, FastAPI, Response
from harness import eventually
from onelock.asgi import IdempotencyMiddleware
from onelock.prometheus import Collector
from support import until


def client_of(app):
    return httpx.AsyncClient(
        transport=httpx.ASGITransport(app, raise_app_exceptions=False), base_url="http://app"
    )


@pytest.mark.parametrize("reentrant", [False, True])
def test_waiters_in_a_dependency_leave_the_pools_threads_to_others(local, reentrant):
    app, inside, seen = FastAPI(), [], []

    def team_lock():
        with local.lock("team", reentrant=reentrant):
            yield

    @app.post("/", dependencies=[Depends(team_lock)])
    def join():
        inside.append(1)
        seen.append(len(inside))
        inside.pop()

    @app.get("/other")
    def other():
        return "served"

    async def main():
        async with client_of(app) as client:
            async with local.lock("team"):
                posts = [asyncio.create_task(client.post("/")) for _ in range(60)]
                await until(lambda: local.status("team").waiter_count == 60)
                assert (await client.get("/other")).json() == "served"
            assert [response.status_code for response in await asyncio.gather(*posts)] == [200] * 60
        assert anyio.to_thread.current_default_thread_limiter().total_tokens == 40

    asyncio.run(main())
    assert seen == [1] * 60


class Account(pydantic.BaseModel):
    id: uuid.UUID
    credit: decimal.Decimal = pydantic.Field(alias="creditLimit")


def test_a_duplicate_gets_a_pydantic_model(local):
    @local.once("{email}")
    def register(email) -> list[Account]:
        return [Account(id=uuid.uuid4(), creditLimit="9.50")]

    assert register("a") == register("a")
    with pytest.raises(onelock.Invalid, match="secret"):
        register(pydantic.SecretStr("a"))


@pytest.mark.parametrize(("action", "run_count"), [("pay", 1), ("crash", 2)])
def test_a_client_that_has_gone_does_not_repeat_its_request(local, action, run_count):
    app, runs = FastAPI(), []

    @app.post("/{action}")
    async def act(action: str):
        runs.append(action)
        return {"pay": "paid"}[action]

    async def receive():
        return {"type": "http.request"}

    async def gone(message):
        raise ConnectionResetError

    middleware = IdempotencyMiddleware(app, local, user=lambda scope: 7)
    scope = {"type": "http", "method": "POST", "path": f"/{action}", "query_string": b""}
    for _ in range(2):
        with contextlib.suppress(OSError, KeyError):
            asyncio.run(middleware({**scope, "headers": [(b"idempotency-key", b"k")]}, receive, gone))
    assert len(runs) == run_count


def payments(store, **options):
    app, runs, proceed = FastAPI(), [], asyncio.Event()
    user = lambda scope: dict(scope["headers"]).get(b"x-user")  # noqa: E731
    app.add_middleware(IdempotencyMiddleware, store=store, user=user, **options)

    @app.post("/{action}")
    async def pay(action: str, amount: Annotated[int, Body()], response: Response):
        runs.append(action)
        if action == "slow":
            await proceed.wait()
        if action == "crash":
            raise KeyError
        response.status_code = {"refuse": 402, "throttle": 429}.get(action, 201)
        response.set_cookie("session", "secret")
        return {"run": len(runs), "padding": "x" * (2**19 if action == "large" else 0)}

    client = client_of(app)

    def post(action="pay", key='"k"', user="ann", amount=5):
        headers = {"Idempotency-Key": key, "X-User": user}
        return client.post(
            f"/{action}", json=amount, headers={k: v for k, v in headers.items() if v is not None}
        )

    return post, runs, proceed


def test_a_retry_gets_the_same_response_and_no_other_user_does(local):
    async def main():
        post, runs, _ = payments(local)
        first, retry = await post(), await post(key="k")
        assert (retry.status_code, retry.content) == (201, first.content)
        assert retry.headers["idempotent-replayed"] == "true" and "idempotent-replayed" not in first.headers
        assert "set-cookie" in first.headers and "set-cookie" not in retry.headers
        others = [await post(user="bob"), await post(user=None), await post(user=None), await post(key=None)]
        assert [response.json()["run"] for response in others] == [2, 3, 4, 5]
        assert [(await post(**change)).status_code for change in ({"amount": 6}, {"action": "other"})] == [
            422,
            422,
        ]

    asyncio.run(main())


@pytest.mark.parametrize(
    ("action", "statuses", "run_count"),
    [
        ("refuse", [402, 402], 1),
        ("throttle", [429, 429], 2),
        ("crash", [500, 500], 2),
        ("large", [201, 410], 1),
    ],
)
@pytest.mark.filterwarnings("ignore::onelock.NotKeptWarning")
def test_only_a_request_that_was_not_carried_out_runs_again(local, action, statuses, run_count):
    async def main():
        post, runs, _ = payments(local)
        assert [(await post(action)).status_code for _ in statuses] == statuses and len(runs) == run_count

    asyncio.run(main())


def test_the_drafts_errors(local, redis):
    async def main():
        post, runs, proceed = payments(local, required=True, max_body=5)
        first = asyncio.create_task(post("slow"))
        await until(lambda: runs)
        refused = [await post("slow"), await post(key=None), await post(key='"'), await post(amount=10**6)]
        proceed.set()
        assert (await first).status_code == 201
        redis.stop()
        with local.override(f"{redis.url}?timeout=100ms"):
            refused.append(await post())
        assert [response.json()["status"] for response in refused] == [409, 400, 400, 413, 503] and len(
            runs
        ) == 1

    asyncio.run(main())


def test_prometheus_counts_waits_losses_and_jobs():
    registry = prometheus_client.CollectorRegistry()
    with onelock.open() as store:
        registry.register(Collector(store, jobs=True))
        store.job("mail")(lambda payload: None).add()
        with pytest.raises(onelock.Lost), store.lock("secret-key"):
            store.break_lock("secret-key")
        eventually(lambda: registry.get_sample_value("onelock_hold_seconds_count") == 1)
        assert registry.get_sample_value("onelock_wait_seconds_count", {"outcome": "granted"}) == 1
        assert registry.get_sample_value("onelock_losses_total") == 1
        assert registry.get_sample_value("onelock_jobs", {"type": "mail", "state": "due"}) == 1
        assert b"secret-key" not in prometheus_client.generate_latest(registry)
