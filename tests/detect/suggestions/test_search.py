import numpy as np
import pytest

from swipewatch.detect.suggestions.search import Goal, Term, find_rules, hits


@pytest.fixture
def rows():
    """Six features, each a whole number from 0 to 99."""
    return np.random.default_rng(1).integers(0, 100, (30_000, 6)).astype(float)


def learn(rows, positive, most=5, negatives_per_row=1):
    return find_rules(rows[positive], rows[~positive], Goal(negatives_per_row), most)


def test_planted_rules_are_found_and_the_larger_comes_first(rows):
    small = (rows[:, 0] >= 90) & (rows[:, 1] < 10) & (rows[:, 2] >= 50)
    large = (rows[:, 3] < 5) & (rows[:, 4] >= 60)
    assert learn(rows, small | large) == [
        [Term(3, False, 5), Term(4, True, 60)],
        [Term(0, True, 90), Term(1, False, 10), Term(2, True, pytest.approx(50, abs=1))],
    ]
    assert learn(rows, small | large, most=1) == [[Term(3, False, 5), Term(4, True, 60)]]


def test_a_missing_value_passes_no_term(rows):
    rows[::2, 0] = np.nan
    (rule,) = learn(rows, positive := rows[:, 0] < 3)
    assert (hits(rule, rows) == positive).all()


def test_a_sampled_negative_counts_for_all_that_it_stands_for(rows):
    sure, even = rows[:, 0] >= 98, (rows[:, 1] >= 98) & (np.arange(len(rows)) % 3 > 0)
    assert len(learn(rows, sure | even)) == 2
    assert learn(rows, sure | even, negatives_per_row=50) == [[Term(0, True, 98)]]


def test_a_coarse_rule_leaves_room_around_a_few_rows(rows):
    few = rows[rows[:, 0] == 33][:8]
    rules = find_rules(few[:, :1], rows[:100, :1], Goal(1, recall_weight=25, coarse=True), 1)
    assert rules == [[Term(0, False, 50), Term(0, True, 20)]]


def test_with_nothing_to_catch_there_is_no_rule(rows):
    assert learn(rows, rows[:, 0] < 0) == []


def test_a_feature_with_very_many_different_values_fits_the_bins():
    rows = np.random.default_rng(1).lognormal(0, 9, (20_000, 1))
    positive = (np.arange(len(rows)) % 50 == 0) | (rows[:, 0] > 1e5)
    assert hits(learn(rows, positive)[0], rows)[rows[:, 0] > 1e6].all()
