"""Which alerts each case holds, and which alerts have changed since the cases last looked."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.lookups import COLUMNS, alerted_row, as_transactions, column_list, row_at
from swipewatch.db.reports.filters import RAISED_BY
from swipewatch.db.tables.alerts import last_alert, of_increments, read_alerts
from swipewatch.domain.cases import CaseAlert, CaseAmount
from swipewatch.domain.rules import Alert, AlertState, Place
from swipewatch.domain.transaction import Transaction

_OWN = ", ".join(CaseAlert.__struct_fields__)
_BACKLOG = """
    SELECT last_alert, last_change FROM casework,
        coalesce((SELECT max(seq) FROM alerts), 0) AS last_alert,
        coalesce((SELECT max(id) FROM alert_changes), 0) AS last_change
    WHERE last_alert > gathered_through OR last_change > 0
        OR (SELECT min(snoozed_until) FROM cases WHERE state = 'SNOOZED') <= now()
"""
_FOR_GATHERING = column_list(
    {"seq", "occurred_at", "received_at", "currency", "account", "card", "label"} | {"outcome", "risk_score"}
)
_ALERT_AT = "LATERAL (SELECT * FROM alerts WHERE seq = wanted LIMIT 1) AS a"
# An increment has no status of its own: it went through with its payment, unless it was blocked.
_APPROVED = f"""
    SELECT a.seq FROM (SELECT seq FROM case_alerts WHERE case_id = ANY($1) OFFSET 0) AS own
    JOIN alerts AS a USING (seq), {alerted_row("a")} AS t
    WHERE t.status = 'APPROVED' AND (t.increment IS NULL OR t.outcome <> 'BLOCK')
