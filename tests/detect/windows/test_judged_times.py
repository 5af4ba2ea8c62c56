"""A burst counts 1, 2, 3, ... as it arrives, whatever its stamps, and a backtest sees the same."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from tests.detect.rule_calls import DECIDE, save_rule
from tests.factories import sent

SECOND = timedelta(seconds=1)


async def counts(ask, rows, batch):
    receipts = []
    for start in range(0, len(rows), batch):
        receipts += (await ask(DECIDE, {"all": rows[start : start + batch]}))["recordTransactions"]
    return [next(iter(receipt["decision"]["hits"][0]["values"].values())) for receipt in receipts]


@pytest.mark.parametrize("batch", [1, 10])
@pytest.mark.parametrize("order", ["newest first", "shuffled"])
@pytest.mark.parametrize(
    ("other", "offset"),
    [
        (None, -20),
        (5, -6),
        (3600, -9),
        (None, -2),
        (0, -15),
        (0, 6),
        (0, -24),
        (0, 30),
        (0, -3600),
        (0, 3600),
    ],
)
async def test_a_burst_is_counted_as_it_arrives(ask, record, batch, order, other, offset):
    """It spans nine seconds from `offset`, after a transaction that is stamped `other` seconds from now."""
    window, now = 'count(by=merchant, over="10m")', datetime.now(UTC)
    await save_rule(ask, "burst", f"{window} > 0")
    if other is not None:
        await record(sent(occurredAt=now + other * SECOND))
    burst = [sent(occurredAt=now + (offset + step) * SECOND, merchant="x") for step in range(9, -1, -1)]
    if order == "shuffled":
        Random(offset).shuffle(burst)
    assert await counts(ask, burst, batch) == list(range(1, 11))
    tested = await ask(
        "query ($c: String!) { backtest(condition: $c) { hits { id } } }", {"c": f"{window} > 5"}
    )
    assert {hit["id"] for hit in tested["backtest"]["hits"]} == {row["id"] for row in burst[5:]}


async def test_a_row_keeps_its_own_hour_and_one_that_is_later_still_sees_only_its_past(ask):
    await save_rule(
        ask, "r", 'count(by=card, over="10m") > 0 and hour == 11 or count(by=card, over="10m") == 1'
    )
    times = ["2024-03-09T12:00:05Z", "2024-03-09T11:59:56Z", "2024-03-09T11:59:45Z"]
    assert await counts(ask, [sent(card="c", occurredAt=time) for time in times], 1) == [1, 2, 1]


async def test_the_gap_between_two_rows_is_that_of_their_stamps(ask, record):
    await save_rule(ask, "r", 'seconds_since(by=card, over="1h") > 0')
    await record(sent(occurredAt="2024-03-09T12:00:10Z"), sent(card="c", occurredAt="2024-03-09T12:00:01Z"))
    times = ["2024-03-09T12:00:09Z", "2024-03-09T12:00:06Z"]
    assert await counts(ask, [sent(card="c", occurredAt=time) for time in times], 1) == [8, 3]
