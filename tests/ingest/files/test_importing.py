"""Imports into a real store: what is recorded, and what a second import does."""

from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.filter import Filter
from swipewatch.domain.imports import RejectedRow
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.export import encode
from swipewatch.ingest.files import importing
from swipewatch.ingest.files.derived_ids import OccurrenceCounter
from swipewatch.ingest.files.formats import raw_files
from swipewatch.resolvers import export
from swipewatch.resolvers.context import Context
from tests.detect.rule_calls import save_rule
from tests.factories import sent

TWINS = "Date,Amount,Description\n24/05/2024,-6.76,TRAM\n24/05/2024,-6.76,TRAM\n"
TOTALS = "{ activity { metrics { count fraudCount } } }"
EVERYTHING = "{ activity { transactions { nodes { id status label labelledAt verdicts { label } } } } }"


def counts(summary):
    return summary.recorded, summary.duplicates, summary.rejected


@given(st.lists(st.lists(st.integers(-3, 3))))
def test_the_occurrence_counter_counts_as_a_dictionary_would(batches):
    counter, seen = OccurrenceCounter(), Counter()
    for batch in batches:
        expected = []
        for digest in batch:
            expected.append(seen[digest])
            seen[digest] += 1
        assert counter.add(batch) == expected


@pytest.mark.parametrize(
    "later",
    [
        "Date,Amount,Description,Shift,Fraud\n2024-05-24,-6.760,TRAM,a,1\n2024-05-24,-6.76,TRAM,b,0\n2024-05-24,-6.76,TRAM,c,0",
        "Date,Amount,Description,Card,Fraud\n2024-05-24,-6.76,TRAM,a,1\n2024-05-24,-6.76,TRAM,b,0\n2024-05-24,-6.76,TRAM,b,0",
        "Date,Amount,Description,Merchant,Fraud\n2024-05-24,-6.76,TRAM,T,1\n2024-05-24,-6.76,TRAM,T,0\n2024-05-24,-6.76,TRAM,T,0",
        "Date,Amount,Description,Id,Fraud\n2024-05-24,-6.76,TRAM,a,1\n2024-05-24,-6.76,TRAM,b,0\n2024-05-24,-6.76,TRAM,c,0",
    ],
    ids=["attributes", "cards", "merchants", "ids"],
)
async def test_a_later_export_with_more_columns_adds_only_what_is_new(imported, ask, later):
    assert counts(await imported(TWINS)) == (2, 0, 0)
    assert counts(await imported(later, equal_rows="same")) == (1, 2, 0)
    header, *rows = later.split("\n")
    assert counts(await imported("\n".join([header, *rows[::-1]]))) == (0, 3, 0)
    assert counts(await imported(TWINS + "24/05/2024,-6.76,TRAM")) == (0, 3, 0)
    assert (await ask(TOTALS))["activity"]["metrics"] == {"count": 3, "fraudCount": 1}


@pytest.mark.parametrize("lost", ["Card", "Id", "Merchant"])
async def test_a_later_export_with_fewer_columns_adds_only_what_is_new(imported, lost):
    full = [f"Date,Amount,Description,{lost}", *(f"2024-05-24,10000,TRAM,{name}" for name in "abc")]
    lean = [line.rpartition(",")[0] for line in full]
    assert counts(await imported("\n".join(full[:2]))) == (1, 0, 0)
    assert counts(await imported("\n".join(lean[:3]))) == (1, 1, 0)
    assert counts(await imported("\n".join(full), equal_rows="same")) == (1, 2, 0)


async def test_a_later_export_does_not_bring_an_erased_account_back(imported, ask):
    await imported("date,amount,account\n2024-05-24,5,ann")
    await ask('mutation { eraseAccount(id: "ann") { transactionCount } }')
    assert counts(await imported("date,amount,account,card\n2024-05-24,5,ann,t")) == (0, 1, 0)


async def test_the_same_purchase_on_another_card_is_another_purchase(imported):
    for card in "ab":
        assert counts(await imported(f"date,amount,card\n2024-05-24,5,{card}")) == (1, 0, 0)


async def test_a_file_and_the_api_agree_on_what_a_repeat_is(imported, record):
    await record(sent(id="a", amount="1.5", merchant="Diner"), sent(id="b"))
    summary = await imported(
        "id,date,amount,merchant\na,2024-03-09 12:00,$1.50,Diner\nb,2024-03-09 12:00,11,"
    )
    assert counts(summary) == (0, 1, 1)
    assert summary.first_rejected[0].errors[0].code == "CONFLICT"


