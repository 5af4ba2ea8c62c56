import asyncio
import socket
from urllib.parse import quote

import asyncpg
import pytest

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.urls import read_url
from swipewatch.domain.problems import Refusal, Unavailable
from tests.databases import run_sql


async def test_a_host_that_never_answers_is_passed_over(settings):
    live = {"port": 5432} | read_url(settings.database_url)
    login = ":".join(quote(live[part], safe="") for part in ("user", "password") if part in live)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        both = f"127.0.0.1:{silent.getsockname()[1]},{quote(live['host'], safe='')}:{live['port']}"
        url = f"postgresql://{login}@{both}/{live['dbname']}?connect_timeout=1"
        async with Database.open(settings.model_copy(update={"database_url": url})) as db:
            assert (await db.fetch("SELECT current_database()"))[0][0] == live["dbname"]


async def test_a_connection_lost_between_statements_is_an_outage_and_is_replaced(db, settings):
    async def interrupted():
        async with db.snapshot() as connection:
            run_sql(settings, "SELECT pg_terminate_backend(%s::integer, 5000)", connection.get_server_pid())
            await db.fetch("SELECT pg_sleep(0.05)")
            await connection.fetch("SELECT 1")

    with pytest.raises(Unavailable):
        await interrupted()
    async with db.snapshot() as connection:
        assert await connection.fetchval("SELECT 1") == 1


async def test_a_connection_that_ends_before_the_loop_can_notice_is_an_outage(db, settings):
    async def interrupted(turns):
        async with db.connection() as connection:
            run_sql(settings, "SELECT pg_terminate_backend(%s::integer, 5000)", connection.get_server_pid())
            for _ in range(turns):
                await asyncio.sleep(0)
            await connection.fetch("SELECT 1")

    for turns in range(6):
        with pytest.raises(Unavailable):
            await interrupted(turns)


async def test_a_mistake_in_a_call_is_not_taken_for_an_outage(db):
    with pytest.raises(asyncpg.InterfaceError, match="argument"):
        await db.fetch("SELECT $1::int")


async def test_a_report_past_the_time_limit_is_refused_by_name(settings):
    async with Database.open(settings.model_copy(update={"statement_seconds": 0.05})) as db:
        with pytest.raises(Refusal, match=r"limit of 0\.05 seconds"):
            async with db.snapshot() as connection:
                await connection.fetch("SELECT pg_sleep(10)")
