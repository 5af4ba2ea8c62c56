"""A store and a backup that release 0.1.0 made open whole, and lose their card numbers."""

import json
import re
from types import SimpleNamespace

import pytest
from psycopg.sql import SQL, Identifier

from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.domain.events import Stream
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.upgrade import open_store
from swipewatch.resolvers.subscriptions import resume_point
from tests import databases
from tests.detect.rule_calls import decide
from tests.factories import sent, without_fingerprints
from tests.ingest.files.samples import load
from tests.released import SAVE_RULE, query, run_released

VISA, MASTERCARD, DINERS, UNSEEN = (
    "4012888888881881",
    "5555555555554444",
    "30569309025904",
    "5105105105105100",
)
PAYEE = f"PAYMENT TO {MASTERCARD}"
JANUARY = "2024-01-15T12:00:00Z"
LIVE = [
    sent(id="dropped", occurredAt=JANUARY, merchant=PAYEE, tags=["a  b"], label="FRAUD", status="APPROVED"),
    sent(id="dropped too", occurredAt=JANUARY, merchant=PAYEE.replace(" ", "  ")),
    sent(id="wrapped", card=f"Visa {VISA}", location=f"ATM {MASTERCARD}", amount="500", label="FRAUD"),
    sent(id="bare", card=VISA, merchant=PAYEE, amount="-200", label="FRAUD"),
    sent(id=f"ref {DINERS}", card=DINERS),
    sent(
        id="spaced",
        merchant="Cafe\u0301  Uno",
        account="a\u00a01",
        notes="to\u00a0go",
        card="453201******5770",
    ),
    sent(id="plain", merchant="Caf\u00e9 Uno", account="a 1", card="123456789012", bin="411111"),
    sent(id="apostrophe", merchant="McDonald's"),
    sent(id="ruined", attributes={"risk": "0.4111111111111111", "pin_entered": True, "n": 490154203237518}),
]
FILES = {
    "statement.csv": "Date,Amount,Description,Account\n"
    + "2024-03-14,4.50,TRAM  LINE 4,bob\n" * 2
    + f"2024-03-14,9,PAID {VISA} THANKS,bob\n2024-03-14,9,IMEI 490154203237518,bob\n2024-03-14,1,Shop,bob\n"
    + "2024-03-14,2,TEA  ROOM,ann",
    "first.csv": "id,time,amount,is_fraud\nf1,2024-03-15,1,0\nf2,2024-03-15,1,0",
    "second.csv": "id,time,amount\nf2,2024-03-15,1",
    "buyers.csv": "id,time,amount,Email,Country,device,IP Address,decline_reason,billingAmount\n"
    + "b1,2024-03-16,1,Ann@example.com,FR,d1,203.0.113.7,51,1.10\n"
    + "b2,2024-03-16,1,none,Europe,1E+15,unknown,,-",
    "nameless.csv": "time,amount,email,country\n2024-03-17,1,ann@example.com,FR",
}
# Release 0.1.0 made this credit positive, and took this time for UTC.
MISREAD = {
    "credits.csv": "Date,Description,Debit,Credit\n2024-03-20,Shoes,80,\n2024-03-21,Shoes,,-30",
    "zones.csv": "Date,Time,TimeZone,Debit,Credit\n2024-03-22,22:30,PDT,7,\n2024-03-23,22:30,PDT,8,",
}
RECORD = "mutation ($all: [TransactionInput!]!) { recordTransactions(transactions: $all) { state } }"
LISTS = {
    "stolen": [f"Visa {VISA}", f"MC {UNSEEN}", DINERS],
    "ranges": ["203.0.113.0/24", "USA"],
    "deny": [PAYEE, "Gem  Store", "gem store", "12345678901234567890123"],
}
RULES = [
    ("stolen", "card in lists.stolen", "BLOCK", "LIVE"),
    ("deny", "merchant in lists.deny", "REVIEW", "LIVE"),
    ("payee", f"count(by=card, over='1d', where=merchant == '{PAYEE}') >= 0", "REVIEW", "SHADOW"),
    ("count", "count(by=card, over='1d') > 0", "REVIEW", "SHADOW"),
]
SAVE_LIST = "mutation ($n: String!, $i: [String!]!) { saveList(name: $n, items: $i) { errors { code } } }"
NAME = """mutation {
    saveAccounts(accounts: [{id: "a\u00a01", name: "Ada"}, {id: "z", name: "Zoë O'Neil"}]) { errors { code } }
}"""
REVIEW = """mutation ($open: ID!) {
    a: labelTransactions(ids: ["f1"], label: FRAUD, note: "ring A") { errors { code } }
    b: labelTransactions(ids: ["f1"], label: LEGITIMATE, knownAt: "2024-04-01T00:00:00Z") { errors { code } }
    c: labelTransactions(ids: ["wrapped"], label: FRAUD, note: "seen") { errors { code } }
    d: labelTransactions(ids: [$open], note: "call back") { errors { code } }
    eraseAccount(id: "ann") { errors { code } }
}"""
KEPT = """{
    activity { series(every: MONTH) { metrics { count fraudCount amounts { total fraudTotal } } } }
    rows: activity { transactions(first: 100) { nodes { occurredAt amount status label labelledAt } } }
    alerts { nodes { id state resolvedAt resolvedBy note transaction { decision { outcome } } } }
    lists { name }
    imports { nodes { source recorded duplicates } }
}"""


