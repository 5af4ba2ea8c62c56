"""Monitors that suit most stores. The console offers them, and the demo has them saved."""

from datetime import timedelta
from typing import NamedTuple

from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.metrics import Measure
from swipewatch.domain.monitors import Definition, Deviation


class Starter(NamedTuple):
    name: str
    description: str
    definition: Definition


STARTER_MONITORS = (
    Starter(
        "bin-approval",
        "An issuer approves far less than it usually does.",
        Definition(
            by=(Dimension.BIN,), measure=Measure.APPROVAL_RATE, over=timedelta(hours=1), unusual=Deviation.LOW
        ),
    ),
    Starter(
        "bin-attack",
        "Far more cards of one BIN are declined than usual, as when someone is guessing its numbers.",
        Definition(
            where={"status": ["DECLINED"]},
            by=(Dimension.BIN,),
            measure=Measure.CARD_COUNT,
            over=timedelta(minutes=15),
            unusual=Deviation.HIGH,
        ),
    ),
    Starter(
        "merchant-silence",
        "A merchant has stopped, or sends far less than it usually does.",
        Definition(
            by=(Dimension.MERCHANT,), measure=Measure.COUNT, over=timedelta(hours=1), unusual=Deviation.LOW
        ),
    ),
    Starter(
        "merchant-chargebacks",
        "More than 1% of a merchant's payments of the last 90 days have been charged back.",
        Definition(
            by=(Dimension.MERCHANT,),
            measure=Measure.CHARGEBACK_RATIO,
            over=timedelta(days=90),
            range={"gt": 0.01},
            min_count=200,
        ),
    ),
)
