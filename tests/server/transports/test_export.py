"""Downloads, and the live totals of recurring payments."""

import asyncio
import csv
import io
import json
from decimal import Decimal

import polars as pl
import pytest

from tests.factories import sent
from tests.ingest.files.samples import Read, saved
from tests.serving import bearer

FULL = {
    "id": "t-1",
    "amount": "-1.234",
    "card": "4111111111111111",
    "account": "acct-7",
    "merchant": "=1+1",
    "type": "'@x",
    "notes": "+1\n2",
    "latitude": -1.5,
    "longitude": 2.0,
    "tags": ["a,b"],
    "label": "FRAUD",
    "items": [{"name": "x", "amount": "1"}],
    "attributes": {"a": [1]},
    "occurredAt": "2024-03-09T12:00:00.5Z",
}


def rows_of(response):
    assert response.status_code == 200, response.text
    return list(csv.DictReader(io.StringIO(response.text)))


async def test_a_formula_stays_text_and_import_reads_an_export_back(api, db, tmp_path):
    await api.record(sent(**FULL))
    response = await api.http.get("/export")
    (row,) = rows_of(response)
    assert (row["merchant"], row["notes"], row["amount"], row["cardDisplay"], row["bin"]) == (
        "'=1+1",
        "'+1\n2",
        "-1.2340",
        "411111******1111",
        "411111",
    )

    (stored,) = await db.fetch("SELECT * FROM transactions")
    for content in (response.content, (await api.http.get("/export?format=parquet")).content):
        (again,) = Read(saved(tmp_path, content)).rows
        for name in (
            "id",
            "occurred_at",
            "amount",
            "card",
            "merchant",
            "type",
            "notes",
            "latitude",
            "tags",
            "items",
            "labelled_at",
        ):
            assert getattr(again, name) == stored[name]
        assert again.attributes["a"] == [1]


@pytest.mark.limits(export_page_rows=2)
async def test_pages_join_up_where_times_tie_and_downloads_run_side_by_side(api):
    await api.record(*(sent(id=str(n), amount=n, merchant="ab"[n % 2]) for n in range(12)))
    body = {"format": "parquet", "where": {"merchant": ["a"]}}
    for response in await asyncio.gather(*(api.http.post("/export", json=body) for _ in range(4))):
        assert pl.read_parquet(response.content)["amount"].to_list() == list(map(Decimal, range(0, 12, 2)))
    nothing = await api.http.get(
        "/export", params={"format": "parquet", "where": json.dumps({"merchant": []})}
    )
    assert pl.read_parquet(nothing.content).columns[:2] == ["id", "occurredAt"]


async def test_an_anonymised_export_holds_no_identity(api):
    await api.record(sent(**FULL))
    await api.ask('mutation { saveAccounts(accounts: [{id: "acct-7", name: "Real Name"}]) { changedCount } }')
    anonymous = bearer(await api.new_key("ANONYMOUS"))
    asked = await api.http.get("/export?anonymised=true")
    assert (await api.http.get("/export?anonymised=false", headers=anonymous)).text == asked.text
    (plain,), (veiled,) = rows_of(await api.http.get("/export")), rows_of(asked)
    changed = {name for name in plain if plain[name] != veiled[name]}
    assert changed >= {
        "id",
        "card",
        "cardDisplay",
        "account",
        "accountName",
        "notes",
        "attributes",
        "latitude",
        "longitude",
    }
    assert "amount" not in changed
    assert (await api.http.get("/export/rejected", headers=anonymous)).status_code == 403


@pytest.mark.parametrize(
    "query", ["?format=xml", "?where={", '?where={"colour":1}', "?wher=1", "/rejected?import=9"]
)
async def test_a_faulty_request_is_refused_before_any_row(api, query):
    response = await api.http.get(f"/export{query}")
    assert (response.status_code, list(response.json())) == (400, ["errors"])


async def test_a_key_is_needed_and_one_that_only_sends_is_refused(api):
    assert (await api.http.get("/export", headers={"Authorization": ""})).status_code == 401
    assert (await api.http.get("/export", headers=bearer(await api.new_key("INGEST")))).status_code == 403


async def test_a_rejected_line_is_exported_with_its_number(api):
    await api.http.post("/ingest", content=f'{json.dumps(sent())}\n{{"id": "b", "=x": 1}}\nnonsense')
    rows = rows_of(await api.http.get("/export/rejected"))
    assert [(row["rejected_line"], row["'=x"], row["rejected_text"]) for row in rows] == [
        ("2", "1", ""),
        ("3", "", "nonsense"),
    ]


async def test_recurring_totals_are_live(api):
    save = """mutation { saveRecurringPayments(
        payments: [{id: "1", account: "a", amount: 9, start: "2020-01-01T00:00:00Z"}]) { changedCount } }"""
    async with api.events("subscription { recurringPayments { totals { nodes { total } } } }") as events:
        assert (await anext(events))[1]["data"]["recurringPayments"]["totals"]["nodes"] == []
        await api.ask(save)
        assert (await anext(events))[1]["data"]["recurringPayments"]["totals"]["nodes"] == [
            {"total": "9.0000"}
        ]
