"""The review queue."""

from dataclasses import dataclass
from typing import NamedTuple

from swipewatch.db import alerts as stored
from swipewatch.db.alerts import Selection
from swipewatch.db.audit import audit
from swipewatch.db.writing import writing
from swipewatch.domain.filter import Filter
from swipewatch.domain.ordering import Position, TransactionOrder
from swipewatch.domain.problems import Problem, Refusal
from swipewatch.domain.rules import FLAGGED, Alert
from swipewatch.domain.transaction import Transaction
from swipewatch.ingest.texts import read_note
from swipewatch.resolvers.activity import place_in, read_position
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import Page, page_size, read_cursor

# How many alerts one write dismisses, and so how long it holds up decisions.
_DISMISSALS = 2_000


@dataclass(slots=True)
class AlertPage(Page[Alert]):
    selection: Selection
    last_seq: int

    @property
    def live_cursor(self) -> str:
        return str(self.last_seq)


class DismissalPayload(NamedTuple):
    dismissed_count: int
    errors: list[Problem]


def parse_cursor(cursor: str) -> int:
    """An alert's id, and its cursor, are its transaction's place in the order of arrival."""
    if not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 19):
        raise Refusal("`after` is not an Alert.cursor or a liveCursor", field="after")
    return int(cursor)


async def alerts(
    context: Context, selection: Selection, order: TransactionOrder | None, first: int, after: str | None
) -> AlertPage:
    if order:
        position = read_position(after, order)
    else:
        position = None if after is None else Position(None, parse_cursor(read_cursor(after, str)))
    async with context.runtime.db.snapshot() as connection:
        last_seq = await stored.last_seq(connection)
        found = await stored.page(connection, selection, order, position, page_size(first) + 1)

    def place_of(alert: Alert) -> object:
        return place_in(order, alert.transaction) if order else str(alert.seq)

    return AlertPage(found[:first], len(found) > first, after is not None, place_of, selection, last_seq)


async def total_count(context: Context, page: AlertPage) -> int:
    async with context.runtime.db.snapshot() as connection:
        return await stored.count(connection, page.selection, page.last_seq)


async def alert(context: Context, id: str) -> Alert | None:
    try:
        seq = parse_cursor(id.strip())
    except Refusal:
        return None
    return await context.runtime.batcher.load(stored.fetch_alerts, None, seq)


async def alert_of(context: Context, transaction: Transaction) -> Alert | None:
    return await alert(context, str(transaction.seq)) if transaction.outcome in FLAGGED else None


async def dismiss(context: Context, filter: Filter, note: str | None) -> DismissalPayload:
    try:
        note = note and read_note(note)
    except Refusal as refusal:
        return DismissalPayload(0, [Problem(refusal.problem.code, f"note {refusal}", "note")])
    db, author, dismissed = context.runtime.db, context.caller.name, 0
    async with db.snapshot() as connection:
        seqs = await stored.open_seqs(connection, filter)
    for start in range(0, len(seqs), _DISMISSALS):
        async with writing(db) as write:
            count = await stored.dismiss(write, seqs[start : start + _DISMISSALS], author, note)
            await audit(write, author, "dismissAlerts", None, {"alerts": count})
        dismissed += count
    return DismissalPayload(dismissed, [])
