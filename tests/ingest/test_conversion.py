"""Billing amounts, and the rates that they come from."""

from contextlib import asynccontextmanager

import pytest

from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.db.write.lock import locked
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.conversion import set_currency
from swipewatch.ingest.undo import undo_import
from tests.detect.rule_calls import outcome, save_rule
from tests.factories import save_rates, sent

RECORD = (
    "mutation ($t: TransactionInput!) { recordTransactions(transactions: [$t]) { state errors { field } } }"
)
RANKED = """query ($where: TransactionFilter, $having: [Threshold!]) { activity(where: $where) {
    groups(by: [MERCHANT], orderBy: TOTAL_AMOUNT, having: $having) { nodes { key } } } }"""


@pytest.fixture
def billed(ask):
    async def billed():
        found = await ask("{ activity { transactions(direction: ASC) { nodes { billingAmount } } } }")
        amounts = (node["billingAmount"] for node in found["activity"]["transactions"]["nodes"])
        return [amount and float(amount) for amount in amounts]

    return billed


def in_euros(day, **fields):
    return sent(occurredAt=f"2024-03-{day:02}T12:00:00Z", currency="EUR", **fields)


@pytest.mark.limits(converted_rows=2)
async def test_rates_fill_only_the_rows_that_have_no_billing_amount(ask, record, billed):
    await record(*(in_euros(day) for day in range(1, 6)), in_euros(6, billingAmount="13"))
    await save_rates(ask, ("EUR", "1.1", "2024-03-02T12:00:00Z"), ("978", "1.2", "2024-03-04T12:00:01Z"))
    assert await billed() == [None, 11, 11, 11, 12, 13]
    await save_rates(ask, ("EUR", "5", "2024-03-02T12:00:00Z"), ("EUR", "0.9"))
    await record(in_euros(3))
    assert await billed() == [9, 11, 11, 50, 11, 12, 13]


async def test_a_retry_is_a_duplicate_whatever_rates_came_between(ask, record):
    await record(row := in_euros(1))
    await save_rates(ask, ("EUR", "1.1"))
    states = [
        (await ask(RECORD, {"t": each}))["recordTransactions"][0]["state"]
        for each in (row, row | {"billingAmount": "9"})
    ]
    assert states == ["DUPLICATE", "REJECTED"]


async def test_a_billing_amount_has_the_sign_of_the_amount(ask):
    (receipt,) = (await ask(RECORD, {"t": in_euros(1, billingAmount="-11")}))["recordTransactions"]
    assert receipt["errors"] == [{"field": "billingAmount"}]


async def test_a_billing_amount_of_zero_gets_no_payment_past_a_limit(ask):
    await save_rates(ask, ("EUR", "1.1"))
    await save_rule(ask, "limit", "billing_amount > 700", "BLOCK")
    await save_rule(ask, "no-rate", "billing_amount is None")
    for currency, expected in {"USD": "BLOCK", "EUR": "BLOCK", "CHF": "REVIEW"}.items():
        assert await outcome(ask, amount="900", currency=currency, billingAmount="0") == expected


async def test_a_faulty_rate_is_named_and_the_others_are_saved(ask):
    saved = await save_rates(ask, ("USD", "1"), ("EUR", "0"), ("EURO", "1"), ("IDR", 0.0000612345))
    assert (saved["changedCount"], [error["field"] for error in saved["errors"]]) == (
        1,
        ["currency", "rate", "currency"],
    )
    assert await ask("{ storeCurrency rates { currency rate } }") == {
        "storeCurrency": "USD",
        "rates": [{"currency": "IDR", "rate": "0.0000612345"}],
    }


async def test_a_backtest_sees_the_billing_amounts_that_decisions_saw(ask):
    await save_rule(ask, "no-rate", "billing_amount is None")
    assert await outcome(ask, id="early", currency="EUR") == "REVIEW"
    await save_rates(ask, ("EUR", "1.1"))
    assert await outcome(ask, id="late", currency="EUR") == "ALLOW"
    found = await ask("""{
        none: backtest(condition: "billing_amount is None") { hits { id } unconvertedCount }
        some: backtest(condition: "billing_amount != 3") { hits { id } billing { currency goodStopped } }
        rule(name: "no-rate") { record { unconvertedCount billing { currency } } } }""")
    assert found == {
        "none": {"hits": [{"id": "early"}], "unconvertedCount": 1},
        "some": {"hits": [{"id": "late"}], "billing": {"currency": "USD", "goodStopped": "11.0000"}},
        "rule": {"record": {"unconvertedCount": 0, "billing": {"currency": "USD"}}},
    }


