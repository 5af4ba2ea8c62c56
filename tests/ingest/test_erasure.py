import asyncio

import pytest
import redis

from swipewatch.db.tables.enrichment import put_entries
from swipewatch.db.write import erasure
from swipewatch.db.write.lock import writing
from swipewatch.detect.language.renaming import renamed
from swipewatch.domain.cards import keep_card
from swipewatch.domain.enrichment import Account
from swipewatch.domain.time import LATEST
from swipewatch.ingest import rejected
from swipewatch.live.cache import redis_store
from tests.databases import every_row, run_sql
from tests.factories import sent
from tests.planted import ACCOUNT, MARK, NUMBER, plant, telltales_in

ERASE = """mutation ($id: ID!) { eraseAccount(id: $id) {
    account { id name } transactionCount changedRules changedLists errors { code } } }"""
TOTALS = """{
    activity { metrics { ...M }
        a: groups(by: [ACCOUNT], orderBy: TOTAL_AMOUNT) { nodes { metrics { ...M } } }
        b: groups(by: [BIN8, NETWORK, LOCATION, RULE]) { nodes { key metrics { ...M } } } }
    soup: activity(where: {text: "soup cafe paris"}) { metrics { count } }
    recurringPayments { totals(by: [ACCOUNT]) { nodes { count total } } }
    backtest(condition: "count(by=card, over='1h') > 1") { hitCount }
    alerts { totalCount }
} fragment M on Metrics { count cardCount fraudCount flaggedCount amounts { total } }"""


async def erase(ask, id):
    return (await ask(ERASE, {"id": id}))["eraseAccount"]


async def test_no_table_keeps_the_identity_and_every_total_stays(ask, runtime, settings):
    await plant(ask)
    [(import_id,)] = run_sql(
        settings,
        """INSERT INTO imports (kind, source, format, started_at, mapping, dropped_columns, fingerprint)
        VALUES ('ACCOUNTS', 'a.csv', 'csv', now(), '[]', '{}', '') RETURNING id""",
    )
    async with writing(runtime.db) as write:
        await put_entries(write, Account, [Account(id=ACCOUNT, name=f"{MARK} again")], import_id)
    damaged = "INSERT INTO rejected_rows (line, source, errors, text) VALUES (1, 'a.csv', '[]', %s)"
    run_sql(settings, damaged, f'7,"{ACCOUNT}",oops')
    for statement in runtime.db.backend.compress(LATEST.replace(year=2023)):
        run_sql(settings, statement)
    card = keep_card(NUMBER, runtime.secret).id

    def holders():
        return {table for table, row in every_row(settings) if telltales_in(row) or card in row}

    assert holders() == {
        *("transactions", "verdicts", "alerts", "rule_versions", "list_items", "accounts"),
        *("recurring_payments", "rejected_rows", "replaced_rows", "cases", "case_events", "exemptions"),
        "account_changes",
        "adjustments",
    }
    before = await ask(TOTALS)

    erased = await erase(ask, ACCOUNT)

    assert holders() == set()
    assert await ask(TOTALS) == before
    left = erased.pop("account")
    assert left["name"] is None
    assert erased == {
        "transactionCount": 4,
        "changedRules": ["named"],
        "changedLists": ["cards", "people"],
        "errors": [],
    }
    [entry] = (await ask('{ auditLog(action: "eraseAccount") { nodes { author subject } } }'))["auditLog"][
        "nodes"
    ]
    assert entry == {"author": "tester", "subject": left["id"]}
    assert (await erase(ask, ACCOUNT))["errors"] == [{"code": "NOT_FOUND"}]


async def test_another_person_keeps_what_is_theirs_and_a_shared_card_goes_with_the_last_of_them(
    ask, settings
):
    await plant(ask)
    theirs = """{ transaction(id: "t5") { notes attributes card { id } account { id name } }
        list(name: "people") { items { nodes { value } } } }"""
    before = await ask(theirs)
    await erase(ask, ACCOUNT)
    after = await ask(theirs)
    assert after["transaction"] == before["transaction"]
    assert after["list"]["items"]["nodes"] == [{"value": "someone else"}]

    await erase(ask, "other")
    assert "family card" not in str(every_row(settings))
    counts = await ask(
        "{ activity { metrics { cardCount } groups(by: [ACCOUNT]) { nodes { metrics { count } } } } }"
    )
    assert counts["activity"]["metrics"]["cardCount"] == 4
    assert [group["metrics"]["count"] for group in counts["activity"]["groups"]["nodes"]] == [3, 2, 1]


async def test_a_retry_does_not_bring_an_erased_transaction_back(ask, record):
    transaction = sent(account="gone", notes="private")
    await record(transaction)
    await erase(ask, "gone")
    assert [receipt["state"] for receipt in await record(transaction)] == ["DUPLICATE"]
    assert await ask('{ account(id: "gone") { id } }') == {"account": None}


async def test_decisions_forget_the_account_at_once(ask, record):
    await ask("""mutation { saveRule(name: "again", condition: "count(by=account, over='1h') > 1",
        action: BLOCK, mode: LIVE) { errors { code } } }""")
    await record(sent(account="a"))
    await erase(ask, "a")
    await record(sent(id="fresh", account="a"))
    decided = await ask('{ transaction(id: "fresh") { decision { outcome } } }')
    assert decided["transaction"]["decision"]["outcome"] == "ALLOW"


async def test_a_merchant_with_the_accounts_id_stays_in_its_lists(ask, record):
    await ask("""mutation {
        a: saveList(name: "shops", items: ["42"]) { errors { code } }
        b: saveList(name: "people", items: ["42"]) { errors { code } }
        c: saveList(name: "unused", items: ["42"]) { errors { code } }
        saveRule(name: "r", condition: "merchant in lists.shops or account in lists.people", action: BLOCK) {
            errors { code } } }""")
    await record(sent(account="42", merchant="42"))
    assert (await erase(ask, "42"))["changedLists"] == ["people"]


