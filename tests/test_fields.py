"""A field that is declared fails here until it has its column and its place in the GraphQL types."""

import msgspec
import pytest
from pydantic.alias_generators import to_camel

from swipewatch.domain.imports import ImportKind
from swipewatch.domain.transaction import API_NAMES, FIELDS, TransactionInput
from swipewatch.ingest.files.columns.fields import FIELDS as FILE_FIELDS
from swipewatch.schema.roots import schema
from swipewatch.settings import Settings
from tests.factories import draft

# A value for each field that doesn't take any text.
VALUES = {
    **dict.fromkeys(["occurredAt", "labelledAt"], "2024-03-10T00:00:00Z"),
    **dict.fromkeys(["amount", "billingAmount", "latitude", "longitude", "riskScore"], 1),
    "currency": "EUR",
    "country": "FR",
    "ip": "203.0.113.7",
    "bin": "411111",
    "status": "DECLINED",
    "label": "FRAUD",
    "tags": ["a"],
    "items": [{"name": "a", "amount": "1"}],
    "attributes": {"a": 1},
}
NOT_CONTENT = {"id", "status", "declineReason", "threeDSecure", "label", "labelledAt"}


@pytest.mark.parametrize("field", msgspec.structs.fields(TransactionInput), ids=lambda field: field.name)
def test_a_field_is_served_imported_and_tells_a_retry_from_a_conflict(field):
    name = field.encode_name
    types = schema._schema.type_map
    assert name in types["TransactionInput"].fields
    assert name in types["Transaction"].fields | types["Card"].fields
    assert name in [each.name for each in FILE_FIELDS[ImportKind.TRANSACTIONS]]

    settings = Settings(secret_key="a secret key that is long enough for any check")
    usual, changed = draft(settings), draft(settings, **{name: VALUES.get(name, "TEXT")})
    assert (usual.digest == changed.digest) == (name in NOT_CONTENT)


async def test_each_field_has_its_column_and_its_filter(db):
    columns = await db.fetch(
        "SELECT column_name FROM information_schema.columns WHERE table_name = 'transactions'"
    )
    assert {name for (name,) in columns} == set(FIELDS)
    filters = {to_camel(field.dimension.lower()) for field in FIELDS.values() if field.dimension}
    filters |= {API_NAMES[name] for name, field in FIELDS.items() if field.ranged}
    assert filters <= set(schema._schema.type_map["TransactionFilter"].fields)
