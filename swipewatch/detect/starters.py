"""The demo's rules: a first set for anyone, which catches what the simulator plants."""

from swipewatch.db.connection.database import Database
from swipewatch.db.tables.rules import versions
from swipewatch.detect.rulebook import save_rule
from swipewatch.domain.rules import RuleMode
from swipewatch.domain.secret import Secret
from swipewatch.domain.transaction import Outcome

LIVE, SHADOW, REVIEW, BLOCK = RuleMode.LIVE, RuleMode.SHADOW, Outcome.REVIEW, Outcome.BLOCK

STARTER_RULES = {
    "card-testing": ('count(by=card, over="10m", where=0 < billing_amount < 5) >= 3', BLOCK, LIVE),
    "repeated-declines": ('count(by=card, over="1h", where=status == "DECLINED") >= 3', REVIEW, LIVE),
    "impossible-travel": ("travel_kmh(by=card) > 900", REVIEW, LIVE),
    "spending-spree": (
        'count(by=account, over="30m", where=billing_amount > 250) >= 2 and billing_amount > 100',
        REVIEW,
        LIVE,
    ),
    "large-at-new-merchant": (
        'billing_amount > 400 and count(by=[card, merchant], over="30d") == 1\n'
        'and billing_amount > 6 * mean(billing_amount, by=card, over="30d", prior=True)',
        REVIEW,
        SHADOW,
    ),
    # No limit on billing_amount can hold a transaction that has none.
    "no-rate": ("billing_amount is None", REVIEW, LIVE),
    "high-score": ("score > 50", REVIEW, LIVE),
}


async def install_starter_rules(db: Database, secret: Secret) -> None:
    """Leaves alone any that has been saved before, even if it was since changed or deleted."""
    for name, (condition, action, mode) in STARTER_RULES.items():
        async with db.connection() as connection:
            known = await versions(connection, name, 1)
        if not known:
            await save_rule(db, secret, "demo", name, condition, action, {"mode": mode})