async def test_ranks_and_thresholds_are_in_the_stores_currency_unless_one_is_named(ask, record, respond):
    async def ranked(**variables):
        return [node["key"][0] for node in (await ask(RANKED, variables))["activity"]["groups"]["nodes"]]

    spent = [("Tokyo", "3291", "JPY"), ("Boston", "900", "USD"), ("Bern", "5000", "CHF")]
    await record(*(sent(merchant=name, amount=amount, currency=code) for name, amount, code in spent))
    assert (await respond(RANKED))["errors"][0]["extensions"]["code"] == "MIXED_CURRENCIES"
    await save_rates(ask, ("JPY", "0.0065"))
    assert await ranked() == ["Boston", "Tokyo", "Bern"]
    over = [{"measure": "TOTAL_AMOUNT", "range": {"gt": 1000}}]
    assert await ranked(where={"merchant": ["Tokyo"]}, having=over) == []
    assert await ranked(where={"currency": ["JPY"]}, having=over) == ["Tokyo"]


async def test_undoing_a_file_of_rates_converts_its_transactions_again(ask, record, imported, db, billed):
    await save_rates(ask, ("EUR", "1.1", "2024-03-02T00:00:00Z"))
    await record(in_euros(1))
    wrong = await imported("currency,from,rate\nEUR,2024-03-01,90\nEUR,2024-03-02,91\n", "RATES")
    await record(in_euros(2), in_euros(3, billingAmount="910"))
    assert (wrong.converted, await billed()) == (1, [900, 910, 910])
    await undo_import(db, wrong.import_id, "tests")
    assert await billed() == [None, 11, 910]


async def test_the_stores_currency_can_change_until_it_has_rates(ask, record, db, billed):
    totals = "{ activity { metrics { unconvertedCount billing { currency total } } } }"
    await record(in_euros(1), sent(amount="7"))
    await refresh_all(db)
    await set_currency(db, "EUR", "tests")
    assert await billed() == [10, None]
    assert (await ask(totals))["activity"]["metrics"] == {
        "unconvertedCount": 1,
        "billing": {"currency": "EUR", "total": "10.0000"},
    }
    await save_rates(ask, ("USD", "0.9"))
    with pytest.raises(Refusal, match="has rates"):
        await set_currency(db, "USD", "tests")


async def test_a_limit_on_the_bare_amount_is_pointed_out_once_there_are_several_currencies(ask, record):
    async def warned(condition):
        return bool(
            (
                await ask(
                    "query ($c: String!) { conditionWarnings(condition: $c) { code } }", {"c": condition}
                )
            )["conditionWarnings"]
        )

    await record(sent())
    assert not await warned("amount > 700")
    await record(in_euros(1))
    limits = [
        "700 < abs(amount)",
        'sum(net_amount, by=card, over="1h") > 7 * 100',
        'count(by=card, over="1h", where=amount < 5) > 3',
        'amount > 700 and currency in ["EUR", "JPY"]',
        "amount > account.daily_limit",
        'currency == "EUR" and count(by=card, over="1h", where=amount < 5) > 3',
    ]
    others = [
        "billing_amount > 700",
        "amount < 0",
        'amount > 700 and currency == "EUR"',
        'currency == "EUR" and sum(amount, by=card, over="1h", where=amount < 5) > 30',
        'count(by=card, over="1h", where=amount < 5 and currency == "EUR") > 3',
        'amount / mean(amount, by=card, over="1h") > 5',
        'distinct(amount, by=card, over="1h") > 5',
        "amount >",
    ]
    assert [condition for condition in limits + others if await warned(condition)] == limits


async def test_a_billing_amount_that_commits_just_before_the_lock_keeps_the_currency(db, record, monkeypatch):
    @asynccontextmanager
    async def locked_after_a_write(connection):
        await record(in_euros(1, billingAmount="11"))
        async with locked(connection) as write:
            yield write

    monkeypatch.setattr("swipewatch.db.admin.currency.locked", locked_after_a_write)
    with pytest.raises(Refusal, match="billing amounts in USD"):
        await set_currency(db, "GBP", "tests")