async def test_erasing_while_its_list_is_edited_does_not_deadlock(ask, record):
    edit = 'mutation { saveList(name: "people", items: ["p0", "p1", "p2", "p3"]) { errors { code } } }'
    await ask(edit)
    await record(*(sent(account=f"p{n}") for n in range(4)))
    results = await asyncio.gather(*(step for n in range(4) for step in (erase(ask, f"p{n}"), ask(edit))))
    assert [erased["transactionCount"] for erased in results[::2]] == [1] * 4


@pytest.fixture
def meanwhile(monkeypatch):
    """`meanwhile(step)`: awaits it when an erasure has rewritten the rows, ahead of the write lock."""
    give_way = erasure.give_way

    def meanwhile(step):
        async def late(connection):
            await asyncio.wait_for(step(), 30)
            await give_way(connection)

        monkeypatch.setattr(erasure, "give_way", late)

    return meanwhile


@pytest.mark.parametrize(
    ("fields", "count", "kept"),
    [
        ({"account": "ann", "card": "hers"}, 2, False),
        ({"account": "ann", "card": "her new one"}, 2, False),
        ({"card": "hers"}, 2, False),
        ({"account": "bob", "card": "hers"}, 1, True),
    ],
)
async def test_a_transaction_is_decided_during_an_erasure_and_counts_as_before_it(
    ask, record, settings, meanwhile, fields, count, kept
):
    await record(sent(account="ann", card="hers"))
    meanwhile(lambda: record(sent(**fields)))
    assert (await erase(ask, "ann"))["transactionCount"] == count
    cards = {card for (card,) in run_sql(settings, "SELECT card FROM transactions")}
    assert [card.startswith("erased_") for card in cards] == [not kept] * len({"hers", fields["card"]})
    assert run_sql(settings, "SELECT id FROM transactions WHERE account = 'ann'") == []


async def until_a_lock_is_awaited(db):
    sessions = "citus_stat_activity" if db.backend.has_shards else "pg_stat_activity"
    while not await db.fetch(
        f"SELECT FROM {sessions} WHERE datname = current_database() AND wait_event_type = 'Lock'"
    ):
        pass


async def test_an_erasure_gives_way_to_a_label_on_one_of_its_rows(ask, record, runtime, settings, meanwhile):
    label = 'mutation { labelTransactions(ids: ["t"], label: FRAUD, note: "ann rang") { errors { code } } }'
    labelling = []

    async def begin_to_label():
        labelling.append(asyncio.create_task(ask(label)))
        await until_a_lock_is_awaited(runtime.db)

    await record(sent(id="t", account="ann"))
    meanwhile(begin_to_label)
    assert (await erase(ask, "ann"))["transactionCount"] == 1
    assert await labelling[0] == {"labelTransactions": {"errors": []}}
    assert run_sql(settings, "SELECT label, note FROM verdicts") == [("FRAUD", None)]


async def test_an_erasure_gives_way_to_a_write_that_holds_one_of_its_rows_and_needs_another(
    ask, record, runtime
):
    change = "UPDATE transactions SET status = 'APPROVED' WHERE id = $1"
    await record(sent(id="first", account="ann"), sent(id="second", account="ann"))
    async with writing(runtime.db) as write:
        await write.connection.execute(change, "second")
        erasing = asyncio.create_task(erase(ask, "ann"))
        await until_a_lock_is_awaited(runtime.db)
        await write.connection.execute(change, "first")
    assert (await erasing)["transactionCount"] == 2


async def test_redis_keeps_no_answer_from_before_an_erasure(ask, record, settings):
    await record(sent(account="ann"))
    with redis.from_url(settings.redis_url) as client:
        for name in redis_store._HASHES:
            client.hset(name, "an answer", "ann")
        await erase(ask, "ann")
        assert not any(client.hexists(name, "an answer") for name in redis_store._HASHES)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("account == 'Ab' or merchant == 'Ab'", "account == \"new\" or merchant == 'Ab'"),
        ("'é' != merchant and\n'Ab' != account", "'é' != merchant and\n\"new\" != account"),
        ("account == 'ab' or account in ['x', 'ab']", "account == 'ab' or account in ['x', \"new\"]"),
        ("startswith(account, 'ab') or card == 'Ab'", "startswith(account, \"new\") or card == 'Ab'"),
        ("account.endswith('ab') or card.endswith('Ab')", "account.endswith(\"new\") or card.endswith('Ab')"),
    ],
)
def test_only_the_accounts_own_mentions_in_a_rule_change(condition, expected):
    assert renamed(condition, {"account": {"Ab": "new"}}) == expected


@pytest.mark.parametrize("account", ["jane-1042", "42"])
async def test_no_rejected_row_tells_of_the_person(ask, record, db, account):
    await record(sent(account=account, card="4111111111111111"))
    theirs = [
        b'{"accountId": "%s", "email": "jane"}',
        b'{"payer": {"customer": {"id": "%s"}}, "email": "jane"}',
        b'{"card": "4111 1111 1111 1111", "email": "jane", "x": "%.0s"}',
        b'{"account": "%s", "email": "jane',
    ]
    lines = [*(line % account.encode() for line in theirs), b'{"amount": "42", "account": "bob"}']
    await rejected.keep_rows(db, [rejected.from_api("POST /ingest", 1, line, ()) for line in lines])
    await erase(ask, account)
    left = (await ask("{ rejectedRows { nodes { content } } }"))["rejectedRows"]["nodes"]
    assert left == [{"content": {"amount": "42", "account": "bob"}}]
