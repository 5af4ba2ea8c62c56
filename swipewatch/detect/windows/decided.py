"""The fields that change once a transaction is decided, and so differ for the windows of later ones."""

from collections.abc import Collection, Iterable

from swipewatch.domain import conditions as c
from swipewatch.domain.transaction import Outcome, Transaction


def decided_fields(tallies: Iterable[c.Expression]) -> set[c.Field]:
    return c.fields_in(tallies) & {c.OUTCOME, *c.NET_AMOUNTS}


def changes_with_decision(t: Transaction, fields: Collection[c.Field]) -> bool:
    """Whether one of these `decided_fields` is not as it would be had the transaction been allowed."""
    if c.OUTCOME in fields:
        return t.outcome is not Outcome.ALLOW
    return t.outcome is Outcome.BLOCK and t.status is None
