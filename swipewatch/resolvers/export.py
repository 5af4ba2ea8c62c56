"""Reads exports as data frames. No connection is held between frames, however slow the client is."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import msgspec
import polars as pl
from pydantic.alias_generators import to_snake

from swipewatch.access.pseudonyms import Pseudonyms
from swipewatch.access.scoped_view import open_columns
from swipewatch.db.connection.database import Database
from swipewatch.db.reports.filter_batches import split
from swipewatch.db.reports.page_sql import PageQuery
from swipewatch.db.reports.pages import fetch_pages
from swipewatch.db.tables import adjustments as stored_adjustments
from swipewatch.db.tables import rates as stored_rates
from swipewatch.db.tables.enrichment import fetch_accounts, fetch_categories
from swipewatch.db.tables.imports import find_imports
from swipewatch.db.tables.rejected import list_rejected, rejected_columns
from swipewatch.db.write.versions import arrivals
from swipewatch.domain.adjustment_reasons import anonymised_reason
from swipewatch.domain.adjustments import Adjustment
from swipewatch.domain.amounts import DERIVED
from swipewatch.domain.caller import Role
from swipewatch.domain.fields import Privacy, ValueType
from swipewatch.domain.filter import Compare, Filter
from swipewatch.domain.imports import ADJUSTMENT_COLUMNS, EXPORTED_AFTER, EXPORTED_LAST, REJECTION_COLUMNS
from swipewatch.domain.ordering import Direction, Position
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rates import Rate
from swipewatch.domain.scope import Scope
from swipewatch.domain.transaction import (
    API_NAMES,
    FIELDS,
    LATE_FIELDS,
    Outcome,
    Status,
    Transaction,
    TransactionInput,
    names_with,
)
from swipewatch.ingest.validate import LATER_CONTENT
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.entities import card_of
from swipewatch.resolvers.payments import store_currency
from swipewatch.resolvers.runtime import Runtime

# All that can be sent, by the API's names, so `import` reads an export as it is; and what we add to it.
# The columns that release 0.1.0 wrote keep their places.
_LATER = [API_NAMES[name] for name in (*LATER_CONTENT, *LATE_FIELDS)]
_COLUMNS = [
    *(
        name
        for sent in TransactionInput.__struct_encode_fields__
        if sent not in _LATER
        for name in (sent, *EXPORTED_AFTER.get(sent, ()))
    ),
    *_LATER,
    *EXPORTED_LAST,
]
_TYPES = {
    ValueType.AMOUNT: pl.Decimal(18, 4),
    ValueType.TIME: pl.Datetime("us", "UTC"),
    ValueType.NUMBER: pl.Float64(),
}
_DECLARED = {API_NAMES[name]: field.value_type for name, field in FIELDS.items()}
_SCHEMA = pl.Schema({name: _TYPES.get(_DECLARED.get(name, ValueType.TEXT), pl.String()) for name in _COLUMNS})
_DERIVED_FROM = {
    "cardDisplay": "card",
    "accountName": "account",
    "categoryName": "category",
    "billingCurrency": "billing_amount",
}
_READ = frozenset(FIELDS).difference(names_with(Privacy.INTERNAL))

R = TypeVar("R", Adjustment, Rate)


class Export(NamedTuple):
    frames: AsyncIterator[pl.DataFrame]
    schema: pl.Schema


async def transactions(context: Context, filter: Filter, *, anonymised: bool = False) -> Export:
    """Those that had arrived when the export began, oldest first. A refusal comes now, not later."""
    db, caller = context.runtime.db, context.caller
    veil = context.runtime.pseudonyms if anonymised or caller.role is Role.ANONYMOUS else None
    schema = _SCHEMA if caller.scope is None else _scoped_schema(caller.scope)
    filters, filter_key = split(filter.narrowed(Compare("seq", "<=", await arrivals(db))))
    size = db.settings.limits.export_page_rows

    async def page(after: Position | None) -> list[Transaction]:
        query = PageQuery(filters, Direction.ASC, size, _READ, after=after)
        (rows,) = await fetch_pages(db, query, [filter_key])
        return rows

    async def frames(rows: list[Transaction]) -> AsyncIterator[pl.DataFrame]:
        while rows:
            yield await _frame(context, rows, schema, veil)
            rows = await page(Position(rows[-1].occurred_at, rows[-1].seq)) if len(rows) == size else []

    return Export(frames(await page(None)), schema)


def adjustments(runtime: Runtime, *, anonymised: bool = False) -> Export:
    """All of them, in order of id. An increment that was blocked has the status DECLINED."""
    db, veil = runtime.db, runtime.pseudonyms

    def cells(each: Adjustment) -> tuple[object, ...]:
        ids, reason = (each.id, each.transaction_id), each.reason
        if anonymised:
            ids = (veil.of("adjustment", each.id), veil.of("transaction", each.transaction_id))
            reason = anonymised_reason(reason)
        status = Status.DECLINED if each.outcome is Outcome.BLOCK else None
        return *ids, each.kind, each.occurred_at, each.amount, reason, status, each.received_at

    schema = pl.Schema({name: _SCHEMA.get(name, pl.String()) for name in ADJUSTMENT_COLUMNS})
    schema["receivedAt"] = schema["occurredAt"]
    return _by_id(db, stored_adjustments.page, cells, schema)


def rates(db: Database) -> Export:
    """By currency, and then oldest first. A rate is text, since no column type holds all its digits."""
    schema = pl.Schema({"currency": pl.String(), "from": _TYPES[ValueType.TIME], "rate": pl.String()})
    return _by_id(db, stored_rates.page, lambda each: (each.currency, each.start, f"{each.rate:f}"), schema)


def _by_id(
    db: Database,
    page: Callable[[Database, str, int], Awaitable[list[R]]],
    cells: Callable[[R], tuple[object, ...]],
    schema: pl.Schema,
) -> Export:
    async def frames() -> AsyncIterator[pl.DataFrame]:
        after = ""
        while rows := await page(db, after, db.settings.limits.export_page_rows):
            yield pl.DataFrame(list(map(cells, rows)), schema, orient="row")
            after = rows[-1].id

    return Export(frames(), schema)


async def rejected_rows(db: Database, import_id: int | None) -> Export:
    """An import's, or else the API's: each row's own columns, then its line and what was wrong."""
    if import_id is not None and await find_imports(db, None, [import_id]) == [None]:
        raise Refusal("there is no import with this id", code="NOT_FOUND")
    columns = [name for name in await rejected_columns(db, import_id) if name not in REJECTION_COLUMNS]
    schema = pl.Schema(dict.fromkeys([*columns, *REJECTION_COLUMNS], pl.String))

    async def frames() -> AsyncIterator[pl.DataFrame]:
        after = None
        while rows := await list_rejected(
            db, import_id, after=after, limit=max(1, 20 * db.settings.limits.export_page_rows // len(schema))
        ):
            cells = [
                (
                    *(_text((row.content or {}).get(name)) for name in columns),
                    *(
                        row.source,
                        str(row.line),
                        "; ".join(problem.message for problem in row.errors),
                        row.text,
                    ),
                )
                for row in rows
            ]
            yield pl.DataFrame(cells, schema, orient="row")
            after = rows[-1].id

    return Export(frames(), schema)


def _scoped_schema(scope: Scope) -> pl.Schema:
    shown = open_columns(scope.revealed)
    return pl.Schema(
        {name: type_ for name, type_ in _SCHEMA.items() if _DERIVED_FROM.get(name, to_snake(name)) in shown}
    )


async def _frame(
    context: Context, rows: list[Transaction], schema: pl.Schema, veil: Pseudonyms | None
) -> pl.DataFrame:
    db, own_accounts = context.runtime.db, context.own_accounts
    accounts, categories = (
        list({key for t in rows if (key := getattr(t, name))}) for name in ("account", "category")
    )
    category_names = {
        key: found.name
        for key, found in zip(categories, await fetch_categories(db, None, categories), strict=True)
        if found
    }
    if veil:
        names: dict[str, str | None] = {account: veil.account_name(account) for account in accounts}
        displays = [t.card and veil.card_display(t.card, t.bin) for t in rows]
    else:
        named = accounts if own_accounts is None else list(own_accounts.intersection(accounts))
        names = {found.id: found.name for found in await fetch_accounts(db, None, named) if found}
        displays = [card and card.display for card in map(card_of, rows)]
    derived: dict[str, Sequence[Any]] = {
        "cardDisplay": displays,
        "accountName": [names.get(t.account or "") for t in rows],
        "categoryName": [category_names.get(t.category or "") for t in rows],
        "bin": [t.bin and t.bin[:6] for t in rows],
        "billingCurrency": [await store_currency(context)] * len(rows),
        **{
            API_NAMES[name]: list(map(each.read, rows))
            for name, each in DERIVED.items()
            if API_NAMES[name] in schema
        },
    }
    shown = list(map(veil.anonymised, rows)) if veil else rows

    def column(name: str) -> Sequence[Any]:
        values = derived.get(name) or list(map(attrgetter(to_snake(name)), shown))
        return list(map(_text, values)) if _DECLARED.get(name) in (ValueType.LIST, ValueType.JSON) else values

    return pl.DataFrame({name: column(name) for name in schema}, schema)


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()
