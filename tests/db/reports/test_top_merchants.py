"""Ruling merchants out by each bucket's busiest never changes the page."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from swipewatch.db.rollups.refresh import refresh_all
from tests.factories import draft

START = datetime(2024, 1, 1, tzinfo=UTC)
TOP = """query ($where: TransactionFilter, $first: Int!) { activity(where: $where) {
    groups(by: [MERCHANT], first: $first) { nodes { key metrics { count } } } } }"""


@pytest.mark.parametrize("currencies", [["USD"], ["USD", "EUR", "JPY"]])
async def test_the_busiest_merchants_are_those_of_a_plain_count(currencies, ask, runtime, settings):
    random = Random(len(currencies))

    def row():
        days = random.uniform(0, 70)
        # The favourites change every ten days, so that no bucket's busiest are the range's.
        shop = int(random.paretovariate(0.5)) % 40 + int(days) // 10 * random.choice([0, 1])
        if days > 50:  # Traffic this even rules out nobody.
            shop = random.randrange(500)
        merchant = f"Shop {shop}" if shop != 3 else None
        return {
            "occurredAt": START + timedelta(days),
            "merchant": merchant,
            "currency": random.choice(currencies),
        }

    rows = [row() for _ in range(2_005)]
    await runtime.writer.load([draft(settings, **each) for each in rows[:-5]])
    await refresh_all(runtime.db)
    await runtime.writer.load([draft(settings, **each) for each in rows[-5:]])

    for _ in range(40):
        start, end = sorted(START + timedelta(random.uniform(-5, 75)) for _ in range(2))
        chosen, first = random.choice([currencies, currencies[:1]]), random.choice([1, 3, 8])
        counts = Counter(
            each["merchant"]
            for each in rows
            if start <= each["occurredAt"] < end and each["currency"] in chosen
        )
        ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0] is None, pair[0]))
        answer = await ask(TOP, {"where": {"from": start, "to": end, "currency": chosen}, "first": first})
        nodes = answer["activity"]["groups"]["nodes"]
        assert [(*node["key"], node["metrics"]["count"]) for node in nodes] == ranked[:first]


async def test_the_quiet_merchants_are_not_read(ask, runtime, settings, rows_read):
    shops = [*["Busy"] * 50, *["Second"] * 20, *(f"Shop {number}" for number in range(2_000))]
    await runtime.writer.load([draft(settings, merchant=shop) for shop in shops])
    await refresh_all(runtime.db)
    await runtime.db.fetch("ANALYZE")
    async with rows_read() as read:
        answer = await ask(TOP, {"first": 1})
    assert answer["activity"]["groups"]["nodes"] == [{"key": ["Busy"], "metrics": {"count": 50}}]
    assert read.raw + read.rolled_up < 200
