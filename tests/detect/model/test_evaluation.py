from decimal import Decimal

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from swipewatch.detect.model.evaluation import NO_CARD, Outcomes

ROW = st.tuples(
    st.sampled_from([0, 0.5, 20, 20.25, 80, 100]),
    st.booleans(),
    st.just(0),
    st.just(0),
    st.decimals(0, 10**6, places=4),
    st.sampled_from(["EUR", "USD"]),
)


def outcomes_of(rows):
    types = (float, bool, int, int, float, str)
    columns = (np.array(column, type) for column, type in zip(zip(*rows, strict=True), types, strict=True))
    names = ("score", "fraud", "day", "card", "amount", "currency")
    return Outcomes.unpack(Outcomes(**dict(zip(names, columns, strict=True))).pack())


@given(st.lists(ROW, min_size=2, max_size=20))
def test_every_figure_equals_a_plain_count(rows):
    frauds, goods = [row for row in rows if row[1]], [row for row in rows if not row[1]]
    assume(frauds and goods)
    outcomes = outcomes_of(rows)

    def above(some, threshold):
        return [row for row in some if row[0] >= threshold]

    def total(some, currency):
        return sum((row[4] for row in some if row[5] == currency), Decimal(0))

    wins = [(bad[0] > good[0]) + (bad[0] == good[0]) / 2 for bad in frauds for good in goods]
    precisions = [len(above(frauds, bad[0])) / len(above(rows, bad[0])) for bad in frauds]
    assert outcomes.roc_auc() == pytest.approx(np.mean(wins))
    assert outcomes.average_precision() == pytest.approx(np.mean(precisions))
    curve = outcomes.curve()
    assert {cut.threshold for cut in curve} == {*range(101), *(row[0] for row in frauds)}
    for cut in curve:
        caught, stopped = above(frauds, cut.threshold), above(goods, cut.threshold)
        assert cut[1:5] == (len(caught), len(stopped), len(frauds) - len(caught), len(goods) - len(stopped))
        assert cut.amounts == [
            (code, total(caught, code), total(frauds, code) - total(caught, code), total(stopped, code))
            for code in sorted({row[5] for row in rows})
        ]


def test_card_precision_ranks_by_highest_score_and_leaves_out_cards_already_caught():
    first_day = [
        (99, True, NO_CARD),
        (90, False, 1),
        (5, True, 1),
        (80, False, 2),
        (79, False, 2),
        (70, True, 3),
    ]
    second_day = [(99, False, 1), (60, True, 2), (50, True, 3), (40, False, 4)]
    rows = [
        (score, fraud, day, card, 1, "USD")
        for day, some in enumerate([first_day, second_day])
        for score, fraud, card in some
    ]
    assert outcomes_of(rows).card_precision(2) == (1 / 2 + 2 / 2) / 2
    assert outcomes_of(rows[:1]).card_precision(2) is None
