"""Rows that the API rejects are kept, with nothing in them that must not be."""

import msgspec
import pytest

from swipewatch.db.tables import rejected as stored
from swipewatch.domain.problems import Problem
from swipewatch.ingest import rejected
from tests.factories import sent

RECORD = "mutation ($all: [TransactionInput!]!) { recordTransactions(transactions: $all) { state } }"
FAULT = [Problem("INVALID", "it is wrong")]


async def test_a_rejected_input_is_listed_with_its_place_and_reason(ask):
    await ask(
        RECORD,
        {
            "all": [
                sent(),
                sent(id="bad", currency="euro", card="4000123412341235", notes="was 4000-1234-1234-1235"),
            ]
        },
    )
    (row,) = (await ask("{ rejectedRows { nodes { source line content errors { field } } } }"))[
        "rejectedRows"
    ]["nodes"]
    assert (row["source"], row["line"], row["errors"]) == ("recordTransactions", 2, [{"field": "currency"}])
    assert (row["content"]["card"], row["content"]["notes"]) == (
        "400012******1235 [masked]",
        "was 4000-12**-****-1235",
    )


@pytest.mark.parametrize(
    "line",
    [
        b'{"cardNumber": 4000123412341235, "cvv": "987", "attributes": {"deep": [{"PIN": 987}]}}',
        b'{"card": ["4000123412341235"], "notes": "\\u0000"}',
        b'{"card": {"number": "4000123412341235", "cvc": "987"}}',
        b'{"card": "4000123412341235", "cvv": "987", "amount": ',
        b"4000 1234 1234 1235;\xff\x00",
        b"[" * 5000 + b"4000123412341235",
    ],
    ids=range(6),
)
async def test_no_line_leaves_a_card_number_or_a_cvv(db, line):
    await rejected.keep_rows(db, [rejected.from_api("POST /ingest", 1, line, FAULT)])
    (row,) = await stored.list_rejected(db, None, after=None, limit=5)
    kept = msgspec.json.encode([row.content, row.text]).decode()
    assert "1234" not in kept
    assert "987" not in kept


@pytest.mark.limits(rejected_api_rows=10)
async def test_only_the_latest_are_kept(db):
    await rejected.keep_rows(
        db, [rejected.from_api("POST /ingest", line, b"x", FAULT) for line in range(1000)]
    )
    assert [row.line for row in await stored.list_rejected(db, None, after=None, limit=99)] == list(
        range(990, 1000)
    )
