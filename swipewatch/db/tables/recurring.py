"""Pages and totals of recurring payments. A statement answers for many accounts; None stands for all."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.sql import Parameters, hidden_order
from swipewatch.db.tables.enrichment import category_keys_sql
from swipewatch.domain.enrichment import RecurringDimension, RecurringFilter, RecurringPayment, RecurringTotal

T = TypeVar("T")


class PaymentsQuery(NamedTuple):
    filter: RecurringFilter
    limit: int
    after: str | None
    salt: str | None


class TotalsQuery(NamedTuple):
    filter: RecurringFilter
    by: tuple[RecurringDimension, ...]
    limit: int
    skip: int
    salt: str | None


async def fetch_payments(
    db: Database, query: PaymentsQuery, accounts: list[str | None]
) -> list[list[RecurringPayment]]:
    p = Parameters()
    order = hidden_order("id", query.salt, p)
    beyond = (
        "true" if query.after is None else f"{order} > {hidden_order(p(query.after, 'text'), query.salt, p)}"
    )
    sql = (
        f"SELECT * {_matching(query.filter, accounts, p)} AND {beyond} ORDER BY {order} LIMIT {query.limit:d}"
    )
    return await _for_each(db, accounts, sql, p, RecurringPayment)


async def fetch_totals(
    db: Database, query: TotalsQuery, accounts: list[str | None]
) -> list[list[RecurringTotal]]:
    p = Parameters()
    keys = [dimension.lower() for dimension in query.by]
    ties = [hidden_order(key, query.salt if key == "account" else None, p) for key in keys]
    grouping = ", ".join(["currency", *keys])
    sql = f"""
        SELECT {grouping}, count(*), sum(amount) AS total,
            row_number() OVER (ORDER BY {", ".join(["currency", "sum(amount) DESC", *ties])}) AS place
        {_matching(query.filter, accounts, p)}
        GROUP BY {grouping} ORDER BY place OFFSET {query.skip:d} LIMIT {query.limit:d}
    """
    return await _for_each(db, accounts, sql, p, RecurringTotal)


def _has_any(field: str, values: str) -> str:
    named = f" || ARRAY({category_keys_sql(values)})" if field == "category" else ""
    return f"{field} = ANY({values}{named})"


def _matching(filter: RecurringFilter, accounts: list[str | None], p: Parameters) -> str:
    tests = [_has_any(field, p(values, "text[]")) for field, values in filter.keys]
    tests.append("(owner IS NULL OR account = owner)" if None in accounts else "account = owner")
    if filter.active_at:
        tests.append(f'tstzrange(start, "end") @> {p(filter.active_at, "timestamptz")}')
    if filter.ended_by:
        tests.append(f'"end" <= {p(filter.ended_by, "timestamptz")}')
    return f"FROM recurring_payments WHERE {' AND '.join(tests)}"


@despite_moves
async def _for_each(
    db: Database, accounts: list[str | None], sql: str, p: Parameters, make: Callable[..., T]
) -> list[list[T]]:
    owners = p(accounts, "text[]")
    async with db.snapshot() as connection:
        rows = await connection.fetch(
            f"SELECT owner, found.* FROM unnest({owners}) AS owner, LATERAL ({sql}) AS found", *p.values
        )
    found: dict[str | None, list[T]] = {account: [] for account in accounts}
    for row in rows:
        values = dict(row)
        found[values.pop("owner")].append(make(**values))
    return list(found.values())
