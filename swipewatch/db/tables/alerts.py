"""The review queue. A transaction's alert is raised with it, in `db.write.recording`."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.lookups import COLUMNS, alerted_row, as_transactions, column_list, transactions_at
from swipewatch.db.reports.filters import where
from swipewatch.db.reports.page_sql import after_sql, order_sql
from swipewatch.db.sql import Parameters, insert_rows
from swipewatch.db.tables import adjustments, verdicts
from swipewatch.db.write.lock import Write
from swipewatch.domain.adjustments import Adjustment
from swipewatch.domain.filter import Filter
from swipewatch.domain.ordering import Direction, Position, TransactionOrder
from swipewatch.domain.rules import Alert, AlertState
from swipewatch.domain.topics import Topic
from swipewatch.domain.transaction import Transaction
from swipewatch.domain.verdicts import Review, review_of

_OWN = "a.state, a.resolved_at, a.resolved_by, a.note, a.transaction_seq, t.increment_id"
# This leaves out the alerts of increments. Saying that a transaction is flagged lets a partial index find it.
_JOIN = """alerts AS a JOIN transactions AS t
    ON t.occurred_at = a.occurred_at AND t.seq = a.seq AND t.outcome IN ('REVIEW', 'BLOCK')"""
_ITS_ROW = f"{alerted_row('a')} AS t"
_EACH = f"alerts AS a, {_ITS_ROW}"
_OF_INCREMENTS = f"(SELECT * FROM alerts WHERE transaction_seq IS NOT NULL) AS a, {_ITS_ROW}"
# Whatever changes an alert's state or label must say so, for its case to follow. `a` holds those alerts.
_TELL_CASES = "INSERT INTO alert_changes (seq) SELECT seq FROM a ORDER BY seq"


class AlertSelection(NamedTuple):
    filter: Filter
    state: AlertState | None

    def sql(self, p: Parameters) -> str:
        return where(self.filter, p) + (f" AND a.state = {p(self.state, 'text')}" if self.state else "")


async def read_alerts(connection: Connection, rest: str, *arguments: object) -> list[Alert]:
    rows = await connection.fetch(f"SELECT {_OWN}, {column_list(COLUMNS)} FROM {rest}", *arguments)
    found, raised = [], {}
    for (state, at, by, note, payment, increment, *_), t in zip(rows, as_transactions(rows), strict=True):
        found.append(Alert(t.seq, AlertState(state), at, by, note, t))
        if increment is not None:
            raised[increment] = found[-1], (t.occurred_at, payment)
    if raised:
        increments = await adjustments.by_ids(connection, list(raised))
        places = [place for _, place in raised.values()]
        payments = {t.seq: t for t in await transactions_at(connection, places, COLUMNS)}
        for id, (alert, (_, payment)) in raised.items():
            alert.adjustment, alert.transaction = increments.get(id), payments.get(payment, alert.transaction)
    return found


def _of_both_kinds(select: str, rest: str) -> str:
    """Selects from the alerts of transactions, and from those of increments."""
    return " UNION ALL ".join(f"(SELECT {select} FROM {source} {rest})" for source in (_JOIN, _OF_INCREMENTS))


async def raise_for(write: Write, increments: Sequence[tuple[Transaction, Adjustment]]) -> None:
    """As with a transaction's own alert, a label that it has already resolves an increment's."""
    rows = [
        {"seq": each.seq, "occurred_at": t.occurred_at, "transaction_seq": t.seq}
        | {"state": AlertState.RESOLVED if t.label else AlertState.OPEN, "resolved_at": t.label and write.now}
        for t, each in increments
    ]
    await insert_rows(write.connection, "alerts", rows)


async def of_increments(connection: Connection, transaction_seqs: Collection[int]) -> dict[int, int]:
    """The alerts that these transactions' increments raised: for the `seq` of each, its transaction's."""
    sql = "SELECT seq, transaction_seq FROM alerts WHERE transaction_seq = ANY($1)"
    return {row[0]: row[1] for row in await connection.fetch(sql, list(transaction_seqs))}


async def transaction_seqs(connection: Connection, seqs: Collection[int]) -> dict[int, int]:
    """For each of these alerts, its transaction's `seq`."""
    sql = "SELECT seq, coalesce(transaction_seq, seq) FROM alerts WHERE seq = ANY($1)"
    return {row[0]: row[1] for row in await connection.fetch(sql, list(seqs))}


