"""A field that is added to `TransactionInput` fails here until each part that should know it does."""

import msgspec
import pytest

from swipewatch.domain.conditions import FIELDS as RULE_NAMES
from swipewatch.domain.imports import ImportKind
from swipewatch.domain.transaction import Transaction, TransactionInput
from swipewatch.ingest.files.columns.fields import FIELDS as FILE_FIELDS
from swipewatch.schema.roots import schema
from swipewatch.settings import Settings
from tests.factories import draft

# A value for each field that doesn't take any text.
VALUES = {
    **dict.fromkeys(["occurredAt", "labelledAt"], "2024-03-10T00:00:00Z"),
    **dict.fromkeys(["amount", "latitude", "longitude", "riskScore"], 1),
    "currency": "EUR",
    "bin": "411111",
    "status": "DECLINED",
    "label": "FRAUD",
    "tags": ["a"],
    "items": [{"name": "a", "amount": "1"}],
    "attributes": {"a": 1},
}
NOT_CONTENT = {"id", "status", "label", "labelledAt"}
NOT_A_NAME_IN_RULES = {"label", "labelled_at", "attributes"}


@pytest.mark.parametrize("field", msgspec.structs.fields(TransactionInput), ids=lambda field: field.name)
def test_a_field_is_stored_served_imported_judged_and_tells_a_retry_from_a_conflict(field):
    name = field.encode_name
    assert field.name in Transaction.__struct_fields__
    types = schema._schema.type_map
    assert name in types["TransactionInput"].fields
    assert name in types["Transaction"].fields | types["Card"].fields
    assert name in [each.name for each in FILE_FIELDS[ImportKind.TRANSACTIONS]]
    assert (field.name in RULE_NAMES) != (field.name in NOT_A_NAME_IN_RULES)

    settings = Settings(secret_key="a secret key that is long enough for any check")
    usual, changed = draft(settings), draft(settings, **{name: VALUES.get(name, "TEXT")})
    assert (usual.digest == changed.digest) == (name in NOT_CONTENT)
