"""Rules and their versions."""

from collections.abc import Sequence

import asyncpg
from msgspec.structs import astuple

from swipewatch.db.amounts import BILLING_AMOUNT
from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.reports.filters import IS_UNDER_REVIEW, where
from swipewatch.db.sql import Parameters
from swipewatch.db.tables.rates import store_currency
from swipewatch.db.write.lock import Write
from swipewatch.domain.filter import Filter
from swipewatch.domain.money import ZERO
from swipewatch.domain.rules import Rule, RuleMode, StoppedAmounts, TrackRecord
from swipewatch.domain.topics import Topic

_AMOUNTS = f"t.currency, abs(t.amount), abs({BILLING_AMOUNT})"
_COLUMNS = ", ".join(Rule.__struct_fields__)


def _rule(row: asyncpg.Record) -> Rule:
    return Rule(**{**row, "mode": RuleMode(row["mode"])})


async def current_rules(connection: Connection) -> list[Rule]:
    """By name."""
    rows = await connection.fetch(
        f"SELECT DISTINCT ON (name) {_COLUMNS} FROM rule_versions ORDER BY name, version DESC"
    )
    return [_rule(row) for row in rows if not row["deleted"]]


async def armed_rules(connection: Connection) -> list[Rule]:
    """Those that are live or in shadow."""
    return [rule for rule in await current_rules(connection) if rule.mode is not RuleMode.OFF]


async def versions(connection: Connection, name: str, limit: int, through: int | None = None) -> list[Rule]:
    """The newest first."""
    rows = await connection.fetch(
        f"SELECT {_COLUMNS} FROM rule_versions WHERE name = $1 AND version <= coalesce($2, version) "
        "ORDER BY version DESC LIMIT $3",
        name,
        through,
        limit,
    )
    return [_rule(row) for row in rows]


async def fetch_versions(db: Database, _: None, wanted: Sequence[tuple[str, int]]) -> list[Rule]:
    rows = await db.fetch(
        f"SELECT {_COLUMNS} FROM rule_versions JOIN unnest($1::text[], $2::int[]) AS w (name, version) "
        "USING (name, version)",
        *zip(*wanted, strict=True),
    )
    found = {(row["name"], row["version"]): _rule(row) for row in rows}
    return [found[key] for key in wanted]


async def last_versions(connection: Connection, names: Sequence[str]) -> dict[str, int]:
    """Of those of these rules that have ever been saved."""
    sql = "SELECT name, max(version) FROM rule_versions WHERE name = ANY($1) GROUP BY name"
    return {row[0]: row[1] for row in await connection.fetch(sql, names)}


async def insert_versions(write: Write, versions: Sequence[Rule]) -> None:
    places = ", ".join(f"${place}" for place, _ in enumerate(Rule.__struct_fields__, 1))
    sql = f"INSERT INTO rule_versions ({_COLUMNS}) VALUES ({places})"
    await write.connection.executemany(sql, map(astuple, versions))
    write.changed(Topic.RULES)


async def track_record(connection: Connection, name: str, filter: Filter) -> TrackRecord:
    """Of the transactions decided since the rule was first saved."""
    p = Parameters()
    rule, picked = p(name, "text"), where(filter, p)
    rows = await connection.fetch(
        f"""
        SELECT currency, count(*) FILTER (WHERE hit), count(*) FILTER (WHERE pending),
            count(*) FILTER (WHERE hit AND fraud),
            count(*) FILTER (WHERE fraud),
            {_stopped("amount")}, {_stopped("billed")}, count(*) FILTER (WHERE billed IS NULL)
        FROM (
            SELECT {_AMOUNTS}, true, t.label IS NOT DISTINCT FROM 'FRAUD', {IS_UNDER_REVIEW}
            FROM transactions AS t WHERE t.rules @> ARRAY[{rule}] AND {picked}
            UNION ALL
            SELECT {_AMOUNTS}, false, true, false FROM transactions AS t
            WHERE t.label = 'FRAUD' AND t.outcome IS NOT NULL AND (t.rules @> ARRAY[{rule}]) IS NOT TRUE
                AND t.received_at >= (SELECT min(saved_at) FROM rule_versions WHERE name = {rule})
                AND {picked}
        ) AS judged (currency, amount, billed, hit, fraud, pending)
        GROUP BY currency ORDER BY currency""",
        *p.values,
    )
    hits, pending, caught, frauds, unconverted = (
        sum(row[place] for row in rows) for place in (1, 2, 3, 4, 11)
    )
    billed = (sum((row[place] for row in rows), ZERO) for place in (8, 9, 10))
    amounts = [StoppedAmounts(row[0], *row[5:8]) for row in rows]
    billing = StoppedAmounts(await store_currency(connection), *billed)
    return TrackRecord(hits, pending, caught, frauds, amounts, billing, unconverted)


def _stopped(amount: str) -> str:
    """The sums of `StoppedAmounts`."""
    parts = "hit AND fraud", "NOT hit", "NOT fraud AND NOT pending"
    return ", ".join(f"coalesce(sum({amount}) FILTER (WHERE {part}), 0.0000)" for part in parts)
