from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import Span
from swipewatch.simulator.simulation import Simulation

START = datetime(2025, 3, 1, tzinfo=UTC)
MONTH = Span(START, START + timedelta(days=30))
SIMULATION = Simulation(seed=7, cards=500, merchants=200, per_day=1_000, attacks_per_day=10)


@pytest.fixture(scope="module")
def month():
    return pl.concat(SIMULATION.frames(MONTH))


def test_a_span_made_alone_equals_its_part_of_a_longer_one(month):
    span = Span(START + timedelta(days=3, hours=7), START + timedelta(days=5, minutes=1))
    part = month.filter(pl.col("occurredAt").is_between(*span, closed="left"))
    assert len(part) > 1_000
    assert pl.concat(SIMULATION.frames(span)).equals(part)


def test_ids_are_unique_even_across_rates(month):
    faster = pl.concat(replace(SIMULATION, per_day=2_000).frames(Span(START, START + timedelta(days=1))))
    assert pl.concat([month, faster])["id"].is_unique().all()
    assert month["occurredAt"].is_sorted()


def test_card_numbers_have_a_network_and_a_luhn_digit(month):
    assert all(mask_numbers(card) != card for card in month["card"].unique())


def test_only_fraud_outruns_a_plane(month):
    def fastest(frame):
        latitude, longitude = pl.col("latitude").radians(), pl.col("longitude").radians()
        cosine = latitude.sin() * latitude.shift().sin()
        cosine += latitude.cos() * latitude.shift().cos() * longitude.diff().cos()
        hours = (pl.col("occurredAt").diff().dt.total_seconds() / 3600).clip(1 / 3600)
        speed = (6371 * cosine.clip(-1, 1).arccos() / hours).over("card")
        return frame.drop_nulls("latitude").select(speed.max()).item()

    assert 10 < fastest(month.filter(pl.col("label").ne_missing("FRAUD"))) < 900
    assert fastest(month) > 10_000


def test_labels_come_late_and_can_be_followed(month):
    now = START + timedelta(days=20)
    early = pl.concat(SIMULATION.frames(MONTH, known_by=now)).drop_nulls("label")
    later = SIMULATION.labels(MONTH, Span(now))
    assert (early["labelledAt"] > early["occurredAt"]).all()
    assert early["labelledAt"].max() < now
    assert sorted([*early["id"], *(id for id, _, _ in later)]) == month.drop_nulls("label")["id"].to_list()


def test_a_few_merchants_are_very_large(month):
    counts = month["merchant"].value_counts()["count"]
    assert counts.max() > 20 * np.median(counts)


def test_subscriptions_repeat_each_month_at_the_same_price():
    quarter = pl.concat(replace(SIMULATION, per_day=50).frames(Span(START, datetime(2025, 6, 1, tzinfo=UTC))))
    paid = quarter.filter(type="subscription").group_by("card", "merchant", "amount").len()
    assert paid["len"].to_list() == [3] * 50


def test_a_size_out_of_range_is_refused():
    with pytest.raises(Refusal, match="merchants must be from 50"):
        Simulation(merchants=3)


def test_payments_have_lives_that_can_be_followed(month):
    now, ever = START + timedelta(days=20), Span(START)
    every = pl.concat(SIMULATION.adjustments(MONTH, ever))
    parts = [*SIMULATION.adjustments(MONTH, Span(START, now)), *SIMULATION.adjustments(MONTH, Span(now))]
    assert pl.concat(parts).sort("id").equals(every.sort("id"))
    assert 1.1 < len(every) / len(month) < 1.3
    assert every["kind"].n_unique() == 6
    for_fraud = every.filter(pl.col("reason").is_in(["10.4", "4837"]))
    paid = for_fraud.join(month, left_on="transactionId", right_on="id")
    assert set(paid["label"]) == {"FRAUD"}
    assert paid["occurredAt"].equals(paid["labelledAt"], check_names=False)


def test_some_payments_are_abroad_and_thieves_share_devices(month):
    assert month["currency"].n_unique() > 4
    shared = (
        month.drop_nulls("device")
        .group_by("device")
        .agg(pl.col("account").n_unique(), pl.col("label").first())
    )
    assert set(shared.filter(pl.col("account") > 1)["label"]) == {"FRAUD"}