async def test_an_import_is_recorded_with_its_rejections(imported, ask):
    await imported(
        "id,date,amount,card,cvv\na,2024-03-14,1,,1\nb,2024-03-14,1,t,987\n"
        "c,2024-03-14,x,4111111111111112,1\nd,,y,,1\nTotal,,2,,"
    )
    data = await ask("""{ transaction(id: "a") { import {
        state source recorded rejected skipped droppedColumns mapping { field completeness }
        rejectionReasons { field code count } rejectedRows(first: 1) { nodes { line content } } } } }""")
    assert data["transaction"]["import"] == {
        "state": "FINISHED",
        "source": "file.csv",
        "recorded": 2,
        "rejected": 2,
        "skipped": 1,
        "droppedColumns": ["cvv"],
        "mapping": [
            {"field": field, "completeness": 0.5 if field == "card" else 1}
            for field in ("id", "occurredAt", "amount", "card")
        ],
        "rejectionReasons": [
            {"field": "amount", "code": "INVALID", "count": 2},
            {"field": "occurredAt", "code": "MISSING", "count": 1},
        ],
        "rejectedRows": {
            "nodes": [
                {
                    "line": 4,
                    "content": {
                        "id": "c",
                        "date": "2024-03-14",
                        "amount": "x",
                        "card": "411111******1112 [masked]",
                    },
                }
            ]
        },
    }


async def test_an_interrupted_import_is_finished_under_the_same_record(imported, ask):
    good, batch_of_blanks = "2024-03-14,1\n", ",\n" * 10_000
    content = "date,amount\n2024-03-14,x\n" + good * 3 + batch_of_blanks + good * 6 + "2024-03-14,y\n"

    def interrupt(_):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        await imported(content, on_rows=interrupt)
    assert counts(await imported(content)) == (6, 3, 2)
    data = await ask(
        "{ imports { nodes { state recorded duplicates rejected rejectedRows { nodes { line } } } } }"
    )
    assert data["imports"]["nodes"] == [
        {
            "state": "FINISHED",
            "recorded": 9,
            "duplicates": 0,
            "rejected": 2,
            "rejectedRows": {"nodes": [{"line": 2}, {"line": 10_012}]},
        }
    ]


def test_a_batch_cut_into_pieces_loses_nothing():
    validated = importing.ValidatedBatch(
        raw_files.RawBatch([2, 3, 5, 6, 7], None), ["a", "b", "c"], [0, 2, 4], [], [3, 6]
    )
    pieces = [(piece.rows, piece.places, piece.skipped) for piece in validated.pieces(2)]
    assert pieces == [(["a"], [0], [3]), (["b"], [2], [6]), (["c"], [4], [])]


def test_rejected_rows_that_share_a_line_are_each_in_one_piece():
    rejected = [RejectedRow("rates.csv", 3, (), {"currency": code}) for code in ("EUR", "GBP")]
    validated = importing.ValidatedBatch(
        raw_files.RawBatch([2, 3, 3, 4], None), ["a", "b"], [0, 3], rejected, []
    )
    assert [row for piece in validated.pieces(2) for row in piece.rejected] == rejected


async def test_a_chargeback_file_labels_and_reports_the_ids_it_did_not_find(imported, record, ask):
    await record(sent(id="a"), sent(id="b"))
    content = "case,Transaction ID,Chargeback Date,Reason\n"
    content += "1,a,2024-04-20,stolen\n2,nobody,2024-04-21,\n3,b,2024-04-22,"
    summary = await imported(content, "LABELS", label="FRAUD")
    assert counts(summary) == (2, 0, 1)
    assert '"nobody"' in summary.first_rejected[0].errors[0].message
    data = await ask('{ transaction(id: "a") { label labelledAt } }')
    assert data["transaction"] == {"label": "FRAUD", "labelledAt": "2024-04-20T00:00:00Z"}
    assert counts(await imported(content, "LABELS", label="FRAUD")) == (0, 2, 1)


