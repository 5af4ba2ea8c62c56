"""Monitors that compare a key with what it usually shows."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from swipewatch.monitors.readings import Measured
from swipewatch.monitors.usual import Kind, usual
from tests.engines import both_engines
from tests.factories import sent
from tests.monitors.watching import BACKTEST, SILENCE, at, backtest, burst, load, stamp, steady

PAST = range(-22, 0)
APPROVAL = {"by": ["BIN"], "measure": "APPROVAL_RATE", "over": "1h", "unusual": "LOW"}


@both_engines
async def test_a_silent_merchant_is_one_incident_through_the_night_and_a_small_one_none(engine, runtime, ask):
    await load(
        runtime,
        steady("09:00", "11:00", PAST, merchant="Large") + steady("10:00", "12:00", [2], merchant="Large"),
        steady("09:00", "11:00", PAST, every=20, merchant="Small"),
        # It never trades on a Wednesday, so today's silence is no fault.
        steady("09:00", "10:00", [day for day in [*PAST, 1, 2] if day % 7], merchant="Closed today"),
        burst("12:00", 1),
    )
    (found,) = await backtest(ask, SILENCE, at("00:00"), at("12:00", 2))
    assert (found["key"], found["value"], found["expected"]) == (["Large"], 0, 30)
    assert stamp("09:10") < found["startedAt"] < stamp("10:00")
    assert stamp("10:00", 2) < found["endedAt"] < stamp("11:00", 2)


@both_engines
async def test_a_fall_in_approvals_has_a_chart_and_names_the_merchant_behind_it(engine, runtime, ask):
    def payments(merchant, days, declined_every):
        rows = steady("09:00", "11:00", days, every=3, merchant=merchant, card="tok", bin="411111")
        return [
            row | {"status": "APPROVED" if n % declined_every else "DECLINED"} for n, row in enumerate(rows)
        ]

    await load(
        runtime, payments("Fine", [*PAST, 0], 10), payments("Broken", PAST, 10), payments("Broken", [0], 1)
    )
    fields = """key value expected worstAt chart { at value expected low high }
        causes(by: MERCHANT) { key share count value expected } activity { metrics { declinedCount } }"""
    (found,) = await backtest(ask, APPROVAL, at("08:00"), at("11:00"), fields)
    assert (found["key"], found["value"], found["expected"]) == (["411111"], 0.45, pytest.approx(0.9))
    (worst,) = (point for point in found["chart"] if point["at"] == found["worstAt"])
    assert worst["value"] == 0.45 < worst["low"] < worst["expected"] < worst["high"] <= 1
    assert found["chart"][0] | {"at": None} == dict.fromkeys(worst)
    assert found["causes"] == [
        {"key": "Broken", "share": pytest.approx(1), "count": 20, "value": 0, "expected": pytest.approx(0.9)}
    ]
    assert found["activity"]["metrics"]["declinedCount"] == 44


async def test_a_bin_attack_is_told_from_one_card_that_tries_often_and_from_an_earlier_attack(runtime, ask):
    def attack(day):
        rows = burst("10:00", 40, day, bin="411111", status="DECLINED")
        return [row | {"card": f"tok-{n}"} for n, row in enumerate(rows)]

    usually = steady("09:00", "11:00", PAST, every=10, card="tok", bin="411111", status="DECLINED")
    await load(
        runtime, usually, attack(-7), attack(0), burst("10:00", 40, card="x", bin="555555", status="DECLINED")
    )
    monitor = {"where": {"status": ["DECLINED"]}, "by": ["BIN"], "measure": "CARD_COUNT", "over": "15m"}
    found = await backtest(ask, monitor | {"unusual": "EITHER"}, at("09:00"), at("12:00"))
    assert [(each["key"], each["deviation"], each["startedAt"], each["endedAt"]) for each in found] == [
        (["411111"], "HIGH", stamp("10:01"), stamp("10:16"))
    ]


async def test_amounts_are_judged_by_their_own_spread(runtime, ask):
    dice = np.random.default_rng(1)
    rows = [
        row for name in ("Same", "Dearer") for row in steady("09:00", "10:00", [*PAST, 0], 4, merchant=name)
    ]
    for row in rows:
        dearer = row["merchant"] == "Dearer" and row["occurredAt"] > stamp("00:00")
        row["amount"] = f"{dice.lognormal(3, 0.5) * (10 if dearer else 1):.2f}"
    await load(runtime, rows)
    for measure in "TOTAL_AMOUNT", "MEAN_AMOUNT":
        monitor = SILENCE | {"where": {"currency": ["usd"]}, "measure": measure, "unusual": "EITHER"}
        found = await backtest(ask, monitor, at("09:00"), at("12:00"), "key deviation")
        assert found == [{"key": ["Dearer"], "deviation": "HIGH"}]


async def test_the_week_follows_the_zones_clock_across_a_change_of_it(runtime, ask):
    """New York's clocks went forward on 10 March 2024, so 09:00 there came an hour earlier in UTC."""
    await load(runtime, steady("14:00", "15:00", range(-14, 4), 1), steady("13:00", "14:00", range(4, 7), 1))
    span = at("00:00", 5), at("00:00", 6)
    assert await backtest(ask, SILENCE | {"timeZone": "America/New_York"}, *span) == []
    assert len(await backtest(ask, SILENCE, *span)) == 1


