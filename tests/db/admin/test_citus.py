"""What only a store on Citus has to show. `make chaos` kills its workers and moves its shards."""

import asyncio
from collections import Counter
from contextlib import contextmanager

import psycopg
import pytest

from swipewatch.db.connection import shards
from swipewatch.db.write.lock import writing
from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.filter import Filter
from swipewatch.domain.problems import Unavailable
from swipewatch.resolvers import export
from swipewatch.resolvers.context import Context
from tests.databases import name_of, nodes, run_sql
from tests.factories import draft, sent

TOTALS = '{ activity(where: {text: "shop"}) { metrics { count fraudCount } } }'
PAGE = '{ merchant(name: "Shop") { activity { transactions(first: 1000) { nodes { label } } } } }'
LABEL = "mutation ($ids: [ID!]!) { labelTransactions(ids: $ids, label: FRAUD) { errors { code } } }"


@pytest.fixture(autouse=True)
def _only_on_citus(db):
    if not db.backend.has_shards:
        pytest.skip("the tests' database is not a Citus coordinator")


@pytest.mark.parametrize("table", ["transactions", "ledger"])
async def test_rows_spread_evenly_with_one_merchant_and_no_card(runtime, settings, table):
    await runtime.writer.load([draft(settings, id=f"t{n}", merchant="Hot") for n in range(4_000)])
    counts = Counter()
    sql = "SELECT nodeport, result::integer FROM run_command_on_placements(%s, 'SELECT count(*) FROM %%s')"
    for port, count in run_sql(settings, sql, table):
        counts[port] += count
    assert len(counts) > 1
    assert list(counts.values()) == pytest.approx([4_000 / len(counts)] * len(counts), rel=0.1)


@pytest.fixture
def small_results(settings):
    run_sql(settings, f"ALTER DATABASE {name_of(settings)} SET citus.max_intermediate_result_size = '1kB'")


@pytest.mark.usefixtures("small_results")
async def test_a_report_may_gather_more_than_citus_usually_allows(runtime, settings, ask):
    await runtime.writer.load([draft(settings, id=f"t{n}", card=f"k{n}", label="FRAUD") for n in range(500)])
    data = await ask("{ riskTable(by: CARD, unit: CARD) { baseRate } }")
    assert data["riskTable"] == {"baseRate": 1}


async def test_a_report_sees_a_commit_on_every_shard_or_on_none(ask, record):
    async def write():
        for batch in range(25):
            ids = [f"{batch}-{n}" for n in range(20)]
            await record(*(sent(id=id, merchant="Shop") for id in ids))
            await ask(LABEL, {"ids": ids})

    seen, writer = set(), asyncio.create_task(write())
    while not writer.done():
        seen.update((await ask(TOTALS))["activity"]["metrics"].values())
        if merchant := (await ask(PAGE))["merchant"]:
            seen.update(
                Counter(row["label"] for row in merchant["activity"]["transactions"]["nodes"]).values()
            )
    await writer
    assert len(seen) > 5
    assert {count % 20 for count in seen} == {0}


async def test_a_snapshot_neither_changes_nor_holds_up_a_decision(db, record):
    await record(*(sent() for _ in range(10)))
    async with db.snapshot() as connection:
        await record(*(sent() for _ in range(10)))
        assert await connection.fetchval("SELECT count(*) FROM transactions") == 10


async def test_nothing_is_read_or_written_while_a_worker_lacks_a_commit(db, servers, settings, monkeypatch):
    monkeypatch.setattr(shards, "_PATIENCE_SECONDS", 0.2)
    _, worker, *_ = nodes(servers, settings)
    shard = "SELECT shard_name(logicalrelid, shardid) FROM pg_dist_shard WHERE logicalrelid = %s::regclass"
    ((own,),) = run_sql(settings, shard, "last_commit")
    with psycopg.connect(worker.database_url, autocommit=True) as connection:
        connection.execute("SET citus.enable_manual_changes_to_shards = on")
        connection.execute(f"UPDATE {own} SET version = version - 1")
        for attempt in db.snapshot, db.moment, lambda: writing(db):
            with pytest.raises(Unavailable, match="not yet recovered its last commit"):
                async with attempt():
                    pass
        connection.execute(f"UPDATE {own} SET version = version + 1")
    async with writing(db), db.snapshot():
        pass


async def test_each_shard_is_known_by_its_own_node(db, servers, settings):
    _, *workers = nodes(servers, settings)
    starts = {
        start for worker in workers for (start,) in run_sql(worker, "SELECT pg_postmaster_start_time()")
    }
    async with db.snapshot() as connection:
        assert {start for *_, start in await shards._shard_states(connection)} == starts


@contextmanager
def a_shard_moving(monkeypatch):
    look = shards._shard_states

    async def look_before_the_move(connection):
        monkeypatch.setattr(shards, "_shard_states", look)
        return [(*state, "another node's start") for *state, _ in await look(connection)]

    monkeypatch.setattr(shards, "_shard_states", look_before_the_move)
    yield
    assert shards._shard_states is look


@pytest.mark.parametrize("document", [TOTALS, PAGE])
async def test_a_query_is_run_again_if_a_shard_moves_under_it(ask, record, monkeypatch, document):
    await record(*(sent(merchant="Shop") for _ in range(20)))
    expected = await ask(document)
    with a_shard_moving(monkeypatch):
        assert await ask(document) == expected


async def test_an_export_goes_on_if_a_shard_moves_under_it(runtime, record, monkeypatch):
    await record(*(sent(merchant="Shop") for _ in range(20)))
    with a_shard_moving(monkeypatch):
        frames, _ = await export.transactions(Context(runtime, Caller("tester", Role.ADMIN)), Filter())
        assert sum([len(frame) async for frame in frames]) == 20
