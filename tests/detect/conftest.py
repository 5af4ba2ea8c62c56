import random
from datetime import UTC, datetime, timedelta

import pytest

from swipewatch.domain.time import Span
from swipewatch.simulator.simulation import Simulation

START = datetime(2025, 1, 1, tzinfo=UTC)
SIMULATION = Simulation(seed=3, cards=100, merchants=60, per_day=80, attacks_per_day=2)


@pytest.fixture
def history():
    """`history(first_day, end_day)`: simulated inputs, with their late labels."""

    def history(first, end):
        span = Span(START + timedelta(first), START + timedelta(end))
        return [sent for day in SIMULATION.transactions(span) for sent in day]

    return history


@pytest.fixture
def load(runtime):
    async def load(inputs, *, shuffled=False):
        if shuffled:
            labels = [(t.label, t.labelled_at and t.labelled_at - t.occurred_at) for t in inputs]
            random.Random(1).shuffle(labels)
            for sent, (label, delay) in zip(inputs, labels, strict=True):
                sent.label, sent.labelled_at = label, delay and sent.occurred_at + delay
        receipts = await runtime.writer.load(list(map(runtime.validator, inputs)))
        assert not any(receipt.errors for receipt in receipts)

    return load
