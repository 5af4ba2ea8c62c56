"""Monitors with a fixed range, and the windows that every monitor reads."""

import random
from collections import defaultdict
from datetime import timedelta

import numpy as np
import pytest

from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.domain.caller import Role
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Facet, Filter
from swipewatch.domain.metrics import FORMULAS, Measure
from swipewatch.monitors.readings import Readings, Windows
from swipewatch.monitors.schedule import from_minutes, to_minutes
from tests.engines import both_engines
from tests.factories import adjust, adjustment, sent
from tests.monitors.watching import BACKTEST, BURST, SAVE, at, backtest, burst, load, stamp, steady

METRICS = """count cardCount merchantCount approvalRate fraudCount fraudRate flaggedCount meanRiskScore
    chargebackCount chargebackRatio meanScorePercentile outlierRate
    amounts { totalAmount: total meanAmount: mean netAmount: netTotal
        fraudAmount: fraudTotal chargebackAmount: chargebackTotal }"""


@both_engines
async def test_every_measure_in_every_window_is_what_a_report_gives(engine, runtime, ask):
    dice = random.Random(1)
    rows = [
        sent(
            id=f"r{n}",
            occurredAt=at("09:00") + timedelta(seconds=30 * dice.randrange(600)),
            amount=str(dice.randrange(1, 9999) / 100),
            **{
                name: dice.choice([*values, None]) for name, values in [("card", "abcd"), ("merchant", "MNO")]
            },
            type=dice.choice(["web", "shop", None]),
            status=dice.choice(["APPROVED", "DECLINED", None]),
            label=dice.choice(["FRAUD", None]),
            riskScore=dice.choice([None, 12.5, 80]),
        )
        for n in range(150)
    ]
    await load(runtime, rows)
    await adjust(ask, *(adjustment(f"r{n}", "CHARGEBACK", "0.01") for n in range(0, 150, 7)))
    await refresh_all(runtime.db)
    # Some overlap, some touch, and some have a gap between them.
    windows = Windows(to_minutes(at("09:00")) + np.array([44, 45, 46, 65, 110, 240, 290]), 45)
    reported = defaultdict(dict)
    for end in windows.ends:
        document = f"""query ($to: DateTime) {{ activity(where: {{to: $to, last: "45m"}}) {{
            groups(by: [TYPE]) {{ nodes {{ key metrics {{ {METRICS} }} }} }} }} }}"""
        for group in (await ask(document, {"to": from_minutes(end)}))["activity"]["groups"]["nodes"]:
            values = group["metrics"] | group["metrics"]["amounts"][0]
            reported[tuple(group["key"])][end] = {name.upper(): value for name, value in values.items()}

    for measure in Measure:
        readings = await Readings.fetch(
            runtime.db, Filter(), [Facet(Dimension.TYPE)], FORMULAS[measure], [windows]
        )
        assert set(readings.keys) == reported.keys()
        found = readings.measure(np.arange(len(readings.keys)), readings.layout(windows)).value
        for key, values in zip(readings.keys, found, strict=True):
            expected = [reported[key][end][measure.replace("_", "")] for end in windows.ends]
            expected = [np.nan if value is None else float(value) for value in expected]
            assert list(values) == pytest.approx(expected, abs=1e-4, nan_ok=True), (measure, key)


@both_engines
async def test_a_burst_is_one_incident_from_the_first_check_in_range_to_the_first_out(engine, runtime, ask):
    quiet = burst("10:00", 2, merchant="Quiet")
    await load(runtime, burst("10:00", merchant="Loud"), burst("10:04", 2, merchant="Loud"), quiet)
    assert await backtest(ask, BURST, at("09:00"), at("12:00")) == [
        {
            "key": ["Loud"],
            "deviation": "HIGH",
            "startedAt": stamp("10:01"),
            "endedAt": stamp("10:11"),
            "ending": "RECOVERED",
            "worstAt": stamp("10:05"),
            "value": 5,
            "expected": None,
        }
    ]


async def test_a_backtest_gives_one_of_its_incidents_by_its_place(runtime, ask):
    await load(runtime, *(burst(f"1{n}:00", merchant=name) for n, name in enumerate("abc")))
    document = (BACKTEST % "key").replace("to: $to", "to: $to, skip: 1, first: 1")
    found = await ask(
        document, {"monitor": BURST, "from": at("09:00"), "to": at("13:00")}, role=Role.ANONYMOUS
    )
    assert found == {"backtestMonitor": [{"key": ["b"]}]}


async def test_with_no_earlier_weeks_the_causes_are_those_beyond_the_limit(runtime, ask):
    declined = burst("10:00", 6, merchant="a", status="DECLINED") + burst(
        "10:00", 2, merchant="b", status="DECLINED"
    )
    await load(runtime, declined, burst("10:00", 4, merchant="c", status="APPROVED"))
    monitor = {"measure": "APPROVAL_RATE", "over": "10m", "range": {"lt": 0.5}}
    (found,) = await backtest(ask, monitor, at("10:00"), at("11:00"), "causes(by: MERCHANT) { key share }")
    # Two approvals are lacking in all: three at one merchant and one at another, less two at the third.
    assert found["causes"] == [{"key": "a", "share": 1.5}, {"key": "b", "share": 0.5}]


async def test_a_key_that_hovers_at_the_limit_keeps_one_incident(runtime, ask):
    await load(runtime, *(burst(clock) for clock in ("10:00", "10:12", "10:24", "11:00")))
    found = await backtest(ask, BURST, at("09:00"), at("11:05"), "key startedAt endedAt")
    assert [tuple(each.values()) for each in found] == [
        ([None], stamp("10:01"), stamp("10:35")),
        ([None], stamp("11:01"), None),
    ]


