"""Columns find their fields, and what must not be stored is not."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from swipewatch.domain.problems import Refusal
from swipewatch.domain.transaction import Label


def mapped(result):
    return {name: str(mapped) for name, mapped in result.column_map.by_field.items()}


def test_usual_names_are_known_in_any_spelling(read):
    result = read(
        "Txn #,FIN.TRANSACTION DATE,Posted Date,AMT (USD),card_no,customerId,"
        "Händler,Description,Is Fraud?,Status,Shift\n"
        "1,2024-03-14,2024-03-16,5,************5770,7.0,Diner,lunch,Yes,shipped,late"
    )
    (t,) = result.rows
    assert (t.id, t.occurred_at.day, t.card, t.account, t.merchant, t.notes) == (
        "1",
        14,
        "************5770",
        "7",
        "Diner",
        "lunch",
    )
    assert (t.label, t.attributes) == (
        Label.FRAUD,
        {"Posted Date": "2024-03-16", "Status": "shipped", "Shift": "late"},
    )


@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [
        ("Date,Time", "14.03.2024,09:30", "Date+Time"),
        ("Year,Month,Day,Time", "2024,3,14,09:30", "Year+Month+Day+Time"),
    ],
)
def test_a_time_in_several_columns_is_joined(read, header, row, columns):
    result = read(f"{header},Amount\n{row},1")
    assert (mapped(result)["occurredAt"], result.rows[0].occurred_at) == (
        columns,
        datetime(2024, 3, 14, 9, 30, tzinfo=UTC),
    )


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("date,amount,account_id,account", {}, '"account_id" and "account" could each be account'),
        ("when,amount", {}, "--map occurredAt=COLUMN. The columns are: when, amount"),
        ("date,Amount (cents)", {}, "--map amount=COLUMN"),
        ("date,A,B\n2024-03-14,1,\n2024-03-14,,2", {}, '--map amount=A-B if "A" is money out'),
        ("date,amount", {"amount": "amuont"}, 'Did you mean "amount"'),
        ("date,amount", {"colour": "amount"}, 'no field "colour"'),
        ("date,amount,cvv", {"notes": "cvv"}, "never stored"),
        ("date,amount,Account Number\n2024-03-14,1,4111111111111111", {}, "--map 'card=Account Number'"),
        ("2024-03-14,1,4111111111111112", {}, "seems to have no header"),
        ("a,1,4111111111111112", {}, r"are: a, 1, \*{16}$"),
    ],
)
def test_a_doubtful_mapping_stops_the_import(read, content, columns, message):
    with pytest.raises(Refusal, match=message):
        read(content, columns=columns)


def test_map_joins_subtracts_and_leaves_out(read):
    content = "date,Debit,Credit,User,Card,type\n"
    content += "2024-03-14,5.50,,1,2,a\n2024-03-14,0.00,7.00,1,2,a\n2024-03-14,1,2,1,2,a"
    result = read(content, columns={"amount": "debit-credit", "card": "User+Card", "type": ""})
    assert [(t.amount, t.card, t.type, t.attributes) for t in result.rows] == [
        (5.5, "1 2", None, {"type": "a"}),
        (-7, "1 2", None, {"type": "a"}),
    ]
    assert list(result.faults) == [4]


def test_yes_means_what_the_heading_says(read):
    content = "date,amount,{}\n2024-03-14,1,1\n2024-03-14,1,No\n2024-03-14,1,"
    assert read(content.format("approved")).column("status") == ["APPROVED", "DECLINED", None]
    assert read(content.format("is_declined")).column("status") == ["DECLINED", "APPROVED", None]
    assert read(content.format("status")).column("status") == [None] * 3
    assert read(content.format("fraud")).column("label") == ["FRAUD", "LEGITIMATE", None]


def test_a_label_is_known_after_the_delay_and_never_in_the_future(read):
    now = datetime.now(UTC)
    old, new = read(f"date,amount,fraud\n2024-03-14,1,1\n{now:%F},1,1", label_delay=timedelta(days=2)).column(
        "labelled_at"
    )
    assert old == datetime(2024, 3, 16, tzinfo=UTC)
    assert now <= new <= datetime.now(UTC)


def test_no_card_number_cvv_pin_or_track_is_kept_even_of_a_rejected_row(read):
    row = "4000 1234 1234 1235,9876,8765,7654,M,paid by 4000123412341235 or 5500000000000004,"
    row += '"{""a"": {""cvc"": 6543}}"'
    result = read(
        "date,amount,card,CVV2,card_pin,Track 2,cvv_result,notes,attributes\n"
        f"2024-03-14,1,{row}\n2024-03-14,x,{row}\n2024-03-14,1,1,{row}\n"
    )
    # Of a rejected row's mentions, only hashes are stored.
    rejected = [msgspec.structs.replace(row, mentions=frozenset()) for row in result.rejected]
    kept = msgspec.json.encode([result.rows, rejected]).decode()
    assert (len(result.rows), list(result.faults)) == (1, [3, 4])
    assert not [
        secret
        for secret in ("1234 1234", "12341234", "0000000", "9876", "8765", "7654", "6543")
        if secret in kept.replace("40001234", "")
    ]
    assert list(result.dropped) == ["CVV2", "card_pin", "Track 2", "attributes.cvc"]
    assert result.rows[0].attributes == {"a": {}, "cvv_result": "M"}


@pytest.mark.parametrize(
    ("attributes", "kept", "dropped"),
    [
        ({"pin_entered": True, "card_security_code_verification": "match"}, None, []),
        ({"pin_entered": True, "checks": [{"cvv": "987"}]}, {"pin_entered": True, "checks": [{}]}, ["cvv"]),
        ({"cvv": {"value": "987", "result": "M"}, "value": 1}, {"cvv": {"result": "M"}, "value": 1}, ["cvv"]),
    ],
)
def test_an_attribute_is_said_to_be_dropped_only_if_it_is(read, attributes, kept, dropped):
    result = read(msgspec.json.encode({"date": "2024-03-14", "amount": 1, "attributes": attributes}))
    assert result.column("attributes") == [kept or attributes]
    assert list(result.dropped) == [f"attributes.{name}" for name in dropped]


@pytest.mark.parametrize("text", ["4111111111111111.0", "'4111111111111111", '"=""4111111111111111"""'])
def test_a_card_number_in_a_spreadsheet_s_wrapping_is_still_one(read, text):
    assert read(f"date,amount,card\n2024-03-14,1,{text}").column("last4") == ["1111"]


