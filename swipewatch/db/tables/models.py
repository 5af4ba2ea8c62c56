"""The SQL of stored models, and of the labels that they learn from."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.lookups import row_at
from swipewatch.db.reports.planner import facts
from swipewatch.db.reports.snapshots import Snapshot, reading
from swipewatch.db.sql import Parameters
from swipewatch.db.tables.rates import store_currency
from swipewatch.db.write.lock import Write
from swipewatch.domain.filter import Filter
from swipewatch.domain.models import Model, Trial
from swipewatch.domain.time import Span
from swipewatch.domain.topics import Topic
from swipewatch.domain.transaction import TRACES

TOPIC = Topic.MODELS

_ACTIVE = "(SELECT model_id FROM model_activations ORDER BY id DESC LIMIT 1)"
_MODELS = f"""SELECT description || jsonb_build_object(
    'id', id, 'active', id IS NOT DISTINCT FROM {_ACTIVE}, 'challenging', id IN (TABLE challenger)
) FROM models"""
_END_WON_CHALLENGE = f"DELETE FROM challenger WHERE model_id = {_ACTIVE}"
_KNOWN_FRAUD = "label = 'FRAUD' AND occurred_at >= $1 AND occurred_at < $2 AND labelled_at <= $3"
_BILLED_LATE = f"""
    SELECT count(*) FROM (
        SELECT occurred_at, transaction_seq AS seq FROM field_changes
        WHERE field = 'billing_amount' AND previous IS NULL AND occurred_at >= $1 AND occurred_at < $2
    ) AS billed, {row_at("billed")} AS t WHERE t.outcome IS NOT NULL
"""


class Census(NamedTuple):
    stored: Span  # The part of the span that has transactions which retention has kept.
    transactions: int
    in_main_currency: int
    foreign: int  # Those that are not in the store's currency.
    unconverted: int  # Those that have no billing amount, or had none when they were decided.
    fraud_seqs: list[int]
    fraud_times: list[datetime]  # In order.
    traces: set[str]  # Those of TRACES that some fraud has.


async def find_model(connection: Connection, id: int | None) -> Model | None:
    """With no id, the active one."""
    found = await connection.fetchval(f"{_MODELS} WHERE id = coalesce($1::bigint, {_ACTIVE})", id)
    return msgspec.convert(found, Model) if found else None


async def find_challenger(connection: Connection) -> Model | None:
    found = await connection.fetchval(f"{_MODELS} WHERE id IN (TABLE challenger)")
    return msgspec.convert(found, Model) if found else None


async def fetch_models(db: Database, _: None, ids: list[int]) -> list[Model | None]:
    rows = await db.fetch(f"{_MODELS} WHERE id = ANY($1::bigint[])", ids)
    found = {model["id"]: msgspec.convert(model, Model) for (model,) in rows}
    return [found.get(id) for id in ids]


async def list_models(db: Database, limit: int) -> list[Model]:
    sql = f"{_MODELS} ORDER BY id DESC LIMIT $1"
    return [msgspec.convert(found, Model) for (found,) in await db.fetch(sql, limit)]


async def read_trees(connection: Connection, id: int) -> str:
    return str(await connection.fetchval("SELECT trees FROM models WHERE id = $1", id))


async def read_held_out(db: Database, id: int) -> bytes:
    return bytes((await db.fetch("SELECT held_out FROM models WHERE id = $1", id))[0][0])


async def read_trial(connection: Connection, id: int) -> Trial | None:
    """None for a model that release 0.1.0 trained."""
    sql = "SELECT trial_trees, trial_inputs, trial_risks FROM models WHERE id = $1"
    (row,) = await connection.fetch(sql, id)
    return None if row["trial_trees"] is None else msgspec.convert(tuple(row), Trial)


async def insert_model(write: Write, model: Model, trees: str, held_out: bytes, trial: Trial) -> int:
    write.changed(TOPIC)
    sql = """INSERT INTO models (description, trees, held_out, trial_trees, trial_inputs, trial_risks)
        VALUES ($1, $2, $3, $4, $5, $6) RETURNING id"""
    return int(await write.connection.fetchval(sql, model, trees, held_out, *trial))


async def push_activation(write: Write, id: int | None) -> None:
    write.changed(TOPIC)
    await write.connection.execute(
        f"INSERT INTO model_activations (model_id) SELECT $1::integer WHERE $1 IS DISTINCT FROM {_ACTIVE}", id
    )
    await write.connection.execute(_END_WON_CHALLENGE)


async def pop_activation(write: Write) -> bool:
    write.changed(TOPIC)
    sql = "DELETE FROM model_activations WHERE id = (SELECT max(id) FROM model_activations) RETURNING true"
    popped = bool(await write.connection.fetchval(sql))
    await write.connection.execute(_END_WON_CHALLENGE)
    return popped


async def set_challenger(write: Write, id: int | None) -> None:
    write.changed(TOPIC)
    await write.connection.execute("DELETE FROM challenger")
    if id is not None:
        await write.connection.execute("INSERT INTO challenger VALUES ($1)", id)


async def latest_known_fraud(db: Database, span: Span, now: datetime) -> datetime | None:
    rows = await db.fetch_at_one_moment(
        f"SELECT max(occurred_at) FROM transactions WHERE {_KNOWN_FRAUD}", *span, now
    )
    latest: datetime | None = rows[0][0]
    return latest


async def count_transactions(snapshot: Snapshot, filter: Filter) -> int:
    p = snapshot.parameters()
    source = facts(snapshot, p, filter, [], ["count"])
    [(count,)] = await snapshot.fetch(f"SELECT sum(count)::bigint FROM ({source}) AS facts", p)
    return int(count or 0)


@despite_moves
async def take_census(db: Database, span: Span, now: datetime) -> Census:
    async with reading(db) as snapshot:
        p, span = Parameters(), span & snapshot.stored & Span(snapshot.kept_from)
        source = facts(snapshot, p, Filter(span), [], ["count", "unconverted_count"])
        sql = f"SELECT currency, sum(count)::bigint, sum(unconverted_count)::bigint FROM ({source}) AS facts"
        rows = await snapshot.connection.fetch(f"{sql} GROUP BY currency", *p.values)
        counts = {currency: count for currency, count, _ in rows}
        foreign = sum(counts.values()) - counts.get(await store_currency(snapshot.connection), 0)
        unconverted = sum(row[2] or 0 for row in rows) + await snapshot.connection.fetchval(
            _BILLED_LATE, *span
        )
        columns = ", ".join(["seq", "occurred_at", *(f"{name} IS NOT NULL AS {name}" for name in TRACES)])
        sql = f"SELECT {columns} FROM transactions WHERE {_KNOWN_FRAUD} ORDER BY occurred_at"
        frauds = await snapshot.connection.fetch(sql, *span, now)
    seqs, times = [row["seq"] for row in frauds], [row["occurred_at"] for row in frauds]
    traces = {name for name in TRACES if any(row[name] for row in frauds)}
    sizes = sum(counts.values()), max(counts.values(), default=0)
    return Census(span, *sizes, foreign, unconverted, seqs, times, traces)
