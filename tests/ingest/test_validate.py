from decimal import Decimal

import msgspec
import pytest

from swipewatch.domain.secret import Secret
from swipewatch.ingest.ndjson import parse_line
from swipewatch.ingest.validate import Rejection, Validator
from tests.factories import sent, without_fingerprints

NUMBER = "1234123412341234"


def checked(currency_setting="USD", **fields):
    row = parse_line(msgspec.json.encode(sent(**{"id": "t"} | fields)))
    return row if isinstance(row, Rejection) else Validator(Secret("a key"), currency_setting)(row)


@pytest.mark.parametrize(
    ("amount", "stored"),
    [
        ("12.50", "12.5000"),
        (7, "7.0000"),
        (0.1 + 0.2, "0.3000"),
        (57.160000000000004, "57.1600"),
        (-0.00005, "-0.0001"),
        (-0.0, "0.0000"),
        ("1e3", "1000.0000"),
        ("99999999999999.9999", "99999999999999.9999"),
    ],
)
def test_money_is_exact_and_a_float_is_rounded(amount, stored):
    assert checked(amount=amount).transaction.amount.as_tuple() == Decimal(stored).as_tuple()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"amount": "1.23456"}, "amount has more than four decimal places"),
        ({"amount": "1e14"}, "amount has more than 14 digits"),
        ({"amount": 12345678901234.567}, "send it as a string"),
        ({"amount": "NaN"}, "amount is not a decimal number"),
        ({"amount": "1,50"}, "amount is not a decimal number"),
        ({"amount": True}, "amount is not a decimal number"),
        ({"id": " "}, "id is empty"),
        ({"occurredAt": "2024-05-01T12:00:00"}, "occurredAt has no UTC offset"),
        ({"occurredAt": "0001-01-01T00:00:00+02:00"}, "occurredAt is in the year 1"),
        ({"occurredAt": "9999-12-31T23:59:59-02:00"}, "occurredAt is in the year 9999"),
        ({"currency": "dollars"}, "currency must be three letters"),
        ({"currency": "XYZ"}, "that ISO 4217 lists"),
        ({"occurredAt": "2072-05-01T12:00:00Z"}, "occurredAt is on 2072-05-01, more than 2 days after today"),
        ({"bin": NUMBER}, "bin must be six to eight digits"),
        ({"merchant": "a\x00b"}, "merchant holds a NUL"),
        ({"merchant": "m" * 501}, "merchant is longer than the limit of 500"),
        ({"latitude": 91}, "latitude must be from -90 to 90"),
        ({"riskScore": -1}, "riskScore must be from 0 to 100"),
        ({"tags": ["t"] * 101}, "tags has more than the limit of 100"),
        ({"items": [{"name": "a", "amount": "x"}]}, "items has an amount that is not a decimal number"),
        ({"attributes": [1]}, "attributes must be a JSON object"),
        ({"attributes": {"a": "\x00"}}, "attributes holds a NUL"),
        (
            {"attributes": msgspec.json.decode('{"a":' * 17 + "1" + "}" * 17)},
            "nested deeper than the limit of 16",
        ),
        ({"status": NUMBER}, "status: Invalid enum value"),
        ({"ammount": 1}, "unknown field `ammount`"),
    ],
)
def test_a_bad_value_is_named_and_not_echoed(fields, message):
    (problem,) = checked(**fields).errors
    assert message in problem.message
    assert NUMBER not in problem.message


def test_every_fault_of_a_row_is_reported_with_its_id():
    rejection = checked(amount="x", currency="x")
    assert (rejection.transaction_id, [problem.field for problem in rejection.errors]) == (
        "t",
        ["amount", "currency"],
    )


@pytest.mark.parametrize("line", [b"{", b"\xff", b'{"id": "\\ud800"}', b'{"attributes":' + b"[" * 100_000])
def test_a_line_that_cannot_be_read_has_no_id(line):
    assert parse_line(line).transaction_id is None


