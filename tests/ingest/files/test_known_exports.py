"""Exports of banks and processors import with no option. The rows are made up, under the real headings."""

import pytest

from swipewatch.ingest.undo import undo_import

STRIPE = (
    "id,Created date (UTC),Amount,Amount Refunded,Currency,Captured,Converted Amount,Converted Currency,"
    "Status,Card ID,Card Fingerprint,Card Funding,Card Last4,Disputed Amount,Dispute Date (UTC),"
    "Dispute Reason,PaymentIntent ID\n"
)
ADYEN = (
    "Company Account,Merchant Account,Psp Reference,Payment Method,Creation Date,TimeZone,Type,"
    "Modification Reference,Gross Currency,Gross Debit (GC),Gross Credit (GC),Net Currency,Net Debit (NC),"
    "Net Credit (NC)\n"
)
ADYEN_PAYMENT = "Co,Shop,P1,visa,2024-03-04 10:00:00,CET,Settled,M1,JPY,,900,EUR,,5.10\n"
ADYEN_CHARGEBACK = "Co,Shop,P1,visa,2024-04-05 10:00:00,CEST,Chargeback,M2,JPY,900,,EUR,5.10,\n"

# The file, the fields to compare, and those fields of each row.
EXPORTS = {
    "Stripe's payments": (
        STRIPE + "ch_1,2024-03-04 10:00,10.00,0.00,eur,true,11.00,usd,Paid,pm_a,fpX,credit,4242,10.00,"
        "2024-04-02 08:00,fraudulent,pi_1\n"
        "ch_2,2024-03-04 10:01,7.00,0.00,eur,false,8.00,usd,Failed,pm_b,fpX,debit,4242,,,,pi_2\n"
        ",2024-03-04 10:02,7.00,0.00,eur,,,,requires_payment_method,,,,,,,,pi_3\n",
        "id amount currency card status label",
        ["ch_1 10 EUR fpX APPROVED FRAUD", "ch_2 7 EUR fpX DECLINED -", "pi_3 7 EUR - - -"],
    ),
    "Stripe's balance report": (
        "balance_transaction_id,created_utc,currency,gross,fee,net,reporting_category,charge_id,description\n"
        "txn_2,2024-04-02 08:00:00,usd,-30.00,15.00,-45.00,dispute,ch_1,\n"
        "txn_1,2024-03-04 10:00:00,usd,30.00,1.00,29.00,charge,ch_1,\n",
        "id amount label labelled_at",
        ["txn_2 -30 - -", "txn_1 30 FRAUD 04-02T08"],
    ),
    "Stripe's balance history": (
        "id,Type,Source,Amount,Fee,Net,Currency,Created (UTC),Available On (UTC),Description\n"
        'txn_2,adjustment,du_1,"-30,00","0,00","-30,00",eur,2024-04-02 08:00,,'
        "Chargeback withdrawal for ch_1\n"
        'txn_1,charge,ch_1,"30,00","1,00","29,00",eur,2024-03-04 10:00,2024-03-09 00:00,\n',
        "id amount label",
        ["txn_2 -30 -", "txn_1 30 FRAUD"],
    ),
    "PayPal's activity": (
        "Date, Time, Time Zone, Name, Type, Status, Currency, Gross, Net, Transaction ID, Reference Txn ID, "
        "Balance Impact,\n"
        "03/14/2024,10:00:00,PDT,Ann,Website Payment,Completed,USD,20.00,19.00,A1,,Credit,\n"
        "03/14/2024,10:00:00,PDT,Ann,Shopping Cart Item,Completed,USD,20.00,,A1,,Memo,\n"
        "03/20/2024,10:00:00,PDT,Ann,Chargeback,Completed,USD,-20.00,-20.00,A2,A1,Debit,\n",
        "id occurred_at amount merchant label",
        ["A1 03-14T17 20 Ann FRAUD", "A2 03-20T17 -20 Ann -"],
    ),
    "Adyen's settlement details": (
        ADYEN
        + ADYEN_PAYMENT
        + ADYEN_CHARGEBACK
        + "Co,Shop,,,2024-04-06 10:00:00,CEST,Fee,Fees,,,,EUR,1.80,\n",
        "occurred_at amount currency merchant label",
        ["03-04T09 900 JPY Shop FRAUD", "04-05T08 -900 JPY Shop -"],
    ),
    "Adyen's payment accounting": (
        "Merchant Account,Psp Reference,Booking Date,TimeZone,Record Type,Modification Psp Reference,"
        "Main Currency,Main Amount,Payment Currency\n"
        + "".join(
            f"Shop,{payment},2024-03-04 10:00:00,CET,{step},{modification},EUR,5.00,JPY\n"
            for payment, step, modification in [
                ("P1", "Received", ""),
                ("P1", "Authorised", ""),
                ("P1", "Settled", "M1"),
                ("P1", "Refunded", "M2"),
                ("P2", "Refused", ""),
            ]
        ),
        "amount currency status",
        ["5 EUR APPROVED", "-5 EUR APPROVED", "5 EUR DECLINED"],
    ),
    "Square's transactions": (
        "Date,Time,Time Zone,Gross Sales,Tip,Total Collected,Card,Transaction ID,Card Brand,PAN Suffix,"
        "Event Type,Location,Transaction Status\n"
        "2024-03-04,10:00:00,Pacific Time (US & Canada),$9.00,$1.00,$10.00,$10.00,"
        "T1,Visa,42,Payment,Stall,Complete\n"
        "2024-03-04,11:00:00,Pacific Time (US & Canada),-$9.00,$0.00,-$9.00,$0.00,"
        "T1,,,Refund,Stall,Complete\n",
        "occurred_at amount card merchant status",
        ["03-04T18 10 Visa ****0042 Stall APPROVED", "03-04T19 -9 - Stall APPROVED"],
    ),
    "Revolut's statement": (
        "Type,Product,Started Date,Completed Date,Description,Amount,Fee,Currency,State,Balance\n"
        "TOPUP,Current,2024-03-04 10:00:00,2024-03-04 10:00:01,Top-Up,50.00,0.00,EUR,COMPLETED,50.00\n"
        "CARD_PAYMENT,Current,2024-03-04 11:00:00,,Gems,-900.00,0.00,EUR,DECLINED,\n",
        "amount currency status",
        ["50 EUR APPROVED", "-900 EUR DECLINED"],
    ),
    "Revolut's business statement": (
        "Date started (UTC),Date completed (UTC),Date started (Europe/Zurich),ID,Description,Card number,"
        "Orig currency,Orig amount,Payment currency,Amount,Fee,Fee currency\n"
        "2024-03-04,2024-03-05,2024-03-04,r1,Diner,555555******4444,USD,9.00,CHF,-8.00,0.00,CHF\n",
        "amount currency card",
        ["-8 CHF 555555******4444"],
    ),
    "Wise's statement": (
        '"TransferWise ID",Date,Amount,Currency,Description,"Running Balance","Exchange To","Payee Name",'
        'Merchant,"Card Last Four Digits"\n'
        "CARD-1,04-03-2024,-8.00,GBP,Card transaction,92.00,EUR,,Diner,4242\n",
        "occurred_at amount currency merchant card",
        ["03-04T00 -8 GBP Diner ****4242"],
    ),
    "Wise's transaction history": (
        'ID,Status,Direction,"Created on","Source fee amount","Source fee currency","Source name",'
        '"Source amount (after fees)","Source currency","Target name","Target amount (after fees)",'
        '"Target currency"\n'
        "CARD-1,COMPLETED,OUT,2024-03-04 10:00:00,0.10,GBP,Me,8.00,GBP,Diner,9.00,EUR\n"
        "TRANSFER-1,COMPLETED,IN,2024-03-05 10:00:00,,,Employer,100.00,EUR,Me,100.00,EUR\n",
        "amount currency merchant",
        ["8 GBP Diner", "-100 EUR Employer"],
    ),
    "Venmo's statement": (
        "Account Activity,,,,,,,,,,,\n,ID,Datetime,Type,Status,From,To,Amount (total),Funding Source,"
        "Destination,Beginning Balance,Ending Balance\n,,,,,,,,,,$0.00,\n"
        ",1,2024-03-04T10:00:00,Payment,Complete,Me,Ann,- $24.00,Visa Debit *4242,,,\n"
        ",2,2024-03-05T10:00:00,Charge,Complete,Me,Bob,+ $9.00,,Venmo balance,,\n,,,,,,,,,,,$9.00\n",
        "amount merchant card",
        ["-24 Ann Visa Debit *4242", "9 Bob -"],
    ),
    "Chase's card activity": (
        "Transaction Date,Post Date,Description,Category,Type,Amount,Memo\n"
        "03/04/2024,03/05/2024,Diner,Food,Sale,-8.00,\n03/05/2024,03/06/2024,Diner,Food,Return,3.00,\n",
        "occurred_at amount",
        ["03-04T00 -8", "03-05T00 3"],
    ),
    "Chase's account activity": (
        "Details,Posting Date,Description,Amount,Type,Balance,Check or Slip #\n"
        "CREDIT,03/04/2024,Wages,100.00,ACH_CREDIT,150.00,,\n",
        "occurred_at amount",
        ["03-04T00 100"],
    ),
    "American Express's activity": (
        "Date,Description,Card Member,Account #,Amount\n03/14/2024,Diner,A SMITH,-41005,8.00\n",
        "amount card",
        ["8 -41005"],
    ),
    "Citi's card activity": (
        "Status,Date,Description,Debit,Credit\nCleared,03/04/2024,Diner,8.00,\nPending,03/05/2024,Diner,,-3.00\n",
        "occurred_at amount status",
        ["03-04T00 8 APPROVED", "03-05T00 -3 -"],
    ),
    "Capital One's card activity": (
        "Transaction Date,Posted Date,Card No.,Description,Category,Debit,Credit\n"
        "2024-03-04,2024-03-05,4242,Diner,Dining,8.00,\n2024-03-05,2024-03-06,4242,Payment,,,3.00\n",
        "amount card",
        ["8 4242", "-3 4242"],
    ),
}