def test_a_purchase_from_a_shop_named_total_is_no_total(read):
    result = read("merchant,date,amount\nTotal,2024-03-14,1\nTotal,14th,2\nTotal,,3")
    assert (result.column("amount"), list(result.faults), result.skipped) == ([1], [3], [4])


@pytest.mark.parametrize("date", ["2024-03-14 00:00:00", "2024-03-14T00:00:00.000", "3/14/2024 12:00:00 AM"])
def test_a_date_written_as_midnight_takes_its_time_from_the_other_column(read, date):
    times = read(f"Date,Time,Amount\n{date},13:05,1\n{date},,1").column("occurred_at")
    assert [f"{time:%F %R}" for time in times] == ["2024-03-14 13:05", "2024-03-14 00:00"]


def test_an_empty_time_column_is_no_rival_to_the_date(read):
    assert len(read("Date,Time,Amount\n2024-03-14,,1").rows) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("date,amount,amount\n2024-03-14,1,2", "could each be amount"),
        ("date,amount,merchant\n2024-03-14,1,4111111111111111", "seems to hold card numbers"),
    ],
)
def test_a_repeated_heading_or_a_merchant_of_card_numbers_stops_the_import(read, content, message):
    with pytest.raises(Refusal, match=message):
        read(content)


def test_a_balance_is_no_purchase_and_a_purchase_that_mentions_a_subtotal_is_one(read):
    file = read("date,amount,merchant,notes\n2024-03-14,1,A,Subtotal 0.90\n2024-03-31,300,Closing balance,")
    assert (file.column("merchant"), file.skipped) == (["A"], [3])
