"""What first appears after thousands of rows is treated as it would be at the top of the file."""

import json

import pytest

from swipewatch.ingest.files.doubts import InDoubt

ROWS = 10_050  # More than one batch.


def long(header, usual, *last):
    return "\n".join([header, *[usual] * ROWS, *last])


def test_a_late_secret_is_named_as_dropped(read):
    usual = {"date": "2024-03-14", "amount": 1, "pin": "ok", "attributes": {"a": 1}, "checks": []}
    late = usual | {"pin": "4321", "attributes": {"a": 1, "cvv": "987"}, "checks": [{"cvc": "654"}]}
    result = read("\n".join(map(json.dumps, [*[usual] * ROWS, late])))
    assert list(result.dropped) == ["attributes.cvv", "checks.cvc", "pin"]
    assert result.rows[-1].attributes == {"a": 1, "checks": [{}]}


def test_a_broken_row_is_not_kept_once_a_late_secret_has_been_seen(read):
    result = read(long("date,amount,pin", "2024-03-14,1,ok", "2024-03-14,1,4321", "2024-03-14,1,5,8765"))
    assert [row.text for row in result.rejected] == [None]


def test_a_column_that_is_filled_late_is_judged_by_its_values(read):
    result = read(long("date,amount,unit", "2024-03-14,1,", "2024-03-14,1,EUR", "2024-03-14,1,GBP"))
    assert result.column("currency")[-3:] == ["USD", "EUR", "GBP"]
    with pytest.raises(InDoubt, match='time zones in "region"'):
        read(long("date,amount,region", "2024-03-14 10:00,1,", "2024-03-14 10:00,1,Asia/Tokyo"))


def test_a_default_that_only_late_rows_need_is_said_to_be_assumed(read):
    header, usual = "date,amount,currency", "2024-03-14T10:00:00Z,1,EUR"
    assert read(long(header, usual)).assumed == ""
    assumed = read(long(header, usual, "2024-03-14T10:00:00,1,")).assumed
    assert "are in USD" in assumed
    assert "are in UTC" in assumed
