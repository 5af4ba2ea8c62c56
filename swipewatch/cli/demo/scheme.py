"""A kind of fraud that began after the demo's rules were written and its model was trained.

It gives suggested rules something to find, and the challenger something to win by.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from swipewatch.detect.risk_tables import save_risk_table
from swipewatch.detect.rulebook import save_rule
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Facet, Filter
from swipewatch.domain.risk import SMOOTHING, RiskQuestion, RiskUnit
from swipewatch.domain.rules import RuleMode
from swipewatch.domain.time import EARLIEST, LATEST, Span
from swipewatch.domain.transaction import Label, Outcome, TransactionInput
from swipewatch.resolvers.risk import LABELLED_FRAUD
from swipewatch.resolvers.runtime import Runtime

SHARE_OF_HISTORY = 0.4

_CATEGORY, _LEAST_AMOUNT = "transport", 40
_LABEL_DELAY = timedelta(hours=3)


def plant_scheme(
    rows: Iterable[TransactionInput], since: datetime = EARLIEST, known_by: datetime = LATEST
) -> None:
    """Labels each costly ride as fraud."""
    for sent in rows:
        is_costly_ride = (
            sent.category == _CATEGORY and not sent.currency and float(sent.amount) >= _LEAST_AMOUNT
        )
        if is_costly_ride and since <= sent.occurred_at < known_by - _LABEL_DELAY:
            sent.label, sent.labelled_at = Label.FRAUD, sent.occurred_at + _LABEL_DELAY


async def save_merchant_risks(runtime: Runtime, author: str, since: datetime) -> None:
    """Saves a risk table of the scheme's days so far, and a rule in shadow that reads it."""
    where = Filter(Span(since, datetime.now(UTC)))
    question = RiskQuestion(
        Facet(Dimension.MERCHANT), where, LABELLED_FRAUD, RiskUnit.TRANSACTION, SMOOTHING, None
    )
    await save_risk_table(runtime.db, runtime.secret, author, "by_merchant", question)
    condition, shadow = "risk.by_merchant > 10", {"mode": RuleMode.SHADOW}
    await save_rule(runtime.db, runtime.secret, author, "risky-merchant", condition, Outcome.REVIEW, shadow)