@pytest.fixture(scope="module")
def released(servers, tmp_path_factory):
    """A store that 0.1.0 filled, which is then upgraded; its backup; and its own answers."""
    folder = tmp_path_factory.mktemp("released")
    for name, text in (FILES | MISREAD).items():
        (folder / name).write_text(text)
    (folder / "cleared.csv").write_text("id,label\napostrophe,LEGITIMATE")
    commands = [
        *(query(SAVE_LIST, n=name, i=items) for name, items in LISTS.items()),
        *(query(SAVE_RULE, name=n, condition=c, action=a, mode=m) for n, c, a, m in RULES),
        query(NAME),
        query(RECORD, all=[*LIVE, sent(id="rejected", currency="euro", location="4012/8888/8888/1881")]),
        *(["import", folder / name] for name in FILES),
        *(["import", folder / name, "--map", "amount=Debit-Credit"] for name in MISREAD),
        ["import", folder / "cleared.csv", "--as", "labels"],
        query(REVIEW, open=f"ref {DINERS}"),
        ["keep-from", "2024-02-01T00:00:00Z"],
        ["backup", folder / "store.dump"],
        query(KEPT),
    ]
    with databases.created(servers) as settings:
        printed = run_released(settings, folder, commands)
        assert '"code"' not in "".join(printed)
        assert VISA in everything(settings)
        open_store(settings)
        template = databases.frozen(servers, settings)
        yield SimpleNamespace(template=template, folder=folder, answers=json.loads(printed[-1])["data"])


@pytest.fixture
def settings(servers, released):
    with databases.clone(servers, released.template) as settings:
        yield settings


def everything(settings):
    tables = databases.run_sql(
        settings, "SELECT table_name FROM information_schema.tables WHERE table_schema = current_schema()"
    )
    rows = [
        databases.run_sql(settings, SQL("SELECT t::text FROM {} AS t").format(Identifier(name)))
        for (name,) in tables
    ]
    return re.sub("[ /]", "", str(rows))


async def test_every_answer_stays_and_no_card_number_does(released, settings, ask, db):
    for _ in range(2):
        assert await ask(KEPT) == released.answers
        assert [number for number in (VISA, MASTERCARD, DINERS) if number in everything(settings)] == []
        await refresh_all(db)


