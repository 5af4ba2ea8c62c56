import asyncio
import random
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from swipewatch.db.admin.backends import BACKENDS, IN_USE
from swipewatch.db.tables import alerts
from swipewatch.domain.events import Stream
from swipewatch.limits import Limits
from swipewatch.live.streams import feeds
from tests.databases import run_sql
from tests.factories import sent
from tests.serving import bearer, serving

ALERTS = """subscription ($where: TransactionFilter, $after: String) {
    alerts(where: $where, after: $after) { cursor transaction { id } } }"""
LIVE = "subscription ($where: TransactionFilter) { activity(where: $where) { metrics { count } } }"


@pytest.fixture
def computed(api, monkeypatch):
    """The kind of each operation that the server has executed."""
    kinds, compute = [], api.worker.compute

    def counting(request, *rest):
        kinds.append(request.operation.kind)
        return compute(request, *rest)

    monkeypatch.setattr(api.worker, "compute", counting)
    return kinds


async def ids(socket, count):
    return [(await socket.next())["transaction"]["id"] for _ in range(count)]


async def live_cursor(api):
    return (await api.ask("{ alerts { liveCursor } }"))["alerts"]["liveCursor"]


async def test_alerts_begin_now_and_keep_to_their_filter(api):
    await api.flag_all()
    await api.record(sent(id="before", merchant="m", card="4111111111111111"))
    filters = [
        {"merchant": ["m"]},
        {"card": ["4111 1111 1111 1111"]},
        {"not": {"merchant": ["x"]}},
        {"last": "1h"},
    ]
    for number, where in enumerate(filters):
        async with api.socket() as socket:
            await socket.subscribe(ALERTS, {"where": where})
            await api.record(sent(merchant="x"))
            await api.record(sent(merchant="m", amount="0.5"))
            matching = {"merchant": "m", "card": "4111111111111111", "occurredAt": datetime.now(UTC)}
            await api.record(sent(id=f"match{number}", **matching))
            assert await ids(socket, 1) == [f"match{number}"]


async def test_nested_fields_are_fresh_on_each_event(api):
    await api.flag_all()
    document = (
        "subscription { alerts { transaction { card { activity { metrics { amounts { total } } } } } } }"
    )
    async with api.events(document) as events:
        for amount, total in [(10, 10), (20, 30)]:
            await api.record(sent(card="c", amount=amount))
            _, event = await anext(events)
            (amounts,) = event["data"]["alerts"]["transaction"]["card"]["activity"]["metrics"]["amounts"]
            assert float(amounts["total"]) == total


async def test_each_alert_arrives_once_though_writers_race_and_the_subscriber_keeps_dropping(
    api, settings, record
):
    await api.flag_all()
    chance, cursor, seen = random.Random(3), await live_cursor(api), []

    async def write(name, record):
        for batch in range(10):
            times = [f"2024-03-{chance.randint(1, 28):02}T00:00:00Z" for _ in range(12)]
            await record(
                *(sent(id=f"{name}{batch}-{n}", occurredAt=at, amount=n % 4) for n, at in enumerate(times))
            )
            await asyncio.sleep(chance.random() / 20)

    async with serving(settings) as other:
        writers = asyncio.gather(write("a", api.record), write("b", other.record), write("c", record))
        while len(seen) < 270:
            async with chance.choice([api, other]).socket() as socket:
                await socket.subscribe(ALERTS, {"after": cursor})
                for _ in range(min(chance.randint(0, 30), 270 - len(seen))):
                    alert = await socket.next()
                    cursor = alert["cursor"]
                    seen.append(alert["transaction"]["id"])
        await writers
    assert seen == [
        id for (id,) in run_sql(settings, "SELECT id FROM transactions WHERE amount >= 1 ORDER BY seq")
    ]


async def test_a_write_by_another_command_arrives_with_redis_down(settings, record):
    async with (
        serving(settings, redis_url=f"unix://{settings.data_dir}/absent.sock") as api,
        api.socket() as socket,
    ):
        await api.flag_all()
        await socket.subscribe(ALERTS)
        await record(sent(id="direct"))
        assert await ids(socket, 1) == ["direct"]


@pytest.mark.limits(notifier_poll_seconds=3600)
async def test_redis_alone_wakes_another_instance(api, settings):
    await api.flag_all()
    async with serving(settings) as other, other.socket() as socket:
        await socket.subscribe(ALERTS)
        arrival = asyncio.create_task(socket.next())
        while not arrival.done():
            await api.record(sent())
            await asyncio.wait([arrival], timeout=0.1)
        assert arrival.result()["transaction"]


