"""Cases under erasure, retention, backup and an upgrade."""

from datetime import UTC, datetime

from swipewatch.db.admin.retention import close_history, drop_closed_history
from swipewatch.db.tables.webhooks import list_webhooks, queue_events
from swipewatch.domain.caller import Role
from swipewatch.domain.cards import keep_card
from swipewatch.domain.events import Stream
from swipewatch.ingest.upgrade import open_store
from swipewatch.resolvers.runtime import open_runtime
from tests.cases.team import FRAUD, Person, held
from tests.databases import run_sql
from tests.detect.rule_calls import outcome
from tests.factories import sent
from tests.released import SAVE_RULE, query, run_released
from tests.serving import RECORD

OLD, KEPT_FROM = "2024-01-15T12:00:00Z", datetime(2024, 2, 1, tzinfo=UTC)


def notes(case):
    return [event["note"] for event in case["timeline"]["nodes"] if event["note"]]


async def test_erasure_renames_the_persons_cases_and_clears_their_notes_and_exemptions(ann, ask, record):
    await record(sent(account="ada", card="hers"), sent(card="hers"), sent(account="ben", card="his"))
    for id in 1, 2, 3:
        await ann.does("addCaseNote", id=id, note="phoned")
        await ann.does("exemptFromCase", id=id, rule="any", duration="1d")
    assert await outcome(ask, card="hers") == "ALLOW"
    await record(sent(account="ada", amount="1000"))  # This alert has no case yet.
    erased = (await ask('mutation { eraseAccount(id: "ada") { account { id } } }'))["eraseAccount"]["account"]
    by_account, by_card, another = await ann.cases()
    assert (by_account["account"], by_account["alertCount"]) == (erased, 2)
    assert by_card["card"]["id"].startswith("erased_")
    assert [notes(case) for case in (by_account, by_card, another)] == [[], [], ["phoned"]]
    assert [await outcome(ask, card=card) for card in ("hers", "his")] == ["REVIEW", "ALLOW"]
    assert (await ann.does("closeCase", id=1, label=FRAUD))["label"] == "FRAUD"


async def test_retention_takes_a_case_with_its_last_alert(ann, ask, record, runtime, settings):
    await record(*(sent(id=f"old {card}", card=card, occurredAt=OLD) for card in "abcde"))
    await record(sent(id="b", card="b"), sent(id="c", card="c"), sent(id="d", card="d"))
    await ann.does("exemptFromCase", id=1, rule="any", duration="1d")
    await ann.does("addCaseNote", id=1, note="long ago")
    await ann.labels(["c"], FRAUD)
    await ann.does("closeCase", id=4, label=FRAUD, transactions=["old d"])

    await close_history(runtime.db, KEPT_FROM)
    assert held(await ann.does("closeCase", id=5, label=FRAUD)) == {"old e": "DISMISSED"}
    await drop_closed_history(runtime.db)
    assert [(case["state"], case["label"], case["alertCount"], held(case)) for case in await ann.cases()] == [
        ("OPEN", None, 1, {"b": "OPEN"}),
        ("CLOSED", "FRAUD", 1, {"c": "FRAUD"}),
        ("CLOSED", "FRAUD", 1, {"d": "DISMISSED"}),
    ]
    assert run_sql(settings, "SELECT DISTINCT case_id FROM case_events ORDER BY 1") == [(2,), (3,), (4,)]
    listed = await ann.ask("{ exemptions { nodes { card { id } case { id } } } }")
    assert listed["exemptions"]["nodes"] == [{"card": {"id": "a"}, "case": None}]
    assert await ann.does("endExemption", rule="any", card="a") is None


async def test_a_backup_holds_the_cases_and_work_goes_on_from_it(ann, record, cli, blank_settings, tmp_path):
    await record(sent(card="a"), sent(card="b"))
    await ann.does("claimCase")
    await ann.does("addCaseNote", id=1, note="phoned")
    await record(sent(card="b"), sent(card="c"))
    assert cli("backup", tmp_path / "dump").returncode == 0
    assert cli("restore", tmp_path / "dump", database_url=blank_settings.database_url).returncode == 0
    async with open_runtime(blank_settings) as restored:
        assert await Person(restored, "ann").cases() == await ann.cases()
        assert (await Person(restored, "bob").does("claimCase"))["alertCount"] == 2


async def test_the_open_alerts_of_a_released_store_become_cases_and_its_webhooks_keep_their_place(
    blank_settings, tmp_path
):
    rows = [sent(id=id, card="Visa 4012888888881881") for id in ("a", "labelled")]
    rows += [
        sent(id="b", card="4012888888881881"),
        sent(id="c", account="x"),
        sent(id="dismissed", merchant="m"),
    ]
    commands = [
        query(SAVE_RULE, name="any", condition="amount > 0", action="REVIEW", mode="LIVE"),
        query('mutation { saveWebhook(name: "hook", url: "http://127.0.0.1:9/") { errors { code } } }'),
        query(RECORD, all=rows),
        query('mutation { labelTransactions(ids: ["labelled"], label: FRAUD) { errors { code } } }'),
        query('mutation { dismissAlerts(where: {merchant: ["m"]}) { dismissedCount } }'),
    ]
    run_released(blank_settings.model_copy(update={"private_webhooks": True}), tmp_path, commands)
    # As its server would have left them, part of the way through the alerts.
    run_sql(blank_settings, "INSERT INTO deliveries (webhook, seq, occurred_at) SELECT 1, 3, now()")
    run_sql(blank_settings, "UPDATE webhooks SET cursor = 3")
    open_store(blank_settings)
    async with open_runtime(blank_settings) as runtime:
        admin = Person(runtime, "admin", Role.ADMIN)
        assert [held(case) for case in await admin.cases()] == [{"a": "OPEN", "b": "OPEN"}, {"c": "OPEN"}]
        (webhook,) = await list_webhooks(runtime.db)
        await queue_events(runtime.db, webhook, Stream.ALERTS, 100)
        (told,) = (await admin.ask("{ webhooks { events deliveries { nodes { transactionId } } } }"))[
            "webhooks"
        ]
    assert told["events"] == ["ALERT_RAISED"]
    assert [each["transactionId"] for each in told["deliveries"]["nodes"]] == ["dismissed", "c", "b"]


async def test_cases_follow_a_card_that_the_release_hashed_with_its_expiry(blank_settings, tmp_path):
    amex, diners = "378282246310005", "30569309025904"
    rows = [sent(id="a", card=f"{amex} 1227"), sent(id="b", card=amex), sent(id="c", card=f"{diners} 1227")]
    rule = query(SAVE_RULE, name="any", condition="amount > 0", action="REVIEW", mode="LIVE")
    run_released(blank_settings, tmp_path, [rule, query(RECORD, all=rows)])
    open_store(blank_settings)
    async with open_runtime(blank_settings) as runtime:
        admin = Person(runtime, "admin", Role.ADMIN)
        await admin.does("exemptFromCase", id=3, rule="any", duration="1d")
        assert await outcome(admin.ask, id="d", card=f"{amex} 1227") == "REVIEW"
        assert await outcome(admin.ask, card=f"{diners} 1227") == "ALLOW"
        cases = await admin.cases()
    assert [(case["state"], set(held(case)), case["card"]["id"]) for case in cases] == [
        ("CLOSED", set(), keep_card(amex, runtime.secret).id),
        ("OPEN", {"a", "b", "d"}, keep_card(amex, runtime.secret).id),
        ("OPEN", {"c"}, keep_card(diners, runtime.secret).id),
    ]
