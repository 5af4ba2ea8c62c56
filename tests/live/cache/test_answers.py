import asyncio
import os
import random
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest

from swipewatch.limits import Limits
from swipewatch.live.cache.answers import Answer, Cache
from swipewatch.live.cache.redis_store import RedisStore
from tests import databases
from tests.databases import run_sql
from tests.factories import sent
from tests.serving import bearer, serving, until

COUNT = "query ($where: TransactionFilter) { activity(where: $where) { metrics { count fraudCount } } }"
MARCH = {"from": "2024-03-01T00:00:00Z", "to": "2024-04-01T00:00:00Z"}


async def look(api, where=MARCH, **options):
    response = await api.post(COUNT, {"where": where}, **options)
    return response.headers["x-cache"], *response.json()["data"]["activity"]["metrics"].values()


async def in_redis(own_redis):
    async def stored():
        return own_redis.client.dbsize()

    await until(stored)


async def test_a_past_range_stays_cached_until_a_late_row_or_label_falls_in_it(api, record):
    await record(sent(id="a"))
    assert await look(api) == ("miss", 1, 0)
    await record(sent(occurredAt=datetime.now(UTC)), sent(occurredAt="2024-04-01T00:00:00Z"))
    assert await look(api) == ("hit", 1, 0)
    await record(sent(occurredAt="2024-03-31T23:59:59.999999Z"))
    assert await look(api) == ("miss", 2, 0)
    await api.ask('mutation { labelTransactions(ids: ["a"], label: FRAUD) { errors { code } } }')
    assert await look(api) == ("miss", 2, 1)
    assert await look(api) == ("hit", 2, 1)


async def test_a_past_range_stays_cached_while_todays_traffic_raises_alerts(api):
    await api.flag_all()
    await look(api)
    await api.record(sent(occurredAt=datetime.now(UTC)))
    assert await look(api) == ("hit", 0, 0)


async def test_an_answer_that_read_the_clock_lapses_with_no_write(api):
    await api.record(sent(occurredAt=datetime.now(UTC) - timedelta(seconds=58)))
    assert (await look(api, {"last": "60s"}))[1] == 1

    async def slid_out():
        return (await look(api, {"last": "60s"}))[1] == 0

    await until(slid_out)


async def test_an_answer_that_used_a_list_does_not_outlive_an_item(api):
    await api.record(sent(merchant="m"))
    await api.ask('mutation { saveList(name: "watch", items: []) { errors { code } } }')
    soon = datetime.now(UTC).replace(microsecond=100_000) + timedelta(seconds=2)
    await api.ask(
        f"""mutation {{ addListItems(name: "watch", items: ["m"], expiresAt: "{soon.isoformat()}") {{
            __typename }} }}"""
    )

    async def expired():
        listed = run_sql(api.settings, "SELECT key FROM list_items WHERE expires_at > now()")
        _, count, _ = await look(api, {"condition": "merchant in lists.watch"})
        assert listed or not count
        return not listed

    await until(expired)


async def test_cached_answers_equal_fresh_ones_under_random_writes(api, settings, ask):
    chance = random.Random(5)
    days = [f"2024-03-{day:02}T00:00:00Z" for day in range(1, 6)]
    documents = [
        f'{{ activity(where: {{from: "{start}", to: "{end}"{also}}}) {{ {fields} }} }}'
        for start, end in pairwise(days)
        for also, fields in [
            ("", "metrics { count fraudCount declinedCount }"),
            ("", 'series(every: DAY, rolling: "2d") { metrics { count } }'),
            ("", "transactions(first: 2) { nodes { id card { activity { metrics { count } } } } }"),
            (", cardHas: {label: FRAUD}", "metrics { count }"),
        ]
    ] + ['{ merchant(name: "m2") { name } }', '{ card(id: "c1") { network } }']
    hits = 0
    for number in range(12):
        fields = {"card": f"c{chance.randrange(3)}", "merchant": f"m{number // 4}", "network": f"N{number}"}
        old = f'ids: ["r{chance.randrange(number + 1)}"]'
        await api.record(sent(id=f"r{number}", occurredAt=chance.choice(days), **fields))
        change = chance.choice(
            [f"labelTransactions({old}, label: FRAUD)", f"setTransactionStatus({old}, status: DECLINED)"]
        )
        await ask(f"mutation {{ {change} {{ errors {{ code }} }} }}")
        for document in documents:
            response = await api.post(document)
            if response.headers["x-cache"] == "hit":
                hits += 1
                assert response.json() == {"data": await ask(document)}, document
    assert hits > 20


async def test_roles_and_errors_share_nothing(api):
    key = await api.new_key("VIEWER")
    await look(api)
    assert (await look(api, headers=bearer(key)))[0] == "miss"
    for _ in range(2):
        refused = await api.post('{ activity { transactions(first: 1, after: "x") { nodes { id } } } }')
        assert (refused.headers["x-cache"], "errors" in refused.json()) == ("miss", True)


