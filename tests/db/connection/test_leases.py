import asyncio

from swipewatch.db.connection.leases import with_lease


async def test_one_holder_runs_at_a_time(db):
    events = []

    async def job():
        events.append("start")
        await asyncio.sleep(0.02)
        events.append("end")

    await asyncio.gather(*(with_lease(db, "job", job) for _ in range(3)))
    assert events == ["start", "end"] * 3


async def test_the_lease_of_a_dead_holder_is_taken_over(db):
    await db.fetch("INSERT INTO leases VALUES ('job', gen_random_uuid(), now() + interval '0.1 seconds')")
    assert await with_lease(db, "job", lambda: asyncio.sleep(0, "ran")) == "ran"