async def page(
    connection: Connection,
    selection: AlertSelection,
    order: TransactionOrder | None,
    after: Position | None,
    limit: int,
) -> list[Alert]:
    """A page in descending `order`, or with no order the newest first."""
    if order is None and len(found := await _among_latest(connection, selection, after, limit)) == limit:
        return found
    p = Parameters()
    if order is None:
        later, ordering = f"a.seq < {p(after.seq, 'bigint')}" if after else "true", "a.seq DESC"
    else:
        later, ordering = after_sql(order, Direction.DESC, after, p), order_sql(order, Direction.DESC)
    first = f"ORDER BY {ordering} LIMIT {int(limit)}"
    firsts = _of_both_kinds("a.*", f"WHERE {selection.sql(p)} AND {later} {first}")
    return await read_alerts(connection, f"({firsts}) AS a, {_ITS_ROW} {first}", *p.values)


async def _among_latest(
    connection: Connection, selection: AlertSelection, after: Position | None, limit: int
) -> list[Alert]:
    """Tries only the newest alerts. PostgreSQL underestimates the join, and would join them all."""
    p = Parameters()
    before = f"a.seq < {p(after.seq, 'bigint')}" if after else "true"
    state = selection._replace(filter=Filter()).sql(p)
    latest = f"SELECT * FROM alerts AS a WHERE {state} AND {before} ORDER BY seq DESC LIMIT {20 * int(limit)}"
    rest = f"({latest}) AS a, {_ITS_ROW} WHERE {where(selection.filter, p)}"
    return await read_alerts(connection, f"{rest} ORDER BY a.seq DESC LIMIT {int(limit)}", *p.values)


async def count(connection: Connection, selection: AlertSelection, through: int) -> int:
    p = Parameters()
    matching = f"WHERE {selection.sql(p)} AND a.seq <= {p(through, 'bigint')}"
    sql = f"SELECT sum(count)::bigint FROM ({_of_both_kinds('count(*)', matching)}) AS counts"
    if selection.filter == Filter():
        sql = f"SELECT count(*) FROM alerts AS a {matching}"
    total: int = await connection.fetchval(sql, *p.values)
    return total


async def last_alert(connection: Connection) -> Alert | None:
    latest = "(SELECT * FROM alerts ORDER BY seq DESC LIMIT 1) AS a"
    return next(iter(await read_alerts(connection, f"{latest}, {_ITS_ROW}")), None)


async def alerts_between(
    connection: Connection, after: int, through: int, limit: int, *, filter: Filter
) -> list[Alert]:
    """The first that match of those raised in (after, through], in order."""
    p = Parameters()
    within = f"a.seq > {p(after, 'bigint')} AND a.seq <= {p(through, 'bigint')}"
    rest = f"{_EACH} WHERE {within} AND {where(filter, p)} ORDER BY a.seq LIMIT {int(limit)}"
    return await read_alerts(connection, rest, *p.values)


@despite_moves
async def fetch_alerts(db: Database, among: Filter | None, seqs: Sequence[int]) -> list[Alert | None]:
    p = Parameters()
    rest = f"{_EACH} WHERE a.seq = ANY({p(seqs, 'bigint[]')}) AND {where(among or Filter(), p)}"
    async with db.moment() as connection:
        found = {alert.seq: alert for alert in await read_alerts(connection, rest, *p.values)}
    return [found.get(seq) for seq in seqs]