"""


class Backlog(NamedTuple):
    """How far the cases must get to be up to date with one moment."""

    last_alert: int
    last_change: int


class Standing(NamedTuple):
    """An alert as it is now."""

    state: AlertState
    resolved_by: str | None
    # With only the columns that cases need. `rules` are those that raised it. For an increment's alert, the
    # `seq`, the amount and the decision are the increment's.
    transaction: Transaction


class AlertsQuery(NamedTuple):
    before: int | None
    limit: int


async def backlog(connection: Connection) -> Backlog | None:
    """None if the cases are up to date."""
    row = await connection.fetchrow(_BACKLOG)
    return Backlog(*row) if row else None


async def places_of(db: Database, case_id: int) -> list[Place]:
    """Where the transactions of the case's alerts are stored. An increment has its payment's place."""
    rows = await db.fetch(
        """SELECT DISTINCT a.occurred_at, coalesce(a.transaction_seq, a.seq)
        FROM case_alerts JOIN alerts AS a USING (seq) WHERE case_id = $1""",
        case_id,
    )
    return [(time, seq) for time, seq in rows]


async def open_between(connection: Connection, after: int, through: int, limit: int) -> list[int]:
    sql = "SELECT seq FROM alerts WHERE state = 'OPEN' AND seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3"
    return [seq for (seq,) in await connection.fetch(sql, after, through, limit)]


async def take_changes(connection: Connection, through: int, limit: int) -> list[int]:
    """Removes the oldest changes from the queue, and returns the `seq` of the alert of each."""
    rows = await connection.fetch(
        """DELETE FROM alert_changes
        WHERE id = ANY(ARRAY(SELECT id FROM alert_changes WHERE id <= $1
            ORDER BY id LIMIT $2)) RETURNING seq""",
        through,
        limit,
    )
    return [seq for (seq,) in rows]


async def standings(connection: Connection, seqs: Collection[int]) -> list[Standing]:
    """In the order in which they were raised, without those that retention has dropped."""
    rows = await connection.fetch(
        f"""SELECT a.state, a.resolved_by, {_FOR_GATHERING}, {RAISED_BY} AS rules,
            coalesce(t.increment, t.amount) AS amount
        FROM unnest($1::bigint[]) AS wanted, {_ALERT_AT}, {alerted_row("a")} AS t ORDER BY a.seq""",
        list(seqs),
    )
    return [
        Standing(AlertState(row[0]), row[1], t) for row, t in zip(rows, as_transactions(rows), strict=True)
    ]


async def _read(connection: Connection, rest: str, *arguments: object) -> list[CaseAlert]:
    found = [CaseAlert(*row) for row in await connection.fetch(f"SELECT {_OWN} FROM {rest}", *arguments)]
    for alert in found:
        alert.state = AlertState(alert.state)
    return found


async def by_seqs(connection: Connection, seqs: Collection[int]) -> dict[int, CaseAlert]:
    """Of the alerts that have a case."""
    rest = (
        "unnest($1::bigint[]) AS wanted, LATERAL (SELECT * FROM case_alerts WHERE seq = wanted LIMIT 1) AS c"
    )
    return {alert.seq: alert for alert in await _read(connection, rest, list(seqs))}


async def of_transactions(connection: Connection, seqs: Collection[int]) -> dict[int, list[CaseAlert]]:
    """For each transaction, its own alert and those of its increments, where they have a case."""
    owners = {seq: seq for seq in seqs} | await of_increments(connection, seqs)
    found = defaultdict(list)
    for seq, alert in (await by_seqs(connection, owners)).items():
        found[owners[seq]].append(alert)
    return found


async def unlabelled(
    connection: Connection, case_id: int, joined_by: int, after: int, limit: int
) -> list[CaseAlert]:
    """In order of `seq`, those with no label that had joined by an event."""
    rest = """case_alerts WHERE case_id = $1 AND state <> 'RESOLVED' AND joined <= $2 AND seq > $3
        ORDER BY seq LIMIT $4"""
    return await _read(connection, rest, case_id, joined_by, after, limit)


async def open_since(connection: Connection, case_id: int, event: int) -> list[CaseAlert]:
    """The open alerts that joined after an event."""
    rest = "case_alerts WHERE case_id = $1 AND state = 'OPEN' AND joined > $2 ORDER BY seq"
    return await _read(connection, rest, case_id, event)


async def settled_by_closing(connection: Connection, case_id: int, limit: int) -> list[CaseAlert]:
    rest = "case_alerts WHERE case_id = $1 AND closed_with IS NOT NULL ORDER BY seq LIMIT $2"
    return await _read(connection, rest, case_id, limit)


async def forget_closings(connection: Connection, case_ids: Sequence[int]) -> None:
    """So that reopening a case takes back its last closing, and no earlier one."""
    sql = "UPDATE case_alerts SET closed_with = NULL WHERE case_id = ANY($1) AND closed_with IS NOT NULL"
    await connection.execute(sql, case_ids)


async def one_for_each_value(
    connection: Connection, case_id: int, column: str, limit: int
) -> list[Transaction]:
    """For each value that the column has in the case, the last transaction with that value."""
    rows = await connection.fetch(
        f"""SELECT {column_list(COLUMNS)} FROM (
            SELECT DISTINCT ON (t.{column}) coalesce(a.transaction_seq, a.seq) AS seq, a.occurred_at
            FROM case_alerts AS c JOIN alerts AS a USING (seq), {alerted_row("a")} AS t
            WHERE case_id = $1 AND t.{column} IS NOT NULL ORDER BY t.{column}, c.seq DESC LIMIT $2
        ) AS last, {row_at("last")} AS t""",
        case_id,
        limit,
    )
    return as_transactions(rows)


async def fetch_case_ids(db: Database, _: None, seqs: Sequence[int]) -> list[int | None]:
    async with db.connection() as connection:
        found = await by_seqs(connection, seqs)
    return [found[seq].case_id if seq in found else None for seq in seqs]


@despite_moves
async def fetch_alerts_of(
    db: Database, query: AlertsQuery, ids: Sequence[int]
) -> list[tuple[Alert | None, list[Alert]]]:
    """For each case, the store's last alert, and a page of its own with the last raised first."""
    async with db.snapshot() as connection:
        rows = await connection.fetch(
            """SELECT ARRAY(
                SELECT seq FROM case_alerts WHERE case_id = wanted AND ($2::bigint IS NULL OR seq < $2)
                ORDER BY seq DESC LIMIT $3
            ) FROM unnest($1::bigint[]) WITH ORDINALITY AS w (wanted, place) ORDER BY place""",
            ids,
            *query,
        )
        rest = f"unnest($1::bigint[]) AS wanted, {_ALERT_AT}, {alerted_row('a')} AS t"
        found = await read_alerts(connection, rest, [seq for (seqs,) in rows for seq in seqs])
        last = await last_alert(connection)
    alerts = {alert.seq: alert for alert in found}
    return [(last, [alerts[seq] for seq in seqs if seq in alerts]) for (seqs,) in rows]


@despite_moves
async def fetch_amounts(db: Database, only_approved: bool, ids: Sequence[int]) -> list[list[CaseAmount]]:
    approved = f"AND seq IN ({_APPROVED})" if only_approved else ""
    async with db.snapshot() as connection:
        rows = await connection.fetch(
            f"""SELECT case_id, currency, sum(amount) FROM case_alerts WHERE case_id = ANY($1) {approved}
            GROUP BY case_id, currency ORDER BY currency""",
            ids,
        )
    found = defaultdict(list)
    for id, currency, total in rows:
        found[id].append(CaseAmount(currency, total))
    return [found[id] for id in ids]
