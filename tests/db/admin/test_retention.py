import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from swipewatch.db.admin.migrate import migrate
from swipewatch.db.admin.retention import (
    close_history,
    compress_old_chunks,
    drop_closed_history,
    free_ids,
    keep_tidy,
)
from swipewatch.db.rollups.declarations import ROLLUPS
from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.db.write.added_ids import add_ids
from swipewatch.db.write.lock import writing
from swipewatch.domain.problems import Refusal
from tests.factories import draft, sent
from tests.ingest.files.samples import load, saved

TOTALS = """{ activity { metrics { count fraudCount amounts { total } }
    series(every: MONTH) { start metrics { count } }
    groups(by: [MERCHANT]) { nodes { key metrics { count } } } } }"""
RECORD = (
    "mutation ($t: TransactionInput!) { recordTransactions(transactions: [$t]) { state errors { code } } }"
)


@pytest.fixture
async def history(record):
    await record(
        sent(id="jan", occurredAt="2024-01-15T10:00:00Z", amount="1", merchant="A", card="k", label="FRAUD"),
        sent(id="mar", occurredAt="2024-03-09T23:59:59Z", amount="2", merchant="A", card="k"),
        sent(id="kept", occurredAt="2024-03-10T00:00:00Z", amount="4", merchant="B", card="k"),
    )


@pytest.fixture
async def dropped(history, ask, runtime):
    """The answer to TOTALS from before the rows went."""
    before = await ask(TOTALS)
    await close_history(runtime.db, datetime(2024, 3, 10, 15, tzinfo=UTC))
    await drop_closed_history(runtime.db)
    return before


async def test_rows_go_and_totals_stay(dropped, ask, runtime):
    assert [row["id"] for row in await runtime.db.fetch("SELECT id FROM transactions")] == ["kept"]
    assert dropped["activity"]["metrics"] == {"count": 3, "fraudCount": 1, "amounts": [{"total": "7.0000"}]}
    assert await ask(TOTALS) == dropped


async def test_a_late_row_beside_dropped_days_does_not_erase_their_month(dropped, ask, record, runtime):
    await record(sent(occurredAt="2024-03-10T00:00:01Z", amount="8", merchant="A"))
    await refresh_all(runtime.db)
    answer = await ask('{ activity(where: {merchant: ["A"]}) { metrics { amounts { total } } } }')
    assert answer["activity"]["metrics"]["amounts"] == [{"total": "11.0000"}]


async def test_a_query_that_needs_dropped_rows_says_so(dropped, respond):
    for fields in [
        "activity { metrics { cardCount } }",
        'activity(where: {card: ["k"]}) { metrics { count } }',
        'activity(where: {from: "2024-03-09T23:59:30Z"}) { metrics { count } }',
        'activity(where: {from: "2024-01-01T00:00:00Z"}) { transactions { nodes { id } } }',
        'activity(where: {from: "2024-03-10T00:00:00Z", cardHas: {label: [FRAUD]}}) { metrics { count } }',
        'activity(where: {to: "2024-02-01T00:00:00Z"}) { transactions { nodes { id } } }',
        "activity(where: {cardHas: {label: [FRAUD]}}) { transactions { nodes { id } } }",
    ]:
        (error,) = (await respond(f"{{ {fields} }}"))["errors"]
        assert "before 2024-03-10, which retention has dropped" in error["message"], fields


async def test_closed_history_takes_no_rows_and_no_statuses(dropped, ask):
    answer = await ask(RECORD, {"t": sent(occurredAt="2024-03-09T12:00:00Z")})
    assert answer["recordTransactions"] == [{"state": "REJECTED", "errors": [{"code": "BEHIND_RETENTION"}]}]
    answer = await ask(
        'mutation { setTransactionStatus(ids: ["mar"], status: APPROVED) { errors { code } } }'
    )
    assert answer["setTransactionStatus"]["errors"] == [{"code": "NOT_FOUND"}]