async def test_days_with_no_history_are_not_taken_for_quiet_ones(runtime, ask, respond):
    stray = [sent(occurredAt=datetime(1999, 1, 1, tzinfo=UTC))]
    await load(runtime, stray, steady("09:00", "10:00", range(-9, 7), 1))
    monitor = SILENCE | {"unusual": "EITHER"}
    response = await respond(BACKTEST % "key", {"monitor": monitor, "from": at("00:00"), "to": at("12:00")})
    assert "two weeks" in response["errors"][0]["message"]
    assert await backtest(ask, monitor, at("00:00"), at("12:00", 6)) == []


async def test_a_backtest_stops_at_the_present(ask):
    monitor, now = {"measure": "COUNT", "over": "5m", "range": {"lt": 1}}, datetime.now(UTC)
    assert await backtest(ask, monitor, now + timedelta(hours=1), now + timedelta(hours=2)) == []


def _counts(dice, shape, mean, wobble=0.0, basket=1):
    return basket * dice.poisson(mean / basket * dice.lognormal(0, wobble, shape)).astype(float)


@pytest.mark.parametrize(
    ("kind", "mean", "wobble", "basket"),
    [
        *(
            (Kind.COUNT, *each)
            for each in [(0.5, 0, 1), (30, 0, 1), (5000, 0.08, 1), (500, 0.2, 1), (40, 0, 4)]
        ),
        *((Kind.RATE, *each) for each in [(8, 0, 1), (60, 0, 1), (5000, 0.2, 1)]),
        *((kind, 40, 0, 1) for kind in (Kind.SUM, Kind.MEAN)),
    ],
)
def test_chance_alone_is_seldom_four_deviations_off(kind, mean, wobble, basket):
    """A normal variable is that far off in 2.5 of 40,000 draws. Twenty allows for skew and for chance."""
    dice, shape = np.random.default_rng(7), (40_000, 29)
    counts, ones = _counts(dice, shape, mean, wobble, basket), np.ones(shape)
    declines = dice.binomial(counts.astype(int), 0.05 * dice.lognormal(0, wobble, shape)).astype(float)
    amounts = dice.gamma(counts, 30)
    parts = {Kind.COUNT: (counts, ones), Kind.RATE: (declines, counts), Kind.SUM: (amounts, ones)}
    measured = Measured(*parts.get(kind, (amounts, counts)), 1)
    samples = measured.at(slice(None), np.arange(1, 29).reshape(7, 4))
    now = measured.at(slice(None), 0)
    surprise = usual(kind, samples, np.ones((1, 7, 4), bool)).surprise(now.value, now.denominator)
    assert np.count_nonzero(np.abs(surprise) > 4) <= 20
    assert np.nanstd(surprise) > 0.3