async def test_a_rate_that_stays_bad_is_one_incident_through_thin_and_empty_hours(runtime, ask):
    declined = steady("10:00", "11:00", status="DECLINED") + steady("16:00", "17:00", status="DECLINED")
    thin = steady("11:00", "13:00", every=9, status="DECLINED")
    await load(runtime, declined, thin, steady("18:00", "19:00", status="APPROVED"))
    monitor = {"measure": "APPROVAL_RATE", "over": "10m", "range": {"lt": 0.5}, "minCount": 5}
    found = await backtest(ask, monitor, at("09:00"), at("20:00"), "startedAt endedAt ending")
    assert found == [{"startedAt": stamp("10:09"), "endedAt": stamp("18:01"), "ending": "RECOVERED"}]


async def test_a_silent_key_is_in_a_range_that_holds_zero_if_it_was_seen_that_week(runtime, ask):
    await load(
        runtime,
        steady("08:00", "13:00", merchant="Steady"),
        steady("08:00", "10:00", merchant="Stops") + steady("12:00", "13:00", merchant="Stops"),
        burst("08:00", 2, merchant="Rare"),
        steady("08:00", "10:00", days=[-9], merchant="Gone"),
    )
    monitor = BURST | {"over": "30m", "range": {"lt": 1}, "minCount": 10}
    (found,) = await backtest(ask, monitor, at("09:00"), at("13:00"), "key deviation startedAt endedAt")
    assert list(found.values()) == [["Stops"], "LOW", stamp("10:29"), stamp("12:01")]


async def test_a_monitor_with_no_grouping_fires_on_an_empty_store(ask):
    monitor = {"measure": "COUNT", "over": "5m", "range": {"lte": 0}}
    found = await backtest(ask, monitor, at("09:00"), at("09:30"), "key startedAt endedAt chart { value }")
    assert [(each["key"], each["startedAt"], each["endedAt"]) for each in found] == [
        ([], stamp("09:00"), None)
    ]


async def test_the_chargeback_starter_needs_enough_payments_and_more_than_its_share(runtime, ask):
    sales = {"Bad": (200, 3), "At the limit": (200, 2), "Small": (20, 5)}
    for name, (count, disputed) in sales.items():
        rows = burst("10:00", count, -40, merchant=name, status="APPROVED")
        await load(runtime, rows)
        await adjust(ask, *(adjustment(row["id"], "CHARGEBACK") for row in rows[:disputed]))
    fields = "name definition { where by measure over range { gt } minCount }"
    starters = (await ask(f"{{ starterMonitors {{ {fields} }} }}"))["starterMonitors"]
    (monitor,) = (each["definition"] for each in starters if "chargeback" in each["name"])
    assert await backtest(ask, monitor, at("00:00"), at("12:00"), "key value") == [
        {"key": ["Bad"], "value": 0.015}
    ]


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"range": None}, "range", "`range` or `unusual`"),
        ({"unusual": "LOW"}, "range", "not both"),
        ({"range": {}}, "range", "needs a bound"),
        ({"range": {"lt": 5, "gt": 100}}, "range", "no value is in"),
        ({"measure": "APPROVAL_RATE", "range": {"lt": 80}}, "range", "give 0.8"),
        ({"over": "90s"}, "over", "whole number of minutes"),
        ({"over": "0m"}, "over", "from 1m"),
        ({"over": "8d", "range": None, "unusual": "HIGH"}, "over", "7d for `unusual`"),
        ({"by": ["DAY"]}, "by", "follows the clock"),
        ({"by": ["ATTRIBUTE"]}, "by", "where.condition"),
        ({"by": ["BIN", "LAST4"]}, "by", "use CARD"),
        ({"by": ["BIN", "BIN"]}, "by", "different"),
        ({"measure": "TOTAL_AMOUNT"}, "measure", "where.currency"),
        ({"minCount": 0}, "minCount", "1 or more"),
        ({"timeZone": "Mars"}, "timeZone", "IANA"),
        ({"where": {"not": {"cardHas": {"last": "1d"}}}}, "where", "`last`"),
        ({"where": {"bin": ["41x"]}}, "bin", "digits"),
        ({"where": {"text": "4111 1111 1111 1111"}}, "text", "card number"),
        ({"where": {"condition": "merchant in lists.nowhere"}}, None, "nowhere"),
    ],
)
async def test_a_monitor_that_would_mislead_is_refused_with_the_reason(ask, change, field, words):
    (error,) = (await ask(SAVE, {"name": "m", "monitor": BURST | change}))["saveMonitor"]["errors"]
    assert words in error["message"]
    assert field in (None, error["field"])
    assert await ask("{ monitors { name } }") == {"monitors": []}


@pytest.mark.limits(incidents_at_once=2, monitor_cells=8)
async def test_a_backtest_past_a_limit_is_refused_and_not_cut_short(runtime, respond):
    await load(runtime, *(burst("10:00", merchant=name) for name in "abc"), steady("14:00", "15:00"))
    for start, end, words in [
        (at("09:00"), at("11:00"), "limit of 2 incidents"),
        (at("13:00"), at("16:00"), "limit of 8 totals"),
        (at("09:00", -100), at("11:00"), "92d"),
        (at("11:00"), at("09:00"), "after `from`"),
    ]:
        response = await respond(BACKTEST % "key", {"monitor": BURST, "from": start, "to": end})
        assert words in response["errors"][0]["message"]