async def test_an_instance_finds_in_redis_what_another_computed_but_never_once_it_is_stale(
    settings, own_redis
):
    async with serving(settings, redis_url=own_redis.url) as one:
        await look(one)
        await in_redis(own_redis)
        async with serving(one.settings) as two:
            assert await look(two) == ("hit", 0, 0)
        await one.record(sent())
        async with serving(one.settings) as three:
            assert await look(three) == ("miss", 1, 0)


async def test_a_copy_of_a_store_at_the_same_version_shares_no_answer(servers, settings, own_redis):
    with databases.created(servers, databases.name_of(settings)) as copy:
        async with (
            serving(settings, redis_url=own_redis.url) as one,
            serving(copy, redis_url=own_redis.url) as two,
        ):
            await one.record(sent(), sent())
            await two.record(sent())
            assert await look(one) == ("miss", 2, 0)
            await in_redis(own_redis)
            assert await look(two) == ("miss", 1, 0)


async def test_answers_stay_right_with_redis_emptied_hung_and_dead_and_it_is_used_again_after(
    settings, own_redis
):
    async with serving(settings, redis_url=own_redis.url) as api:
        for count, fault in enumerate([own_redis.client.flushall, own_redis.hang, own_redis.kill], 1):
            fault()
            await api.record(sent())
            assert await look(api) == ("miss", count, 0)
            assert await look(api) == ("hit", count, 0)
        assert (await api.http.get("/readyz")).json() == {"status": "ready", "redis": False}
        own_redis.start()

        async def back():
            return (await api.http.get("/readyz")).json()["redis"]

        await until(back)
        await look(api, None)
        await in_redis(own_redis)


async def test_redis_never_holds_a_card_number(settings, own_redis):
    async with serving(settings, redis_url=own_redis.url) as api:
        await api.record(sent(card="4111111111111111"))
        await api.ask('{ card(id: "4111111111111111") { id display } }')
        await in_redis(own_redis)
    kept = repr([own_redis.client.hgetall(key) for key in own_redis.client.scan_iter()])
    assert "411111******1111" in kept
    assert "4111111111111111" not in kept


@pytest.mark.limits(redis_cache_bytes=100_000)
async def test_redis_holds_no_more_than_its_room_and_keeps_the_newest(own_redis, limits):
    redis_store = RedisStore(own_redis.url, limits)
    running = asyncio.create_task(redis_store.run())
    for number in range(300):
        redis_store.put(b"%d" % number, b"x" * 1000)
        if number % 10 == 9:
            await until(lambda number=number: redis_store.get(b"%d" % number))
    assert await redis_store.get(b"260")
    assert sum(own_redis.client.hlen(key) for key in own_redis.client.scan_iter()) <= 110
    assert all(own_redis.client.ttl(key) > 0 for key in own_redis.client.scan_iter())
    running.cancel()
    await asyncio.wait([running])


@pytest.mark.limits(memory_cache_bytes=10_000)
async def test_the_cache_gives_way_to_subscribers_and_takes_its_room_back(api):
    keys = [os.urandom(16) for _ in range(10)]

    async def compute():
        return Answer(b"x", api.worker.versions.version, [], None)

    async def fill():
        for key in keys:
            await api.worker.cache.fetch(key, compute)

    def kept():
        return sum(api.worker.cached(key) is not None for key in keys)

    async def left():
        return not api.worker.notifier.listeners

    await api.worker.versions.refresh()
    await fill()
    async with api.events("subscription { alerts { cursor } }"):
        assert 0 < kept() < 8
        await fill()
        assert 0 < kept() < 8
    await until(left)
    await fill()
    assert kept() == 10


class Computer:
    """Its answers are about all time, and wait for `go`."""

    def __init__(self, versions):
        self.versions, self.go, self.calls = versions, asyncio.Event(), 0

    async def __call__(self):
        self.calls += 1
        answer = Answer(b"%d" % self.calls, self.versions.version, [(date.min, date.max)], None)
        await self.go.wait()
        return answer


async def flights(api):
    versions = api.worker.versions
    await versions.refresh()
    shared, compute = Cache(versions, RedisStore("", Limits()), 2**20), Computer(versions)

    async def join(count):
        await versions.refresh()
        tasks = [asyncio.create_task(shared.fetch(b"key", compute)) for _ in range(count)]
        await asyncio.sleep(0)
        return tasks

    return compute, join


async def test_identical_requests_share_a_computation_but_not_one_begun_before_a_write(api):
    compute, join = await flights(api)
    before = await join(5)
    await api.record(sent())
    after = await join(5)
    compute.go.set()
    assert [answer.body for answer, _ in await asyncio.gather(*before, *after)] == [b"1"] * 5 + [b"2"] * 5


async def test_when_the_first_caller_leaves_another_takes_over(api):
    compute, join = await flights(api)
    first, *others = await join(4)
    first.cancel()
    compute.go.set()
    assert [answer.body for answer, _ in await asyncio.gather(*others)] == [b"2"] * 3
