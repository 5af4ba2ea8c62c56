"""Files of adjustments and of rates, and billing amounts in files of transactions."""

import io
import zipfile
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from swipewatch.db.connection.database import Database
from swipewatch.db.tables import rates
from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.filter import Filter
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.export import encode
from swipewatch.resolvers import export
from swipewatch.resolvers.context import Context
from tests.detect.rule_calls import save_rule
from tests.factories import adjust, adjustment, save_rates, sent
from tests.ingest.files.samples import load, saved

CODES = ["USD", "JPY", "CYP", "CZK", "DKK", "GBP", "HUF", "PLN", "SEK", "CHF"]
PRICES = ["1.25", "160", "N/A", "25", "7.5", "0.8", "400", "4", "10", "1"]
DAILY = f"Date, {', '.join(CODES)}, \n08 March 2024, {', '.join(PRICES)}, \n"
HISTORY = f"Date,{','.join(CODES)},\n2024-03-08,{','.join(PRICES)},\n2024-03-07,{','.join(['2'] * 10)},\n"
CUBES = "".join(
    f"<Cube currency='{c}' rate='{p}'/>" for c, p in zip(CODES, PRICES, strict=True) if p != "N/A"
)
XML = f"""<?xml version="1.0" encoding="UTF-8"?>
<gesmes:Envelope xmlns:gesmes="http://www.gesmes.org/xml/2002-08-01"
 xmlns="http://www.ecb.int/vocabulary/2002-08-01/eurofxref">
<gesmes:subject>Reference rates</gesmes:subject><Cube><Cube time='2024-03-08'>{CUBES}</Cube></Cube>
</gesmes:Envelope>"""
ROWS = "{ activity { transactions(direction: ASC) { nodes { billingAmount netAmount attributes } } } }"


def zipped(text):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("eurofxref.csv", text)
    return packed.getvalue()


async def column(ask, name):
    return [node[name] for node in (await ask(ROWS))["activity"]["transactions"]["nodes"]]


async def written(found, format):
    return b"".join([part async for part in encode(*found, format)])


@pytest.mark.parametrize("file", [DAILY, HISTORY, XML, zipped(DAILY), zipped(HISTORY)], ids=range(5))
async def test_the_ecbs_files_become_rates_into_the_stores_currency(file, imported, db):
    assert (await imported(file, "RATES")).rejected == 0
    found = {each.currency: each for each in await rates.latest(db, datetime.now(UTC))}
    assert [found[code].rate for code in ("EUR", "JPY", "GBP")] == [
        Decimal("1.25"),
        Decimal("0.0078125"),
        Decimal("1.5625"),
    ]
    assert (found["EUR"].start, "USD" in found) == (datetime(2024, 3, 8, tzinfo=UTC), False)
    assert (await imported(file, "RATES")).recorded == 0


async def test_a_faulty_day_is_rejected_and_a_cut_file_refused(imported):
    summary = await imported(HISTORY.replace("160", "1 60"), "RATES")
    assert (summary.recorded, [row.line for row in summary.first_rejected]) == (10, [2])
    for cut in (XML[:-30], zipped(HISTORY)[:-30]):
        with pytest.raises(Refusal, match="cut short"):
            await imported(cut, "RATES")


async def test_a_ledger_of_adjustments_with_its_own_words_and_no_ids(ask, record, imported):
    await record(sent(id="p", amount="400"))
    file = """Transaction ID;Type;Date;Amount;Currency;Status
        p;Incremental authorization;2024-03-09 13:00;150,00;USD;approved
        p;Incremental authorization;2024-03-09 14:00;900,00;USD;declined
        p;refund;2024-03-20 10:00;-15,50;usd;
        p;refund;2024-03-20 10:00;-15,50;usd;
        p;refund;2024-03-21 10:00;-1,00;EUR;
        p;fee;2024-03-21 10:00;1,00;USD;
        unknown;Capture;2024-03-21 10:00;1,00;USD;
    """
    first, again = await imported(file, "ADJUSTMENTS"), await imported(file, "ADJUSTMENTS")
    assert (first.recorded, first.waiting, again.recorded, again.duplicates) == (5, 1, 0, 5)
    assert [row.errors[0].field for row in first.first_rejected] == ["currency", "kind"]
    assert await column(ask, "netAmount") == ["519.0000"]


async def test_an_early_adjustment_never_applies_to_a_payment_in_another_currency(ask, record, imported):
    file = "id,transaction_id,kind,date,amount,currency\n"
    await imported(f"{file}yen,p,Capture,2024-03-10,3291,JPY\nown,p,Refund,2024-03-11,1,usd", "ADJUSTMENTS")
    waiting = "{ waitingAdjustments { nodes { id error { message } } } }"
    assert [each["error"] for each in (await ask(waiting))["waitingAdjustments"]["nodes"]] == [None, None]
    send = "mutation ($t: TransactionInput!) { recordTransactions(transactions: [$t]) { warnings { code } } }"
    for _ in range(2):
        (receipt,) = (await ask(send, {"t": sent(id="p", amount="21")}))["recordTransactions"]
        assert receipt == {"warnings": [{"code": "ADJUSTMENT_NOT_APPLIED"}]}
        assert await column(ask, "netAmount") == ["20.0000"]
    message = "JPY is not its transaction's currency, USD"
    assert (await ask(waiting))["waitingAdjustments"]["nodes"] == [
        {"id": "yen", "error": {"message": message}}
    ]

    corrected = f"{file}yen,p,Capture,2024-03-10,22,USD"
    assert [(await imported(corrected, "ADJUSTMENTS")).recorded for _ in range(2)] == [1, 0]
    assert await column(ask, "netAmount") == ["21.0000"]
    assert (await ask(waiting))["waitingAdjustments"]["nodes"] == []


