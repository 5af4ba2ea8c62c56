from datetime import datetime, timedelta
from math import log

import numpy as np
import pytest

from swipewatch.detect.model.drift import Marker, reference_of
from swipewatch.detect.model.training import train
from swipewatch.domain import drift
from swipewatch.domain.caller import Role
from swipewatch.domain.drift import Distribution, Shift
from swipewatch.domain.models import Recipe
from tests.engines import both_engines
from tests.monitors.watching import backtest

DRIFT = """query ($where: TransactionFilter) {
    modelDrift(where: $where) { transactionCount score { psi severity }
        features { feature { name } shift { severity bands { missing above upTo expectedShare share } } } }
    activity(where: $where) { metrics { meanScorePercentile outlierRate } } }"""
WORST = """query ($measure: Measure!) {
    activity { groups(by: [TAG], orderBy: $measure, first: 1) { nodes { key } } } }"""


@both_engines
async def test_amounts_sent_in_cents_show_as_drift_and_usual_traffic_does_not(
    engine, runtime, history, load, ask
):
    await load(history(30, 90))
    await train(runtime.db, Recipe("tester"))
    usual, in_cents = history(90, 100), [t for t in history(100, 108) if not t.currency]
    for t in (*usual, *in_cents):
        t.tags = ["usual"]
    for t in in_cents:
        t.amount, t.tags = f"{float(t.amount) * 100:.0f}", ["cents"]
    await runtime.writer.record(list(map(runtime.validator, usual + in_cents)))

    before, after = [await ask(DRIFT, {"where": {"tag": [tag]}}) for tag in ("usual", "cents")]
    assert before["modelDrift"]["transactionCount"] == len(usual)
    assert before["modelDrift"]["score"]["severity"] == "STABLE"
    assert before["activity"]["metrics"]["meanScorePercentile"] == pytest.approx(50, abs=5)
    assert before["activity"]["metrics"]["outlierRate"] < 0.1
    assert after["modelDrift"]["score"]["severity"] == "MAJOR"
    assert after["activity"]["metrics"]["meanScorePercentile"] > 65
    assert after["activity"]["metrics"]["outlierRate"] > 0.5

    (amount,) = (
        each["shift"] for each in after["modelDrift"]["features"] if each["feature"]["name"] == "amount"
    )
    assert amount["severity"] == "MAJOR"
    for band in (each for each in amount["bands"] if not each["missing"]):
        low, high = band["above"] or -np.inf, band["upTo"] or np.inf
        assert band["share"] == sum(low < float(t.amount) <= high for t in in_cents) / len(in_cents)
    for measure in ("OUTLIER_RATE", "MEAN_SCORE_PERCENTILE"):
        assert (await ask(WORST, {"measure": measure}))["activity"]["groups"]["nodes"] == [{"key": ["cents"]}]
        limit = {"gt": 0.3 if measure == "OUTLIER_RATE" else 62}
        monitor = {"measure": measure, "over": "3d", "range": limit, "minCount": 50}
        (found,) = await backtest(ask, monitor, usual[0].occurred_at, in_cents[-1].occurred_at)
        delay = datetime.fromisoformat(found["startedAt"]) - in_cents[0].occurred_at
        assert timedelta() < delay <= timedelta(days=3)
    veiled = (await ask(DRIFT, {"where": {"tag": ["cents"]}}, role=Role.ANONYMOUS))["modelDrift"]
    assert veiled == after["modelDrift"] | {"features": []}


def test_the_index_is_the_textbooks():
    shift = Shift(Distribution(0, (5,), (0, 0.5, 0.5)), [0, 700, 300])
    assert shift.psi == pytest.approx(0.2 * log(0.7 / 0.5) - 0.2 * log(0.3 / 0.5))
    assert (shift.severity, shift._replace(counts=[0, 7, 3]).severity) == ("MODERATE", None)


def test_ties_are_no_drift_and_a_value_that_goes_missing_is_an_outlier():
    scores = np.array([0.01] * 700 + [0.5] * 200 + [90] * 100)
    matrix = np.array([[1.0]] * 950 + [[2.0]] * 50)
    marker = Marker(reference_of(scores, matrix, [0]))
    marks = marker.marks(scores, matrix)
    assert (marks & drift.PERCENTILE_MASK).mean() / 2 == 50
    assert not (marks >> drift.OUTLIER_BIT & 1).any()
    odd = marker.marks(scores[:3], np.array([[np.nan], [0], [3]]))
    assert (odd >> drift.OUTLIER_BIT & 1).all()
