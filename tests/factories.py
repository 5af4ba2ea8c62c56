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