async def test_no_rollup_is_rebuilt_from_what_is_left(dropped, settings, runtime):
    name = next(rollup.name for rollup in reversed(ROLLUPS) if not rollup.source and not rollup.recent)
    await runtime.db.fetch("UPDATE rollups SET definition = 'another' WHERE name = $1", name)
    with pytest.raises(Refusal, match=f"{name} can't be rebuilt"):
        migrate(settings)


async def test_the_id_of_a_dropped_row_stays_taken(dropped, ask):
    answer = await ask(RECORD, {"t": sent(id="jan", occurredAt="2024-06-01T00:00:00Z")})
    assert answer["recordTransactions"] == [{"state": "REJECTED", "errors": [{"code": "CONFLICT"}]}]


async def test_an_id_is_freed_once_its_row_has_been_gone_for_as_long_as_it_was_kept(dropped, ask, runtime):
    await free_ids(runtime.db, timedelta(days=30))
    assert [row["id"] for row in await runtime.db.fetch("SELECT id FROM ledger ORDER BY seq")] == [
        "mar",
        "kept",
    ]
    again = sent(id="jan", occurredAt="2024-01-15T10:00:00Z", amount="1", merchant="A", card="k")
    (receipt,) = (await ask(RECORD, {"t": again}))["recordTransactions"]
    assert receipt == {"state": "REJECTED", "errors": [{"code": "BEHIND_RETENTION"}]}
    (receipt,) = (await ask(RECORD, {"t": sent(id="jan", occurredAt="2024-06-01T00:00:00Z")}))[
        "recordTransactions"
    ]
    assert receipt["state"] == "RECORDED"


async def test_ids_are_freed_on_a_day_when_no_row_is_dropped(history, db):
    await close_history(db, datetime(2024, 4, 1, tzinfo=UTC))
    await drop_closed_history(db)
    settings = db.settings.model_copy(update={"retention_days": 30, "statement_seconds": 0.5})

    async def no_window():
        return timedelta()

    tidying = asyncio.create_task(keep_tidy(replace(db, settings=settings), no_window))
    async with asyncio.timeout(30):
        while await db.fetch("SELECT FROM ledger"):
            assert not tidying.done()
            await asyncio.sleep(0.05)
    tidying.cancel()
    await asyncio.wait([tidying])


async def test_undoing_the_import_that_once_added_a_freed_id_leaves_its_new_transaction(
    ask, record, db, tmp_path
):
    await load(db, saved(tmp_path, "date,amount,merchant\n2024-01-15,4.50,Cafe"))
    with_id = saved(tmp_path, "id,date,amount,merchant\nT1,2024-01-15,4.50,Cafe")
    adding = await load(db, with_id, equal_rows="same")
    await close_history(db, datetime(2024, 3, 10, tzinfo=UTC))
    await drop_closed_history(db)
    await free_ids(db, timedelta(days=30))
    await record(sent(id="T1", occurredAt="2024-06-01T00:00:00Z", amount="7"))
    undo = "mutation ($id: ID!) { undoImport(id: $id) { errors { code } } }"
    assert await ask(undo, {"id": adding.import_id}) == {"undoImport": {"errors": []}}
    assert await ask('{ transaction(id: "T1") { id } }') == {"transaction": {"id": "T1"}}


async def test_old_rows_can_be_read_changed_and_joined_in_the_columnstore(history, ask, record, runtime):
    await refresh_all(runtime.db)
    await compress_old_chunks(runtime.db)
    if runtime.db.backend.has_chunks:
        chunks = (
            "SELECT is_compressed FROM timescaledb_information.chunks WHERE hypertable_name = 'transactions'"
        )
        assert {row[0] for row in await runtime.db.fetch(chunks)} == {True}
    await ask('mutation { labelTransactions(ids: ["mar"], label: FRAUD) { errors { code } } }')
    await record(sent(occurredAt="2024-01-15T10:00:00Z", amount="8", card="k"))
    await refresh_all(runtime.db)
    answer = await ask(
        """{ transaction(id: "mar") { label } card(id: "k") { activity { metrics { count } } }
        activity { metrics { count fraudCount } } }"""
    )
    assert answer == {
        "transaction": {"label": "FRAUD"},
        "card": {"activity": {"metrics": {"count": 4}}},
        "activity": {"metrics": {"count": 4, "fraudCount": 2}},
    }