def test_no_trace_of_the_card_number_is_left():
    draft = checked(
        card=NUMBER,
        notes=f"card {NUMBER}",
        tags=[NUMBER],
        items=[{"name": NUMBER, "amount": 1}],
        attributes={"pan": int(NUMBER), NUMBER: [{"other": "4111 1111 1111 1111"}]},
    )
    assert NUMBER not in repr(draft)
    assert without_fingerprints(draft.transaction.attributes) == {
        "pan": "123412******1234",
        "123412******1234": [{"other": "4111 11** **** 1111"}],
    }


def test_an_id_an_account_and_a_merchant_are_never_rewritten():
    number = "4111111111111111"
    stored = checked(id=number, account=number, merchant=number).transaction
    assert (stored.id, stored.account, stored.merchant) == (number, number, number)


def test_content_is_normalised_before_defaults_and_without_status_and_label():
    first = checked(amount="10", card="4111111111111111", attributes={"a": 1, "b": 2})
    again = checked(
        "EUR",
        amount=10.0,
        occurredAt="2024-03-09T13:00:00+01:00",
        card="4111-1111-1111-1111",
        attributes={"b": 2, "a": 1},
        merchant="",
        status="APPROVED",
        label="FRAUD",
    )
    assert first.digest == again.digest
    assert checked().digest != checked(amount="10.0001").digest


def test_a_digest_keeps_the_value_that_stores_already_hold():
    assert checked(card=NUMBER, merchant="Macy").digest == 8432880095895229715


@pytest.mark.parametrize("field", ["id", "account", "merchant"])
@pytest.mark.parametrize("number", ["4111111111111111", "30569309025904", "4000000000000000006"])
def test_an_identifier_that_holds_its_own_card_number_is_refused(field, number):
    held = number if field == "merchant" else f"x-{number[:4]} {number[4:]}"
    rejection = checked(card=f"{number} 12/27", **{field: held})
    assert [error.field for error in rejection.errors] == [field]
    assert number[4:] not in repr(rejection)


def test_an_account_may_share_a_number_that_is_no_real_card():
    assert checked(card=NUMBER, account=NUMBER).transaction.account == NUMBER


@pytest.mark.parametrize("field", ["network", "category", "type", "location", "merchant"])
def test_a_card_number_in_the_wrong_field_is_masked(field):
    stored = getattr(checked(**{field: "ATM 7 4111111111111111"}).transaction, field)
    assert without_fingerprints(stored) == "ATM 7 411111******1111"
    assert getattr(checked(**{field: NUMBER}).transaction, field) == NUMBER


@pytest.mark.parametrize(
    ("given", "stored"), [("840", "USD"), (36, "AUD"), (" eur", "EUR"), ("DEM", "DEM"), ("pts", "PTS")]
)
def test_a_currency_is_a_code_of_either_kind_or_the_stores_own(given, stored):
    assert checked("PTS", currency=given).transaction.currency == stored


@pytest.mark.parametrize(
    ("card", "given", "kept"),
    [
        ("123456789012", "411111", ("411111", "12", "VISA")),
        ("123456789012", None, ("123456", "12", None)),
        ("5555555555554444", "411111", ("55555555", "4444", "MASTERCARD")),
        ("453201******5770", None, ("453201", "5770", "VISA")),
        ("XXXX-XXXX-XXXX-5770", "550000", ("550000", "5770", "MASTERCARD")),
        ("tok_5770", None, (None, None, None)),
    ],
)
def test_a_token_keeps_the_bin_that_came_with_it_and_the_digits_that_it_shows(card, given, kept):
    stored = checked(card=card, bin=given).transaction
    assert (stored.bin, stored.last4, stored.network) == kept


@pytest.mark.parametrize(
    "typed", ["\ufeffCaf\u00e9 Uno", "Cafe\u0301  Uno ", "Caf\u00e9\u00a0Uno\u200b", "Caf\u00e9\tUno"]
)
def test_a_name_is_the_same_whichever_system_typed_it(typed):
    fields = ["card", "account", "merchant", "category", "type", "location"]
    stored = checked(
        **dict.fromkeys(fields, typed), tags=[typed], items=[{"name": typed, "amount": 1}]
    ).transaction
    names = [*(getattr(stored, field) for field in fields), *stored.tags, stored.items[0]["name"]]
    assert set(names) == {"Caf\u00e9 Uno"}
