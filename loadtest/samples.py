"""Keys to ask for and transactions to send, drawn from a seed."""

import random
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from typing import Any

import msgspec
import psycopg
from psycopg.rows import dict_row

from loadtest.stores import Store
from swipewatch.db.sql import lateral
from swipewatch.domain.time import Span

Json = dict[str, Any]

_FIELDS = "card account merchant bin last4 network category type location currency tag status label"
_KEYS = 10
_FIRST_AFTER = lateral("""
    SELECT * FROM transactions WHERE occurred_at >= moment AND occurred_at < moment + '1 day'
    ORDER BY occurred_at LIMIT 1""")
_ROWS_AT = f"""
    SELECT DISTINCT ON (place) id, card, account, merchant, left(bin, 6) AS bin, last4, network, category,
        type, location, currency, tags[1] AS tag, status::text, label::text, amount::text,
        array_to_string(tsvector_to_array(words), ' ') AS words
    FROM unnest(%s::timestamptz[]) WITH ORDINALITY AS wanted (moment, place), {_FIRST_AFTER} AS t
    ORDER BY place, occurred_at
"""


def stored_rows(store: Store, seed: int, count: int = 2_000) -> list[Json]:
    """Transactions from all over the year."""
    chance, (start, end) = random.Random(seed), store.year
    moments = [start + (end - start) * chance.random() for _ in range(count)]
    with psycopg.connect(store.settings.database_url, row_factory=dict_row) as connection:
        return connection.execute(_ROWS_AT.encode(), [moments]).fetchall()


def search_terms(rows: list[Json]) -> dict[str, list[Json]]:
    """Filters of one term, by a name such as "merchant, rare": the rarest and commonest values in `rows`."""
    terms: dict[str, list[Json]] = {}
    for field in _FIELDS.split():
        for kind, values in extremes([row[field] for row in rows]).items():
            terms[f"{field}, {kind}"] = [{field: [value]} for value in values]
    words = [word for row in rows for word in (row["words"] or "").split() if word.isalpha()]
    for kind, values in extremes(words).items():
        terms[f"text, {kind}"] = [{"text": word} for word in values]
    for kind, values in extremes([row["amount"] for row in rows]).items():
        terms[f"amount, {kind}"] = [{"amount": {"gte": value, "lte": value}} for value in values]
    amounts = sorted((row["amount"] for row in rows), key=float)
    terms["amount over, rare"] = [{"amount": {"gt": amounts[-1]}}]
    terms["amount over, common"] = [{"amount": {"gt": amounts[len(amounts) // 2]}}]
    return terms


def extremes(values: list[str | None]) -> dict[str, list[str]]:
    """Up to ten from each end of the order by frequency, and at most a tenth of the distinct values."""
    ranked = [value for value, _ in Counter(filter(None, values)).most_common()]
    take = max(1, min(_KEYS, len(ranked) // 10))
    ends = {"common": ranked[:take], "rare": ranked[take:][-take:]}
    return {kind: chosen for kind, chosen in ends.items() if chosen}


def new_transactions(store: Store, seed: int, count: int) -> list[Json]:
    """Of the store's own cards and merchants, as `TransactionInput`s that still need an id and a time."""
    if store.simulation is None:
        sql = """SELECT amount::text, card, account, merchant FROM transactions
            WHERE occurred_at >= %s ORDER BY occurred_at LIMIT %s"""
        rows = store.sql(sql, store.year.start + timedelta(days=seed % 100), count)
        return [dict(zip(("amount", "card", "account", "merchant"), row, strict=True)) for row in rows]
    day = store.year.end + timedelta(days=seed % 1000)
    simulation = replace(store.simulation, per_day=2 * count + seed % 1000)
    (frame,) = simulation.frames(Span(day, day + timedelta(days=1)))
    # One stretch of the day, in order, so that the planted attacks stay whole.
    lines = frame.tail(count).drop("id", "occurredAt", "label", "labelledAt").write_ndjson()
    sent = msgspec.json.Decoder(Json).decode_lines(lines)
    return [{name: value for name, value in row.items() if value is not None} for row in sent]
