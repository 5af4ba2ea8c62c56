"""A change of policy is warmed up behind the decisions, and holds on every process once it returns."""

import asyncio
import time
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

import pytest

from swipewatch.db.write.deciders import Registration
from swipewatch.resolvers.runtime import open_runtime
from tests.detect.rule_calls import save_rule
from tests.factories import draft

pytestmark = pytest.mark.limits(history_rows_under_lock=7, hot_key_records=4)

NOW = datetime.now(UTC)
INDEXES = "SELECT FROM pg_indexes WHERE tablename = 'transactions' AND indexdef ~ 'device'"


@pytest.fixture
async def others(settings, runtime):
    """Two more processes' writers, warm, on a store with forty rows of two devices."""
    rows = [
        draft(
            settings,
            occurredAt=NOW - timedelta(hours=n + 1),
            account=f"a{n % 4}",
            merchant="m",
            attributes={"device": f"d't.{n % 2}"},
        )
        for n in range(40)
    ]
    await runtime.writer.load(rows)
    async with AsyncExitStack() as stack:
        writers = [(await stack.enter_async_context(open_runtime(settings))).writer for _ in range(2)]
        assert not await writers[0].decider.is_ready()
        jobs = [asyncio.create_task(writer.decider.keep_warm()) for writer in writers]
        for writer in writers:
            while not await writer.decider.is_ready():  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        yield writers
        for job in jobs:
            job.cancel()
        await asyncio.wait(jobs)


async def values(writer, settings, **fields):
    (receipt,) = await writer.record([draft(settings, occurredAt=NOW, **fields)])
    hits = (receipt.stored.explanation or {"hits": []})["hits"]
    return [value for hit in hits for value in hit["values"].values()]


async def test_decisions_go_on_by_the_old_rules_until_the_save_returns(others, ask, db, settings):
    device = {"attributes": {"device": "d't.0"}}
    async with db.snapshot() as report:  # An index is not built until older snapshots have ended.
        await report.fetch("SELECT FROM store")
        saving = asyncio.create_task(save_rule(ask, "r", 'count(by=attributes.device, over="90d") > 0'))
        while not (await ask("{ rules { name } }"))["rules"]:
            assert not saving.done()
        assert [await values(writer, settings, **device) for writer in others] == [[], []]
        assert not saving.done()
    assert (await saving)["errors"] == []
    assert [await values(writer, settings, **device) for writer in others] == [[23], [24]]
    assert len(await db.fetch(INDEXES)) == 1

    async with db.snapshot() as backup, asyncio.timeout(30):  # It holds up the index's drop, but no change.
        await backup.fetch("SELECT FROM transactions")
        await ask('mutation { deleteRule(name: "r") { errors { code } } }')
        assert await values(others[0], settings, **device) == []
        await ask('mutation { saveList(name: "l", items: ["a0"]) { errors { code } } }')
        assert await db.fetch(INDEXES)
    async with asyncio.timeout(30):
        while await db.fetch(INDEXES):  # noqa: ASYNC110
            await asyncio.sleep(0.05)


@pytest.mark.limits(decider_report_seconds=0.1)
async def test_a_process_that_a_save_gave_up_on_decides_by_the_new_rule(others, ask, db, settings):
    frozen = others[0]
    while True:
        async with frozen.decider.in_use:
            frozen.decider.give_back(decider := frozen.decider.take())
            if decider.keeps_policy:
                break
        await asyncio.sleep(0.01)
    # It takes its decider, and then can neither reach the write lock nor report.
    async with frozen._db.connection(frozen._db.decisions), db.connection() as holder, holder.transaction():
        earlier = asyncio.create_task(values(frozen, settings, merchant="m"))
        await holder.execute("LOCK deciders IN SHARE MODE")
        await save_rule(ask, "r", 'count(by=merchant, over="90d") > 0')
        later = asyncio.create_task(values(frozen, settings, merchant="m"))
    assert [await earlier, await later] == [[41], [42]]


async def test_a_version_from_before_a_restore_counts_for_nothing(db):
    registration = Registration(db, on_lapse=list)
    registration.holds = "an earlier epoch", 100
    await registration.report()
    assert [holds for (holds,) in await db.fetch("SELECT holds FROM deciders")] == [0]
    assert not registration.is_awaited("an earlier epoch", since=time.monotonic())


async def test_a_list_edit_and_an_erasure_hold_once_they_return(others, ask, settings):
    save_list = 'mutation ($items: [String!]!) { saveList(name: "l", items: $items) { errors { code } } }'
    await ask(save_list, {"items": ["a0"]})
    await save_rule(ask, "r", 'count(by=[], over="90d", where=account in lists.l) >= 0')
    await save_rule(ask, "s", 'count(by=merchant, over="90d", where=attributes.device is not None) >= 0')
    for change, variables, expected in (
        (save_list, {"items": ["a0"]}, [10, 40]),
        (save_list, {"items": ["a0", "a1", "a2"]}, [30, 40]),
        ('mutation { eraseAccount(id: "a1") { errors { code } } }', {}, [20, 30]),
    ):
        await ask(change, variables)
        assert [await values(writer, settings, merchant="m") for writer in others] == [expected] * 2


async def test_a_category_holds_at_once_even_while_windows_are_kept(others, ask, settings):
    await save_rule(ask, "r", 'category == "Fuel" and count(by=merchant, over="90d") > 0')
    assert await values(others[0], settings, merchant="m", category="5541") == []
    await ask('mutation { saveCategories(categories: [{id: "5541", name: "Fuel"}]) { errors { code } } }')
    assert await values(others[0], settings, merchant="m", category="5541") == [42]