async def dismissals(connection: Connection, seqs: Collection[int]) -> dict[int, Review]:
    """The dismissal of each of these alerts that was ever dismissed."""
    rows = await connection.fetch(
        "SELECT seq, dismissed_at, dismissed_by, dismissal_note FROM alerts "
        "WHERE seq = ANY($1) AND dismissed_at IS NOT NULL",
        list(seqs),
    )
    return {seq: Review(AlertState.DISMISSED, *rest) for seq, *rest in rows}


async def set_reviews(write: Write, reviews: Mapping[int, Review]) -> None:
    await write.connection.execute(
        f"""WITH a AS (
            UPDATE alerts AS a SET (state, resolved_at, resolved_by, note) = (r.state, r.at, r.by, r.note)
            FROM unnest($1::bigint[], $2::text[], $3::timestamptz[], $4::text[], $5::text[])
                AS r (seq, state, at, by, note)
            WHERE a.seq = ANY($1) AND a.seq = r.seq RETURNING a.seq
        ) {_TELL_CASES}""",
        list(reviews),
        *zip(*reviews.values(), strict=True),
    )


@despite_moves
async def open_seqs(db: Database, filter: Filter) -> list[int]:
    p = Parameters()
    matching = AlertSelection(filter, AlertState.OPEN).sql(p)
    sql = f"SELECT array_agg(seq ORDER BY seq) FROM ({_of_both_kinds('a.seq', f'WHERE {matching}')}) AS a"
    async with db.snapshot() as connection:
        return await connection.fetchval(sql, *p.values) or []


async def dismiss(write: Write, seqs: Sequence[int], author: str, note: str | None) -> list[str]:
    """Dismisses those of these alerts that are still open, and returns their transactions' ids."""
    rows = await write.connection.fetch(
        f"""WITH a AS (
            UPDATE alerts SET state = 'DISMISSED', resolved_at = $2, resolved_by = $3, note = $4,
                dismissed_at = $2, dismissed_by = $3, dismissal_note = $4
            WHERE seq = ANY($1) AND state = 'OPEN' RETURNING seq, occurred_at, transaction_seq
        ), told AS ({_TELL_CASES}) SELECT t.id FROM a, {_ITS_ROW} ORDER BY a.seq""",
        seqs,
        write.now,
        author,
        note,
    )
    write.changed(Topic.ALERTS)
    return [id for (id,) in rows]


async def undismiss(write: Write, seqs: Sequence[int]) -> None:
    """Forgets their dismissals. Those that have been labelled since stay resolved."""
    if not seqs:
        return
    forget = "UPDATE alerts SET (dismissed_at, dismissed_by, dismissal_note) = (NULL, NULL, NULL)"
    rows = await write.connection.fetch(f"{forget} WHERE seq = ANY($1) RETURNING seq, state", seqs)
    if dismissed := [seq for seq, state in rows if state == AlertState.DISMISSED]:
        owners = await transaction_seqs(write.connection, dismissed)
        histories = await verdicts.histories(write.connection, list(owners.values()))
        await set_reviews(write, {seq: review_of(histories.get(owners[seq], []), None) for seq in dismissed})
    write.changed(Topic.ALERTS)


async def is_behind_retention(connection: Connection, seq: int) -> bool:
    """Whether an alert may have had this `seq`, and been dropped by retention."""
    # An increment leaves no trace of its `seq`, so any that was no transaction's may have been one's.
    sql = """SELECT coalesce(
        (SELECT occurred_at < kept_from FROM ledger WHERE seq = $1 LIMIT 1), $1 <= arrivals
            AND earliest < kept_from
    ) FROM store"""
    return bool(await connection.fetchval(sql, seq))


async def never_reused_through(connection: Connection) -> int:
    """The last `seq` that no restore has made the store hand out twice."""
    sql = "SELECT least(arrivals, (SELECT min(arrivals) FROM restores)) FROM store"
    return int(await connection.fetchval(sql))
