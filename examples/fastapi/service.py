"""A service that is right on any number of workers. Its data, locks and jobs are in PostgreSQL."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any

import onelock
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy import make_url, text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

TEAM_SIZE = 3
TEAMS_PER_USER = 5
TABLES = [
    "members (team int, member int, PRIMARY KEY (team, member))",
    "loans (id serial PRIMARY KEY, member int, amount int, score int,"
    " open bool DEFAULT true, made date DEFAULT now())",
    "accounts (id serial PRIMARY KEY, email text UNIQUE)",
]

store = onelock.open(os.environ["DATABASE_URL"], ttl=5)
engine = create_async_engine(make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg"))


async def new_session() -> AsyncIterator[AsyncSession]:
    async with AsyncSession(engine) as session:
        yield session


Session = Annotated[AsyncSession, Depends(new_session)]


async def run_alone(statement: str, **values: object) -> Any:
    """Runs one statement in its own transaction, and returns its first value."""
    async with engine.begin() as connection:
        result = await connection.execute(text(statement), values)
        return result.scalar() if result.returns_rows else None


@store.job("score-loan")
async def score_loan(loan: int) -> None:
    # A job may run twice, so its effect must be the same each time.
    await run_alone("UPDATE loans SET score = amount % 100 WHERE id = :loan", loan=loan)


@store.cron("close-old-loans", "0 3 * * *", tz="Europe/Berlin", attempts=3)
async def close_old_loans() -> None:
    await run_alone("UPDATE loans SET open = false WHERE made < now() - interval '30 days'")


async def report_while_leading() -> None:
    while True:
        with suppress(onelock.Lost):
            async with store.leader("leader"):
                while True:
                    logging.info(
                        "%s loans are open", await run_alone("SELECT count(*) FROM loans WHERE open")
                    )
                    await asyncio.sleep(60)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with store.lock("migrate"):
        for table in TABLES:
            await run_alone(f"CREATE TABLE IF NOT EXISTS {table}")
    reporter = asyncio.create_task(report_while_leading())
    async with store.worker():
        yield
    reporter.cancel()
    await asyncio.wait([reporter])


app = FastAPI(lifespan=lifespan)


@app.exception_handler(onelock.Busy)
@app.exception_handler(onelock.Unavailable)
async def ask_for_a_retry(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": "try again"}, 503, {"Retry-After": "1"})


@app.post("/teams/{team}/members/{member}")
async def join_team(team: int, member: int, session: Session) -> None:
    ids = {"team": team, "member": member}
    async with store.transaction(session, f"user:{member}", f"team:{team}", max_hold=10):
        if await session.scalar(text("SELECT count(*) FROM members WHERE team = :team"), ids) >= TEAM_SIZE:
            raise HTTPException(409, "the team is full")
        if (
            await session.scalar(text("SELECT count(*) FROM members WHERE member = :member"), ids)
            >= TEAMS_PER_USER
        ):
            raise HTTPException(409, "the user is in too many teams")
        await session.execute(text("INSERT INTO members VALUES (:team, :member) ON CONFLICT DO NOTHING"), ids)


@app.post("/members/{member}/loans")
async def apply_for_loan(member: int, amount: int, session: Session) -> dict[str, int]:
    values = {"member": member, "amount": amount}
    async with store.transaction(session, f"apply:{member}"):
        if await session.scalar(text("SELECT count(*) FROM loans WHERE member = :member AND open"), values):
            raise HTTPException(409, "an application is already open")
        insert = text("INSERT INTO loans (member, amount) VALUES (:member, :amount) RETURNING id")
        loan = await session.scalar(insert, values)
        await score_loan.add_async(loan, connection=session)
    return {"id": loan}


class Account(BaseModel):
    id: int
    email: str


async def find_account(email: str) -> Account | None:
    """Finds the work of a worker that died after its commit."""
    found = await run_alone("SELECT id FROM accounts WHERE email = :email", email=email)
    return None if found is None else Account(id=found, email=email)


@app.post("/accounts")
@store.once("register:{email}", probe=find_account)
async def register(email: str) -> Account:
    made = await run_alone("INSERT INTO accounts (email) VALUES (:email) RETURNING id", email=email)
    return Account(id=made, email=email)


@app.get("/leader")
def leader() -> dict[str, object]:
    holder = store.status("leader").holder
    return {"host": holder and holder.host, "pid": holder and holder.pid}
