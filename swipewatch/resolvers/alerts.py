"""The review queue."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.streams import LOGS
from swipewatch.db.tables import alerts as stored
from swipewatch.db.tables.alerts import AlertSelection
from swipewatch.db.tables.audit import audit
from swipewatch.db.write.lock import writing
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.events import Pin, Stream
from swipewatch.domain.filter import AnyOf, Compare, Filter, In, RaisedBy
from swipewatch.domain.ordering import Position, TransactionOrder
from swipewatch.domain.problems import Problem, about
from swipewatch.domain.rules import FLAGGED, Alert, AlertState
from swipewatch.domain.topics import Topic
from swipewatch.domain.transaction import Transaction
from swipewatch.ingest.texts import read_note
from swipewatch.resolvers.activity import place_in, read_position
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.filters import resolved
from swipewatch.resolvers.paging import Page, bad_cursor, page_size, read_cursor, read_seq
from swipewatch.resolvers.payloads import refusals_in
from swipewatch.resolvers.subscriptions import EventSource, resume_point

_MOST_PINS = 100


@dataclass(slots=True)
class AlertPage(Page[Alert]):
    selection: AlertSelection
    last: Alert | None  # Of all alerts, whether or not they match.
    counts: tuple[int, int] | None = None  # For a case's alerts: how many there are, and how many are open.

    @property
    def live_cursor(self) -> str:
        return self.last.cursor if self.last else "0"


class DismissalPayload(NamedTuple):
    dismissed_count: int = 0
    errors: Sequence[Problem] = ()


def follow(filter: Filter, after: str | None) -> EventSource:
    return EventSource(Stream.ALERTS, after, partial(stored.alerts_between, filter=filter), _pins(filter))


def _pins(filter: Filter) -> set[Pin]:
    """The few cards, accounts or merchants that the filter is restricted to. Empty if it is not."""
    for name in LOGS[Stream.ALERTS].pins:
        for test in filter.tests:
            if isinstance(test, In) and test.facet.dimension.lower() == name and len(test.keys) <= _MOST_PINS:
                return {(name, key) for key in test.keys}
    return set()


def seq_before(cursor: str | None) -> int | None:
    """Reads the cursor of a page that has the last raised first."""
    if cursor is None:
        return None
    if (seq := read_seq(read_cursor(cursor, str))) is None:
        raise bad_cursor()
    return seq


@despite_moves
async def alerts(
    context: Context, selection: AlertSelection, order: TransactionOrder | None, first: int, after: str | None
) -> AlertPage:
    if order:
        position = read_position(after, order)
    else:
        position = None if (seq := seq_before(after)) is None else Position(None, seq)
    async with context.runtime.db.snapshot() as connection:
        last = await stored.last_alert(connection)
        found = await stored.page(connection, selection, order, position, page_size(first) + 1)

    def place_of(alert: Alert) -> object:
        return place_in(order, alert.transaction, alert.seq) if order else str(alert.seq)

    return AlertPage(found[:first], len(found) > first, after is not None, place_of, selection, last)


@despite_moves
async def total_count(context: Context, page: AlertPage) -> int:
    if page.counts:
        return page.counts[0]
    async with context.runtime.db.snapshot() as connection:
        return await stored.count(connection, page.selection, page.last.seq if page.last else 0)


async def dismissable_count(context: Context, page: AlertPage) -> int:
    if page.counts:
        return page.counts[1]
    dismissable = AlertSelection(_by_live_rules(page.selection.filter), AlertState.OPEN)
    return await total_count(context, replace(page, selection=dismissable))


async def alert(context: Context, id: str) -> Alert | None:
    context.footprint.topics.add(Topic.ALERTS)
    if (seq := read_seq(id.strip())) is None:
        return None
    return await context.runtime.batch_loader.load(
        stored.fetch_alerts, await resolved(context, Filter()), seq
    )


async def alert_of(context: Context, transaction: Transaction) -> Alert | None:
    return await alert(context, str(transaction.seq)) if transaction.outcome in FLAGGED else None


async def dismiss(
    context: Context, filter: Filter, note: str | None, through: str | None
) -> DismissalPayload:
    if through is not None:
        filter = filter.narrowed(
            Compare("seq", "<=", await resume_point(context.runtime, Stream.ALERTS, through, "through"))
        )
    return await _dismiss(context, filter, note)


@refusals_in(DismissalPayload)
async def _dismiss(context: Context, filter: Filter, note: str | None) -> DismissalPayload:
    with about("note"):
        note = note and read_note(note)
    db, author, dismissed = context.runtime.db, context.caller.name, 0
    seqs = await stored.open_seqs(db, _by_live_rules(filter))
    step = db.settings.limits.dismissals_per_commit
    for start in range(0, len(seqs), step):
        async with writing(db) as write:
            ids = await stored.dismiss(write, seqs[start : start + step], author, note)
            await audit(write, author, "dismissAlerts", None, {"alerts": len(ids), "ids": ids})
        dismissed += len(ids)
    return DismissalPayload(dismissed)


def _by_live_rules(filter: Filter) -> Filter:
    """Makes a rule filter match only the alerts that it raised, not its shadow hits or others' alerts."""
    named = tuple(name for test in _rule_tests(filter) for name in test.keys)

    def narrowed(part: Filter) -> Filter:
        tests = (
            AnyOf(tuple(map(narrowed, test.filters)))
            if isinstance(test, AnyOf)
            else RaisedBy(test.keys, named)
            if isinstance(test, In) and test.facet.dimension is Dimension.RULE
            else test
            for test in part.tests
        )
        return Filter(part.span, tuple(tests))

    return narrowed(filter)


def _rule_tests(filter: Filter) -> Iterator[In]:
    """The filter's rule tests, except those under `not` or `cardHas`, which only narrow the choice."""
    for test in filter.tests:
        if isinstance(test, AnyOf):
            yield from (found for option in test.filters for found in _rule_tests(option))
        elif isinstance(test, In) and test.facet.dimension is Dimension.RULE:
            yield test