async def test_an_undated_label_follows_the_delay_only_as_the_first_on_imported_history(imported, record, db):
    await imported("id,date,amount,fraud\nfirst,2024-03-01,1,\noverturned,2024-03-01,1,0")
    await record(sent(id="live"))
    await imported("id\nfirst\noverturned\nlive", "LABELS", label="FRAUD")
    rows = await db.fetch("SELECT id, labelled_at FROM transactions")
    assert {id: f"{known:%F}" for id, known in rows if known.year == 2024} == {"first": "2024-03-08"}


async def test_a_repaired_export_is_rejected_again_where_it_is_masked_or_still_unread(imported, db):
    first = await imported(
        "date,amount,card,merchant\n2024-03-14,x,4111111111111111,A\n2024-03-14,x,411111******1111,A\n"
        "2024-03-14,x,t,4000000000000000006\n2024-03-14,1,t,A,B\n2024-03-14,1,t,A"
    )
    frames, _ = await export.rejected_rows(db, first.import_id)
    repaired = pl.concat([frame async for frame in frames]).with_columns(pl.col("amount").replace("x", "2"))
    again = await imported(repaired.write_csv() + "\n")
    assert counts(again) == (1, 0, 3)
    assert [row.errors[0].field for row in again.first_rejected] == ["card", "merchant", "occurredAt"]
    assert "put the original value back" in again.first_rejected[0].errors[0].message


async def test_a_row_with_an_id_that_equals_one_with_none_stops_the_import_until_it_is_settled(imported, ask):
    await imported("Date,Amount,Merchant\n2024-05-01,4.50,Cafe")
    with_ids = "Id,Date,Amount,Merchant\nT0,2024-04-01,1,Cafe\nT1,2024-05-01,4.50,Cafe"
    with pytest.raises(Refusal, match=r'"T1" equals one that import 1 \(file.csv\)'):
        await imported(with_ids)
    assert (await ask(TOTALS))["activity"]["metrics"]["count"] == 1

    assert counts(await imported(with_ids, equal_rows="same")) == (1, 1, 0)
    assert counts(await imported(with_ids)) == (0, 2, 0)
    assert counts(await imported("id\nT1", "LABELS", label="FRAUD")) == (1, 0, 0)
    assert (await ask(TOTALS))["activity"]["metrics"] == {"count": 2, "fraudCount": 1}
    assert counts(await imported(with_ids.replace("T1", "T2"), equal_rows="new")) == (1, 1, 0)


@pytest.mark.parametrize("format", ["csv", "parquet"])
async def test_a_stores_own_export_imports_back_as_duplicates(runtime, imported, record, ask, format):
    await save_rule(ask, "large", "amount > 5")
    await ask('mutation { saveAccounts(accounts: [{id: "a", name: "Ann"}]) { changedCount } }')
    await record(
        sent(card="4111 1111 1111 1111", account="a", merchant="N/A", label="FRAUD", status="APPROVED"),
        sent(card="453201******5770", riskScore=12.5, latitude=48.8566, longitude=2.3522, currency="eur"),
        sent(card="tok", bin="55000011", tags=["=a", "b"], items=[{"name": "Tea", "amount": "1.5"}]),
        sent(
            notes="line one\nline two 5555555555554444", attributes={"score": 1, "deep": {"n": [1.5, None]}}
        ),
        sent(merchant="PAID 5555 5555 5555 4444", network="4111111111111111", amount="-0.0001"),
    )
    await imported("date,amount,description,shift,fraud\n2024-05-24,5,TRAM,a,0\n2024-05-24,5,TRAM,b,1")
    before = await ask(EVERYTHING)
    frames, schema = await export.transactions(Context(runtime, Caller("tester", Role.ADMIN)), Filter())
    file = b"".join([part async for part in encode(frames, schema, format)])
    assert counts(await imported(file)) == (0, 7, 0)
    assert await ask(EVERYTHING) == before
    if format == "csv":
        assert counts(await imported(file.replace(b"TRAM", b"BUS"))) == (0, 5, 2)


async def test_a_description_that_stands_in_for_the_merchant_keeps_no_card_number_or_cvv(imported, ask):
    await imported("Date,Amount,Description\n2024-03-14,1,4012888888881881\n2024-03-14,2,{'cvv': 123}")
    data = await ask("{ activity { groups(by: [MERCHANT]) { nodes { key } } } }")
    assert sorted(node["key"] for node in data["activity"]["groups"]["nodes"]) == [
        ["401288******1881"],
        ["{'cvv': ***}"],
    ]
