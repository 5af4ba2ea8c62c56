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
@pytest.mark.parametrize(
    ("before", "offset", "by"),
    [
        (None, -20, "merchant"),
        (5, -6, "merchant"),
        (3600, -9, "merchant"),
        (None, -2, "merchant"),
        (0, -3600, "card"),
        (0, 3600, "account"),
    ],
    ids=[
        "alone",
        "after a fast clock",
        "after a wrong zone",
        "across our clock",
        "in a backlog",
        "all ahead",
    ],
)
async def test_a_burst_is_counted_as_it_arrives(ask, record, batch, before, offset, by):
    window, random, now = f'count(by={by}, over="10m")', Random(1), datetime.now(UTC)
    await save_rule(ask, "burst", f"{window} > 0")
    if before is not None:
        await record(sent(occurredAt=datetime.now(UTC) + before * SECOND))
    burst = [sent(occurredAt=now + (offset + random.uniform(0, 4)) * SECOND, **{by: "x"}) for _ in range(10)]
    assert await counts(ask, burst, batch) == list(range(1, 11))
    tested = await ask(
        "query ($c: String!) { backtest(condition: $c) { hits { id } } }", {"c": f"{window} > 5"}
    )
    assert {hit["id"] for hit in tested["backtest"]["hits"]} == {row["id"] for row in burst[5:]}


async def test_a_row_keeps_its_own_hour_and_one_that_is_later_still_sees_only_its_past(ask):
    await save_rule(
        ask, "r", 'count(by=card, over="10m") > 0 and hour == 11 or count(by=card, over="10m") == 1'
    )
    times = ["2024-03-09T12:00:05Z", "2024-03-09T11:59:56Z", "2024-03-09T11:59:54Z"]
    assert await counts(ask, [sent(card="c", occurredAt=time) for time in times], 1) == [1, 2, 1]