async def test_a_refused_adjustment_can_be_corrected_to_another_payment(ask, record, imported):
    file = "id,transaction_id,kind,date,amount,currency\na,{},Refund,2024-03-11,1,EUR"
    await imported(file.format("p"), "ADJUSTMENTS")
    await record(sent(id="p", amount="21"), sent(id="q", amount="50", currency="EUR"))
    assert (await imported(file.format("q"), "ADJUSTMENTS")).recorded == 1
    assert sorted(await column(ask, "netAmount")) == ["21.0000", "49.0000"]


@pytest.mark.parametrize("cell", ["Euro", "4111111111111111"])
async def test_an_early_adjustment_in_no_known_currency_is_rejected(cell, imported, db):
    file = f"id,transaction_id,kind,date,amount,currency\na,p,Refund,2024-03-11,1,{cell}\n"
    summary = await imported(file, "ADJUSTMENTS")
    assert [row.errors[0].field for row in summary.first_rejected] == ["currency"]
    assert await db.fetch("SELECT FROM adjustments") == []


@pytest.mark.parametrize(
    ("headings", "cells", "billed"),
    [
        ("billingAmount", "11", "-11.0000"),
        ("Billing Amount,Billing Currency", "11,USD", "-11.0000"),
        ("Billing Amount,Billing Currency", "9,GBP", None),
        ("Billing Amount", "9", None),
    ],
)
async def test_a_column_is_the_billing_amount_only_if_it_is_in_the_stores_currency(
    headings, cells, billed, ask, imported
):
    await imported(f"id,date,amount,currency,{headings}\np,2024-03-09,10,EUR,{cells}\n", signs="flip")
    assert await column(ask, "billingAmount") == [billed]


@pytest.mark.parametrize("format", ["csv", "parquet"])
async def test_exports_go_into_another_store_and_give_the_same_amounts(
    format, ask, record, runtime, new_store, tmp_path
):
    await save_rule(ask, "large", "amount > 600", "BLOCK")
    await save_rates(ask, ("EUR", "1.0987654321"))
    rows = [
        sent(id="-p", amount="400", currency="EUR"),
        sent(currency="JPY", billingAmount="1"),
        sent(currency="CHF"),
        sent(),
    ]
    await record(*rows)
    await adjust(
        ask,
        *(adjustment("-p", kind, "150", reason="10.4") for kind in ("INCREMENT", "INCREMENT", "CHARGEBACK")),
    )
    found = {
        "RATES": export.rates(runtime.db),
        "TRANSACTIONS": await export.transactions(Context(runtime, Caller("tests", Role.ADMIN)), Filter()),
        "ADJUSTMENTS": export.adjustments(runtime),
    }
    amounts = "SELECT id, billing_amount, net_amount, billing_chargeback_total, label FROM transactions"
    with new_store() as settings:
        async with Database.open(settings) as other:
            for kind, each in found.items():
                file = saved(tmp_path, await written(each, format))
                copied, repeated = await load(other, file, kind), await load(runtime.db, file, kind)
                assert (copied.rejected, repeated.duplicates) == (0, copied.recorded)
            assert sorted(map(tuple, await other.fetch(amounts))) == sorted(
                map(tuple, await runtime.db.fetch(amounts))
            )
            assert (
                await other.fetch("SELECT FROM transactions WHERE attributes::text ~* 'amount|billing'") == []
            )


@pytest.mark.parametrize(
    ("file", "rate"),
    [
        ("from;currency;rate\n2024-03-08;EUR;1.234\n", "1234"),
        ("from;currency;rate\n2024-03-08;EUR;1.234,5\n", "1234.5"),
        ("from;currency;rate\n2024-03-08;EUR;0,000061234\n", "0.000061234"),
        ('{"from": "2024-03-08", "currency": "EUR", "rate": 1.234}\n', "1.234"),
        (HISTORY, "1.25"),
    ],
    ids=range(5),
)
async def test_a_rate_follows_the_decimal_mark_where_a_person_wrote_it(file, rate, imported, db):
    assert (await imported(file, "RATES", decimal="comma")).rejected == 0
    found = {each.currency: each.rate for each in await rates.latest(db, datetime.now(UTC))}
    assert found["EUR"] == Decimal(rate)


async def test_a_rate_with_the_other_decimal_mark_is_rejected_for_that(imported):
    summary = await imported("from;currency;rate\n2024-03-08;EUR;1.25\n", "RATES", decimal="comma")
    assert "decimal comma" in summary.first_rejected[0].errors[0].message