async def test_a_merchant_outlives_its_rows(dropped, ask):
    answer = await ask(
        '{ a: merchant(name: "A") { activity { metrics { count } } } z: merchant(name: "Z") { name } }'
    )
    assert answer == {"a": {"activity": {"metrics": {"count": 2}}}, "z": None}


@pytest.mark.parametrize(
    "change", ['labelTransactions(ids: ["first", "last"], label: FRAUD)', 'eraseAccount(id: "ann")']
)
async def test_changing_rows_far_apart_leaves_those_between_in_the_columnstore(ask, record, runtime, change):
    if not runtime.db.backend.has_chunks:
        pytest.skip("only TimescaleDB has a columnstore")
    await record(
        sent(id="first", occurredAt="2024-01-15T10:00:00Z", account="ann"),
        sent(id="between", occurredAt="2024-04-15T10:00:00Z"),
        sent(id="last", occurredAt="2024-07-15T10:00:00Z", account="ann"),
    )
    await compress_old_chunks(runtime.db)
    await ask(f"mutation {{ {change} {{ errors {{ code }} }} }}")
    chunks = await runtime.db.fetch("SELECT show_chunks('transactions')::text")
    # The table itself, and not its compressed batches.
    unpacked = [await runtime.db.fetch("SELECT pg_relation_size($1::text) > 0", chunk) for (chunk,) in chunks]
    assert [rows[0][0] for rows in unpacked] == [True, False, True]


async def test_nothing_is_said_to_be_dropped_while_every_transaction_is_kept(history, ask, runtime):
    await close_history(runtime.db, datetime(2024, 1, 1, tzinfo=UTC))
    assert await ask("{ keptFrom }") == {"keptFrom": None}


async def test_a_client_can_learn_what_is_kept_and_complete_from_it(dropped, ask):
    assert await ask('{ keptFrom completions(of: MERCHANT, text: "b") { key } }') == {
        "keptFrom": "2024-03-10T00:00:00Z",
        "completions": [{"key": "B"}],
    }


async def test_a_dropped_row_sent_again_with_only_a_later_time_spoils_no_other_row(
    dropped, runtime, settings
):
    same = {"id": "mar", "amount": "2", "merchant": "A", "card": "k"}
    rows = [draft(settings, occurredAt=at, **same) for at in ("2024-03-09T23:59:59Z", "2024-03-10T00:00:00Z")]
    receipts = await runtime.writer.record([*rows, draft(settings, occurredAt="2024-03-11T00:00:00Z")])
    assert [[e.code for e in each.errors] for each in receipts] == [["BEHIND_RETENTION"], ["CONFLICT"], []]


async def test_an_added_id_that_outlives_its_row_spoils_no_other_row(runtime, settings, tmp_path):
    """A file that is read again in another time zone may name a stored row by a later time."""
    await runtime.writer.load([old := draft(settings, occurredAt="2024-03-09T23:30:00Z")])
    summary = await load(runtime.db, saved(tmp_path, "id,date,amount\nx,2024-03-15,1\n"))
    again = draft(settings, id="added", occurredAt="2024-03-10T00:30:00Z")
    async with writing(runtime.db) as write:
        await add_ids(write, summary.import_id, [("added", again.digest, old.transaction)])
    await close_history(runtime.db, datetime(2024, 3, 10, tzinfo=UTC))
    await drop_closed_history(runtime.db)
    receipts = await runtime.writer.record([again, draft(settings, occurredAt="2024-03-11T00:00:00Z")])
    assert [[e.code for e in each.errors] for each in receipts] == [["BEHIND_RETENTION"], []]