async def test_a_subscription_outlasts_the_loss_of_its_connections_to_postgresql(api, settings):
    await api.flag_all()
    async with api.socket() as socket:
        await socket.subscribe(ALERTS)
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        run_sql(settings, f"SELECT pg_terminate_backend(pid, 1000) FROM pg_stat_activity WHERE {others}")
        await api.record(sent(id="after"))
        assert await ids(socket, 1) == ["after"]


async def test_identical_subscriptions_share_one_computation_wherever_they_resumed(api, computed):
    await api.flag_all()
    async with api.socket() as socket:
        for number in range(20):
            await api.record(sent(amount="0.5"))
            await socket.subscribe(ALERTS, {"after": await live_cursor(api)}, id=str(number))
        await api.record(sent(id="shared"))
        assert await ids(socket, 20) == ["shared"] * 20
        for number in range(20):
            await socket.subscribe(LIVE, id=f"live{number}")
        assert [await socket.next() for _ in range(20)] == [{"metrics": {"count": 21}}] * 20
    assert computed.count("subscription") == 2


@pytest.mark.limits(quick_filter_seconds=60)
async def test_an_alert_is_looked_up_only_for_the_cardholder_that_it_concerns(api, monkeypatch):
    await api.flag_all()
    filters, read = [], alerts.alerts_between
    monkeypatch.setattr(
        alerts, "alerts_between", lambda *given, filter: filters.append(filter) or read(*given, filter=filter)
    )
    async with api.socket() as socket:
        for number in range(30):
            await socket.subscribe(ALERTS, {"where": {"card": [f"c{number}"]}}, id=str(number))
        for number in [7, 8, 7]:
            await api.record(sent(card="nobody's"), sent(card=f"c{number}"))
            assert (await socket.receive())["id"] == str(number)
    assert len(filters) == 3


async def test_a_stalled_subscriber_holds_nobody_up_has_nothing_queued_and_misses_nothing(api):
    await api.flag_all()
    await api.worker.versions.refresh()
    api.worker.notifier.listeners += 1
    reads, slow, quick, unblocked = [], asyncio.Queue(), asyncio.Queue(), asyncio.Event()

    async def read(after, through):
        reads.append(after)
        return feeds.EventPage([b"%d" % (after + 1)], after + 1)

    async def stall(event):
        await unblocked.wait()
        slow.put_nowait(event)

    feed = feeds.EventFeed(api.worker.versions, api.worker.notifier.streams[Stream.ALERTS], (), read)
    tasks = [asyncio.create_task(feed.follow(0, send)) for send in (stall, quick.put)]
    await api.record(*(sent() for _ in range(50)))
    expected = [b"%d" % seq for seq in range(1, 51)]
    assert [await quick.get() for _ in expected] == expected
    assert reads == list(range(50))
    unblocked.set()
    assert [await slow.get() for _ in expected] == expected
    for task in tasks:
        task.cancel()


async def test_slow_filters_hold_up_no_other_feed_and_end_at_the_limit_of_a_statement(settings):
    async with serving(settings, statement_seconds=2) as api, api.socket() as socket:
        await api.flag_all()
        await api.ask('mutation { saveList(name: "watch", items: ["m"]) { errors { code } } }')
        cursor = await live_cursor(api)
        await api.record(sent(id="prompt", merchant="m"))
        with psycopg.connect(settings.database_url) as connection:
            connection.execute("LOCK TABLE list_items")
            for number in range(3):
                slow = {"condition": f"merchant in lists.watch and amount > {number / 10}"}
                await socket.subscribe(ALERTS, {"where": slow, "after": cursor}, id=f"slow{number}")
            await socket.subscribe(ALERTS, {"after": cursor})
            assert await ids(socket, 1) == ["prompt"]
            endings = [await socket.receive() for _ in range(3)]
    assert [ending["payload"][0]["extensions"]["code"] for ending in endings] == ["TIMEOUT"] * 3


async def test_a_store_that_goes_back_in_time_makes_subscribers_connect_again(api, settings):
    await api.flag_all()
    ((version,),) = run_sql(settings, "SELECT version FROM store")
    async with api.socket() as socket:
        await socket.subscribe(ALERTS)
        for _ in range(3):
            await api.record(sent(card="c"))
        await ids(socket, 3)
        # What a restore amounts to: the rows of before, in another file.
        ((backend,),) = run_sql(settings, IN_USE)
        on_workers = f"UPDATE last_commit SET version = {version};" * BACKENDS[backend].has_shards
        await asyncio.to_thread(  # It may have to wait for the server, which runs on this event loop.
            run_sql,
            settings,
            f"""SELECT pg_advisory_xact_lock(hashtext('swipewatch'), 1); {on_workers}
            DELETE FROM alerts; DELETE FROM transactions; DELETE FROM ledger; DELETE FROM day_versions;
            UPDATE store SET version = {version}, arrivals = 0; CLUSTER store USING store_pkey""",
        )
        assert await socket.close_code() == 1013
    async with api.socket() as socket:
        await socket.subscribe(ALERTS, {"where": {"card": ["c"]}})
        await api.record(sent(id="anew", card="c"))
        assert await ids(socket, 1) == ["anew"]


