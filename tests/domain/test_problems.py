"""Backtests and trainings run in a subprocess, whose refusals come back pickled."""

import pickle

import pytest

from swipewatch.domain.problems import Refusal, ShardMoved, Unavailable


@pytest.mark.parametrize(
    "refusal", [Refusal("is too long", code="LIMIT", field="name"), Unavailable("try again"), ShardMoved()]
)
def test_a_refusal_survives_pickling(refusal):
    copy = pickle.loads(pickle.dumps(refusal))
    assert (type(copy), str(copy), copy.problem) == (type(refusal), str(refusal), refusal.problem)
