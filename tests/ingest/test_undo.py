"""After an undo, the store answers as if the import had never run."""

import pytest

from swipewatch.db.refresh import refresh_all
from swipewatch.db.retention import compress_old_chunks
from tests.factories import sent

UNDO = """mutation ($id: ID!) {
    undoImport(id: $id) { import { state } removedCount reversedCount errors { code } } }"""
LABEL = (
    "mutation ($id: ID!, $label: Label) { labelTransactions(ids: [$id], label: $label) { errors { code } } }"
)
REPORT = """{ activity {
    series(every: YEAR) { metrics { count fraudCount approvedCount amounts { total max } } }
    groups(by: [MERCHANT]) { nodes { key metrics { count } } }
    transactions { nodes { id status label labelledAt } } } }"""


@pytest.fixture
def undo(ask):
    async def undo(summary):
        return (await ask(UNDO, {"id": summary.import_id}))["undoImport"]

    return undo


async def test_rows_rollups_and_filled_in_labels_are_taken_back(db, imported, record, ask, undo):
    await record(sent(id="live", merchant="Diner"))
    before = await ask(REPORT)
    content = "id,date,amount,merchant,fraud,status\nlive,2024-03-09 12:00,10,Diner,1,approved\n"
    content += "a,2024-03-09 12:00,500,Diner,0,\nb,2023-01-01,7,Shop,1,"
    summary = await imported(content)
    await ask(LABEL, {"id": "a", "label": "FRAUD"})
    await refresh_all(db)
    await compress_old_chunks(db)
    assert await ask(REPORT) != before

    assert await undo(summary) == {
        "import": {"state": "UNDONE"},
        "removedCount": 2,
        "reversedCount": 2,
        "errors": [],
    }
    assert await ask(REPORT) == before
    await refresh_all(db)
    assert await ask(REPORT) == before
    assert not await db.fetch("SELECT FROM label_changes UNION ALL SELECT FROM status_changes")
    assert (await undo(summary))["errors"] == [{"code": "CONFLICT"}]
    assert (await imported(content.replace("500", "5"))).recorded == 2


async def test_a_label_given_since_stands_and_an_alert_reopens(db, imported, record, ask, undo):
    await ask(
        'mutation { saveRule(name: "all", condition: "amount > 0", action: REVIEW, '
        "mode: LIVE) { errors { code } } }"
    )
    await record(sent(id="a"), sent(id="b"), sent(id="c"))
    await ask(LABEL, {"id": "c", "label": "LEGITIMATE"})
    summary = await imported("id,label\na,1\nb,1\nc,1", "LABELS")
    await ask(LABEL, {"id": "b", "label": "LEGITIMATE"})
    await undo(summary)
    alerts = (await ask("{ alerts { nodes { state transaction { id label } } } }"))["alerts"]["nodes"]
    assert {
        alert["transaction"]["id"]: (alert["state"], alert["transaction"]["label"]) for alert in alerts
    } == {
        "a": ("OPEN", None),
        "b": ("RESOLVED", "LEGITIMATE"),
        "c": ("RESOLVED", "LEGITIMATE"),
    }
    assert [tuple(row) for row in await db.fetch("SELECT previous, label FROM label_changes")] == [
        (None, "LEGITIMATE")
    ] * 2


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
async def test_names_go_back_to_what_they_were_in_any_order(imported, ask, undo, order):
    names = ["id,name\n1,Ann", "id,name\n1,Bea\n2,Bob", "id,name\n1,Cy\n2,Col"]
    summaries = [await imported(content, "ACCOUNTS") for content in names]
    for place in order:
        await undo(summaries[place])
    assert (await ask("{ accounts { nodes { id name } } }"))["accounts"]["nodes"] == [
        {"id": "1", "name": "Ann"}
    ]


@pytest.mark.parametrize("id", ["7", "x", "9" * 30])
async def test_an_unknown_import_is_an_error_of_the_payload(ask, id):
    assert (await ask(UNDO, {"id": id}))["undoImport"]["errors"] == [{"code": "NOT_FOUND"}]
