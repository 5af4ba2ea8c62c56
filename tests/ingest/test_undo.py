"""After an undo, the store answers as if the import had never run."""

from itertools import permutations
from random import Random

import pytest

from swipewatch.db.admin.retention import compress_old_chunks
from swipewatch.db.rollups.refresh import refresh_all
from tests.factories import sent

UNDO = """mutation ($id: ID!, $force: Boolean!) {
    undoImport(id: $id, force: $force) {
        import { state } removedCount keptCount reversedCount errors { code } } }"""
LABEL = (
    "mutation ($id: ID!, $label: Label) { labelTransactions(ids: [$id], label: $label) { errors { code } } }"
)
REPORT = """{ activity {
    series(every: YEAR) { metrics { count fraudCount approvedCount amounts { total max } } }
    groups(by: [MERCHANT]) { nodes { key metrics { count } } }
    transactions { nodes { id status label labelledAt } } } }"""


@pytest.fixture
def undo(ask):
    async def undo(summary, *, force=False):
        return (await ask(UNDO, {"id": summary.import_id, "force": force}))["undoImport"]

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

    assert await undo(summary, force=True) == {
        "import": {"state": "UNDONE"},
        "removedCount": 2,
        "keptCount": 0,
        "reversedCount": 2,
        "errors": [],
    }
    assert await ask(REPORT) == before
    await refresh_all(db)
    assert await ask(REPORT) == before
    assert not await db.fetch("SELECT seq FROM verdicts UNION ALL SELECT seq FROM status_changes")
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
    assert [label for (label,) in await db.fetch("SELECT label FROM verdicts")] == ["LEGITIMATE"] * 2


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
    assert (await ask(UNDO, {"id": id, "force": False}))["undoImport"]["errors"] == [{"code": "NOT_FOUND"}]


async def stored(ask):
    nodes = (await ask("{ activity { transactions { nodes { id label status } } } }"))["activity"]
    return {node["id"]: (node["label"], node["status"]) for node in nodes["transactions"]["nodes"]}


async def test_a_row_that_an_analyst_has_labelled_stays_until_the_undo_is_forced(imported, ask, undo):
    summary = await imported("id,date,amount\na,2024-03-09,1\nb,2024-03-09,1")
    await ask(LABEL, {"id": "a", "label": "FRAUD"})
    done = await undo(summary)
    assert (done["removedCount"], done["keptCount"], await stored(ask)) == (1, 1, {"a": ("FRAUD", None)})
    assert (await undo(summary, force=True))["removedCount"] == 1
    assert (await undo(summary))["errors"] == [{"code": "CONFLICT"}]


@pytest.mark.parametrize("repeated", ["label", "dated label", "status"])
async def test_a_row_stays_if_someone_has_repeated_its_label_or_status(imported, ask, undo, repeated):
    known = "2024-04-01" if repeated == "dated label" else ""
    summary = await imported(f"id,date,amount,label,labelledAt,status\nn,2024-03-09,1,1,{known},APPROVED")
    if repeated == "status":
        await ask('mutation { setTransactionStatus(ids: ["n"], status: APPROVED) { errors { code } } }')
    else:
        assert (await imported(f"id,label,knownAt\nn,FRAUD,{known}", "LABELS")).duplicates == 1
    assert (await undo(summary))["keptCount"] == 1
    assert await stored(ask) == {"n": (None if repeated == "status" else "FRAUD", "APPROVED")}
    await undo(summary, force=True)
    assert await stored(ask) == {}


async def test_a_status_that_a_later_file_sent_takes_the_place_of_the_undone_one(imported, ask, undo):
    files = [f"id,date,amount,status\nn,2024-03-09,1,{status}" for status in ("APPROVED", "DECLINED", "")]
    first, second, _ = [await imported(content) for content in files]
    for summary, status in ((first, "DECLINED"), (second, None)):
        await undo(summary)
        assert await stored(ask) == {"n": (None, status)}