@pytest.mark.limits(live_query_seconds=0.05)
async def test_a_live_query_speaks_only_of_changes_by_a_write_or_by_time(api, computed):
    async with api.socket() as socket:
        await socket.subscribe(LIVE, {"where": {"last": "1m", "merchant": ["m"]}})
        assert await socket.next() == {"metrics": {"count": 0}}
        await api.record(sent(merchant="other", occurredAt=datetime.now(UTC)))
        await api.record(sent(merchant="m", occurredAt=datetime.now(UTC) - timedelta(seconds=57)))
        assert [await socket.next() for _ in range(2)] == [
            {"metrics": {"count": 1}},
            {"metrics": {"count": 0}},
        ]


async def test_a_burst_is_one_event_and_a_newcomer_gets_the_current_answer(api):
    async with api.socket() as first, api.socket() as second:
        await first.subscribe(LIVE)
        assert await first.next() == {"metrics": {"count": 0}}
        await asyncio.gather(*(api.record(sent()) for _ in range(5)))
        await second.subscribe(LIVE)
        assert await second.next() == {"metrics": {"count": 5}}
        assert await first.next() == {"metrics": {"count": 5}}


async def test_revoking_a_key_ends_its_subscriptions_on_another_instance_before_the_next_alert(api, settings):
    await api.flag_all()
    key = await api.new_key("VIEWER")
    async with (
        serving(settings) as other,
        other.socket(key) as socket,
        other.events(ALERTS, key=key) as events,
    ):
        await socket.subscribe(ALERTS)
        await api.ask('mutation { revokeKey(name: "other") { errors { code } } }')
        await api.record(sent())
        assert await socket.close_code() == 4403
        assert not socket.raw.recv_messages.frames
        (_, failure), end = [event async for event in events]
    assert (failure["errors"][0]["extensions"]["code"], end) == ("UNAUTHENTICATED", ("complete", None))


async def test_a_tokens_expiry_ends_its_subscriptions(api):
    minted = await api.ask('mutation { createToken(role: VIEWER, lifetime: "2s", where: {}) { token } }')
    async with api.socket(minted["createToken"]["token"]) as socket:
        await socket.subscribe(ALERTS)
        assert await socket.close_code() == 4403


@pytest.mark.parametrize(
    ("limits", "named"),
    [(Limits(subscriptions_per_key=1), "1 open"), (Limits(live_queries_per_key=1), "1 different")],
)
async def test_a_key_past_its_limit_is_refused_and_another_key_is_not(api, named):
    another = {"where": {"merchant": ["m"]}}
    async with api.events(LIVE):
        refused = await api.post(LIVE, another, headers={"Accept": "text/event-stream"})
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert named in refused.text
        async with api.events(LIVE, another, key=await api.new_key("VIEWER")) as events:
            assert (await anext(events))[0] == "next"


async def test_an_alert_that_cannot_be_shown_ends_the_stream_and_is_not_passed_over(api):
    await api.flag_all()
    cursor = await live_cursor(api)
    await api.record(sent(id="good"), sent(id="spoiled"), sent(id="later"))
    run_sql(api.settings, "UPDATE transactions SET tags = '{NULL}' WHERE id = 'spoiled'")
    async with api.socket() as socket:
        await socket.subscribe(
            f'subscription {{ alerts(after: "{cursor}") {{ transaction {{ id tags }} }} }}'
        )
        assert await ids(socket, 1) == ["good"]
        assert (await socket.receive())["type"] == "error"


async def test_an_anonymous_subscriber_filters_and_resumes_by_pseudonym(api):
    await api.flag_all()
    key = await api.new_key("ANONYMOUS")
    await api.record(sent(id="one", card="token"), sent(card="other"), sent(id="two", card="token"))
    listed = await api.post(
        "{ alerts { nodes { cursor transaction { id card { id } } } } }", headers=bearer(key)
    )
    two, _, one = listed.json()["data"]["alerts"]["nodes"]
    assert two["transaction"]["id"] != "two"
    async with api.socket(key) as socket:
        where = {"card": [one["transaction"]["card"]["id"]]}
        await socket.subscribe(ALERTS, {"where": where, "after": one["cursor"]})
        assert await ids(socket, 1) == [two["transaction"]["id"]]
        await socket.subscribe(LIVE, {"where": where}, id="2")
        assert await socket.next() == {"metrics": {"count": 2}}