def shown(row, field):
    value = getattr(row, field)
    if value is None:
        return "-"
    return (
        f"{value:%m-%dT%H}" if field.endswith("_at") else f"{float(value):g}" if field == "amount" else value
    )


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_needs_no_option(read, name):
    content, fields, expected = EXPORTS[name]
    result = read(content)
    assert (result.column_map.export, result.faults) == (name, {})
    assert [" ".join(shown(row, field) for field in fields.split()) for row in result.rows] == expected
    assert len(set(result.column("id"))) == len(expected)


def test_an_option_overrides_what_is_known_of_an_export(read):
    (row,) = read(ADYEN + ADYEN_PAYMENT, columns={"amount": "Net Credit (NC)-Net Debit (NC)"}).rows
    assert (float(row.amount), row.currency) == (5.1, "EUR")


async def test_a_later_export_brings_a_dispute_and_a_refund_without_a_conflict(imported, ask):
    row = "ch_1,2024-03-04 10:00,10.00,{},eur,true,11.00,usd,{},pm_a,fpX,credit,4242,{},pi_1\n"
    await imported(STRIPE + row.format("0.00", "Paid", ",,"))
    later = await imported(STRIPE + row.format("4.00", "Refunded", "6.00,2024-04-02 08:00,fraudulent"))
    assert (later.duplicates, later.rejected) == (1, 0)
    assert await ask('{ transaction(id: "ch_1") { label } }') == {"transaction": {"label": "FRAUD"}}


async def test_a_chargeback_labels_a_payment_of_an_earlier_file_until_it_is_undone(imported, db):
    async def labels():
        return [label for (label,) in await db.fetch("SELECT label FROM transactions ORDER BY seq")]

    await imported(ADYEN + ADYEN_PAYMENT + ADYEN_PAYMENT.replace("P1", "P10"))
    later = await imported(ADYEN + ADYEN_CHARGEBACK)
    assert await labels() == ["FRAUD", None, None]
    await undo_import(db, later.import_id, "ann")
    assert await labels() == [None, None]