def test_a_backup_opens_as_its_store_does(released, cli, blank_settings):
    done = cli("restore", released.folder / "store.dump", database_url=blank_settings.database_url)
    assert done.returncode == 0, done.stderr
    assert (
        json.loads(cli("query", KEPT, database_url=blank_settings.database_url).stdout)["data"]
        == released.answers
    )
    assert VISA not in everything(blank_settings)


async def test_what_looks_the_same_has_become_one(ask):
    data = await ask("""{
        activity(where: {to: "2024-03-10T00:00:00Z"}) {
            groups(by: [MERCHANT]) { nodes { key metrics { count } } } }
        account(id: "a 1") { name activity(where: {from: "2024-03-01T00:00:00Z"}) { metrics { count } } }
        masked: activity(where: {last4: ["5770"]}) { transactions { nodes { id } } } }""")
    groups = {
        node["key"][0]: node["metrics"]["count"]
        for node in without_fingerprints(data["activity"]["groups"]["nodes"])
    }
    assert groups == {"PAYMENT TO 555555******4444": 3, "Caf\u00e9 Uno": 2, "McDonald's": 1, None: 3}
    assert data["account"] == {"name": "Ada", "activity": {"metrics": {"count": 2}}}
    assert data["masked"]["transactions"]["nodes"] == [{"id": "spaced"}]


async def test_lists_and_rules_still_match_and_a_card_has_one_history(ask):
    for card in (f"Visa {VISA}", f"MC {UNSEEN}", DINERS):
        assert (await decide(ask, card=card))["outcome"] == "BLOCK"
    for merchant in (PAYEE, "GEM STORE", "12345678901234567890123"):
        assert (await decide(ask, merchant=merchant))["outcome"] == "REVIEW"
    hits = (await decide(ask, card=VISA, merchant=PAYEE))["hits"]
    assert {hit["rule"]["name"]: [*hit["values"].values()] for hit in hits if hit["values"]} == {
        "count": [4],
        "payee": [2],
    }


async def test_what_was_sent_or_imported_before_is_a_duplicate(released, ask, db):
    again = [row for row in LIVE[2:] if DINERS not in row["id"]]
    assert (await ask(RECORD, {"all": again}))["recordTransactions"] == [{"state": "DUPLICATE"}] * len(again)
    changed = LIVE[-1] | {"attributes": {"risk": "0.5"}}
    assert (await ask(RECORD, {"all": [changed]}))["recordTransactions"] == [{"state": "REJECTED"}]
    for name, text in FILES.items():
        summary = await load(db, released.folder / name)
        assert (summary.recorded, summary.duplicates) == (0, text.count("\n"))
    (longer := released.folder / "longer.csv").write_text(
        FILES["statement.csv"] + "\n2024-03-14,1,Shop,bob\n2024-03-14,4.50,TRAM LINE 4,bob"
    )
    assert (await load(db, longer)).recorded == 2


@pytest.mark.parametrize("name", MISREAD)
async def test_a_file_that_is_read_otherwise_now_names_its_import_and_never_doubles(released, db, name):
    with pytest.raises(Refusal, match=rf"in import \d \({name}\)"):
        await load(db, released.folder / name)
    summary = await load(db, released.folder / name, equal_rows="same")
    assert (summary.recorded, summary.duplicates) == (0, 2)


async def test_fraud_loss_is_right_where_it_can_be_rebuilt_and_refused_where_it_cannot(respond, db):
    document = (
        "query ($from: DateTime) { activity(where: {from: $from}) { metrics { amounts { fraudLoss } } } }"
    )
    for _ in range(2):
        assert (await respond(document))["errors"][0]["extensions"]["code"] == "BEHIND_RETENTION"
        kept = await respond(document, {"from": "2024-02-01T00:00:00Z"})
        assert kept["data"]["activity"]["metrics"]["amounts"] == [{"fraudLoss": "-200.0000"}]
        await refresh_all(db)