NO_ID = "Date,Amount,Merchant\n2024-05-09,4.50,Cafe"
WITH_ID = "Id,Date,Amount,Merchant\nT1,2024-05-09,4.50,Cafe"
FIND = '{ transaction(id: "T1") { amount } }'


async def test_an_id_that_was_added_to_an_equal_row_becomes_free(imported, record, ask, undo):
    await imported(NO_ID)
    same = await imported(WITH_ID, equal_rows="same")
    await imported(NO_ID)
    assert (await ask(FIND))["transaction"]
    await undo(same)
    assert (await ask(FIND))["transaction"] is None
    new = await imported(WITH_ID, equal_rows="new")
    assert (new.recorded, len(await stored(ask))) == (1, 2)
    await undo(new)
    await record(sent(id="T1", amount="77"))
    assert float((await ask(FIND))["transaction"]["amount"]) == 77


@pytest.mark.parametrize("order", list(permutations(range(3))))
async def test_an_added_id_stays_for_as_long_as_a_file_has_it(imported, ask, undo, order):
    summaries = [await imported(content, equal_rows="same") for content in (NO_ID, WITH_ID, WITH_ID)]
    for done, place in enumerate(order, 1):
        await undo(summaries[place])
        assert bool((await ask(FIND))["transaction"]) == bool({1, 2} & set(order[done:]))
        assert len(await stored(ask)) == (done < 3)


async def test_an_added_id_that_a_live_sender_has_used_stays(imported, record, ask, undo):
    await imported(NO_ID)
    same = await imported(WITH_ID, equal_rows="same")
    await record(sent(id="T1", occurredAt="2024-05-09T00:00:00Z", amount="4.50", merchant="Cafe"))
    await undo(same)
    assert (await ask(FIND))["transaction"]


async def test_an_export_with_other_columns_still_knows_the_rows_that_passed_to_it(imported, ask, undo):
    first = await imported("date,amount\n2024-03-09,1")
    await imported(with_cards := "date,amount,card\n2024-03-09,1,t")
    await undo(first)
    assert ((await imported(with_cards)).duplicates, len(await stored(ask))) == (1, 1)


async def test_a_name_that_a_later_file_also_gave_stays(imported, ask, undo):
    first, second = [await imported("id,name\n1,Ann", "ACCOUNTS") for _ in range(2)]
    for summary, names in ((first, [{"name": "Ann"}]), (second, [])):
        await undo(summary)
        assert (await ask("{ accounts { nodes { name } } }"))["accounts"]["nodes"] == names


@pytest.mark.parametrize("seed", range(6))
async def test_whatever_anyone_else_was_told_is_stored_stays(seed, imported, record, ask, undo):
    """Files and a live sender each send some of the same rows, with or without their labels and statuses."""
    random, senders = Random(seed), []
    for _ in range(5):
        rows = {
            id: (random.choice([None, "FRAUD"]), random.choice([None, "APPROVED"]))
            for id in random.sample("abcdefgh", 4)
        }
        if senders and random.random() < 0.25:
            await record(*(sent(id=id, label=label, status=status) for id, (label, status) in rows.items()))
            senders.append((None, rows))
        else:
            lines = [
                f"{id},2024-03-09 12:00,10,{label or ''},{status or ''}"
                for id, (label, status) in rows.items()
            ]
            senders.append((await imported("\n".join(["id,date,amount,label,status", *lines])), rows))
    for summary in random.sample(
        [each for each, _ in senders if each], sum(bool(each) for each, _ in senders)
    ):
        assert (await undo(summary))["errors"] == []
        senders = [(each, rows) for each, rows in senders if each is not summary]
        expected = {}
        for _, rows in senders:
            for id, said in rows.items():
                expected[id] = tuple(
                    old or new for old, new in zip(expected.get(id, said), said, strict=True)
                )
        assert await stored(ask) == expected
