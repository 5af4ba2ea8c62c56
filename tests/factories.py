"""Small valid values, so that a test states only what it is about."""

import re
from itertools import count

import msgspec

from swipewatch.domain.secret import Secret
from swipewatch.domain.transaction import TransactionInput

_ids = count(1)


def sent(**fields):
    """A `TransactionInput` as a client's JSON has it: `sent(amount="5", occurredAt=...)`."""
    usual = {"id": f"t{next(_ids)}", "occurredAt": "2024-03-09T12:00:00Z", "amount": "10"}
    return msgspec.to_builtins(usual | fields)


def adjustment(transaction_id, kind, amount="5", **fields):
    """An `AdjustmentInput` as a client's JSON has it."""
    usual = {"id": f"a{next(_ids)}", "transactionId": transaction_id, "occurredAt": "2024-03-09T12:30:00Z"}
    return msgspec.to_builtins(usual | {"kind": kind, "amount": amount} | fields)


async def adjust(ask, *adjustments):
    """Sends adjustments, and returns their receipts."""
    document = """mutation ($all: [AdjustmentInput!]!) { adjustTransactions(adjustments: $all) {
        state adjustmentId decision { outcome hits { values } } errors { field code } warnings { code } } }"""
    return (await ask(document, {"all": adjustments}))["adjustTransactions"]


async def save_rates(ask, *rates):
    """Each is a currency, its rate and optionally the start."""
    document = (
        "mutation ($all: [RateInput!]!) { saveRates(rates: $all) { changedCount errors { field message } } }"
    )
    given = [
        dict(zip(("currency", "rate", "from"), (*each, "2024-01-01T00:00:00Z"), strict=False))
        for each in rates
    ]
    return (await ask(document, {"all": given}))["saveRates"]


def draft(settings, **fields):
    """`sent(**fields)`, validated and ready for the writer."""
    from swipewatch.ingest.validate import Draft, Validator

    validate = Validator(Secret(settings.secret_key), settings.currency)
    checked = validate(msgspec.convert(sent(**fields), TransactionInput))
    assert isinstance(checked, Draft), checked
    return checked


def without_fingerprints(value):
    """Masked values as a person reads them, at any depth."""
    return msgspec.json.decode(re.sub(rb'(?i) ~[a-s]{16}"', b'"', msgspec.json.encode(value)))