async def test_earlier_labels_and_notes_are_the_start_of_each_history(ask):
    data = await ask("""{ f1: transaction(id: "f1") { verdicts { label note } }
        alerts(state: OPEN) { nodes { transaction { verdicts { kind note } } } } }""")
    assert data["f1"]["verdicts"] == [
        {"label": "LEGITIMATE", "note": None},
        {"label": "FRAUD", "note": "ring A"},
        {"label": "LEGITIMATE", "note": None},
    ]
    assert data["alerts"]["nodes"] == [{"transaction": {"verdicts": [{"kind": "NOTE", "note": "call back"}]}}]


async def test_an_undated_chargeback_raises_an_earlier_files_label_but_not_an_analysts(
    released, db, tmp_path
):
    assert (await load(db, released.folder / "cleared.csv", "LABELS")).duplicates == 1
    (tmp_path / "fraud.csv").write_text("id,label\napostrophe,FRAUD\nf2,FRAUD\nf1,FRAUD")
    summary = await load(db, tmp_path / "fraud.csv", "LABELS")
    assert (summary.recorded, [row.content["id"] for row in summary.first_rejected]) == (2, ["f1"])


async def test_an_undo_waits_until_a_later_file_has_said_which_rows_it_holds(released, ask, db):
    undo = 'mutation { undoImport(id: "2") { removedCount keptCount errors { code } } }'
    assert (await ask(undo))["undoImport"]["errors"] == [{"code": "CONFLICT"}]
    await load(db, released.folder / "second.csv")
    assert (await ask(undo))["undoImport"] == {"removedCount": 0, "keptCount": 2, "errors": []}


async def test_columns_that_were_attributes_still_are_and_fill_their_fields_too(released, ask, db):
    (later := released.folder / "later.csv").write_text(FILES["buyers.csv"].replace("\nb", "\nc"))
    assert (await load(db, later)).recorded == 2
    data = await ask("""{ activity(where: {condition: "attributes.device == 'd1'"}) {
        transactions(direction: ASC) { nodes { id device ip email country } } }
        listed: activity(where: {condition: "ip in lists.ranges"}) { transactions { nodes { id } } } }""")
    assert [[*node.values()] for node in data["activity"]["transactions"]["nodes"]] == [
        ["b1", None, None, None, None],
        ["c1", "d1", "203.0.113.7", "ann@example.com", "FR"],
    ]
    assert data["listed"]["transactions"]["nodes"] == [{"id": "c1"}]


async def test_a_released_cursor_still_resumes(runtime):
    assert await resume_point(runtime, Stream.ALERTS, "3") == 3


def test_a_released_model_scores_as_it_did(servers, cli, tmp_path):
    file = tmp_path / "simulated.parquet"
    score = ["score", "--from", "2025-02-09"]
    commands = [
        [
            "simulate",
            file,
            "--cards",
            "100",
            "--merchants",
            "60",
            "--per-day",
            "80",
            "--to",
            "2025-02-10",
            "--days",
            "40",
        ],
        ["import", file],
        ["train"],
        score,
    ]
    with databases.created(servers) as settings:
        scores = run_released(settings, tmp_path, commands)[-1]
        assert cli(*score, database_url=settings.database_url).stdout == scores
    assert scores.count("\n") > 50


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        *((text, {"spaced", "plain"}) for text in ("cafe uno", "café")),
        *((text, {"apostrophe"}) for text in ("mcdonalds", "mcdonald's")),
    ],
)
async def test_stored_words_are_found_with_or_without_their_accents_and_apostrophes(ask, text, ids):
    search = """query ($text: String) {
        activity(where: {text: $text}) { transactions { nodes { id } } }
        accounts(search: "zoe oneil") { nodes { id } } }"""
    found = await ask(search, {"text": text})
    assert {node["id"] for node in found["activity"]["transactions"]["nodes"]} == ids
    assert found["accounts"]["nodes"] == [{"id": "z"}]
