"""Accounts, categories, recurring payments and rates: four tables that are written in the same way."""

from collections.abc import Sequence
from operator import or_

from msgspec.structs import asdict

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.history.accounts import current_attributes, log_attributes
from swipewatch.db.sql import insert_rows
from swipewatch.db.write.lock import Write
from swipewatch.domain.enrichment import Account, Category, E, Entry, RecurringPayment, account_words
from swipewatch.domain.rates import Rate
from swipewatch.domain.topics import Topic

TOPIC = Topic.ENRICHMENT
TABLES: dict[type[Entry], str] = {
    Account: "accounts",
    Category: "categories",
    RecurringPayment: "recurring_payments",
    Rate: "rates",
}
# The category that a row shows whose `category` is `key`: the one with that id, or else the narrowest of
# those that have it as a merchant category code.
_SHOWN = """LATERAL (
    SELECT * FROM categories WHERE id = key OR codes @> ARRAY[lpad(key, greatest(length(key), 4), '0')]
    ORDER BY id = key DESC, cardinality(codes), id LIMIT 1
) AS shown"""


async def find_entries(connection: Connection, kind: type[E], ids: Sequence[str]) -> dict[str, E]:
    columns = ", ".join(map('"{}"'.format, kind.__struct_fields__))
    rows = await connection.fetch(f"SELECT {columns} FROM {TABLES[kind]} WHERE id = ANY($1)", ids)
    return {row["id"]: kind(**row) for row in rows}


async def fetch_accounts(db: Database, _: None, ids: list[str]) -> list[Account | None]:
    async with db.connection() as connection:
        found = await find_entries(connection, Account, ids)
    return [found.get(id) for id in ids]


async def put_entries(write: Write, kind: type[E], entries: Sequence[E], import_id: int | None) -> None:
    """An import keeps the rows that it replaces, so that it can be undone."""
    if not entries:
        return
    table, ids = TABLES[kind], [entry.id for entry in entries]
    if kind is Account:
        await log_attributes(write, ids)
    await write.connection.execute(
        f"""
        WITH old AS (DELETE FROM {table} WHERE id = ANY($1) RETURNING *)
        INSERT INTO replaced_rows SELECT $2, id, to_jsonb(old) FROM old
        WHERE $2::integer IS NOT NULL AND import_id IS DISTINCT FROM $2
        ON CONFLICT (import_id, id) DO UPDATE SET previous = excluded.previous
        """,
        ids,
        import_id,
    )
    words = [
        {"words": account_words(entry.name, entry.attributes)} if isinstance(entry, Account) else {}
        for entry in entries
    ]
    await insert_rows(write.connection, table, list(map(or_, map(asdict, entries), words)))
    write.changed(TOPIC)


async def delete_entries(write: Write, kind: type[Entry], ids: Sequence[str]) -> int:
    if kind is Account:
        await log_attributes(write, list(await current_attributes(write.connection, ids)))
    write.changed(TOPIC)
    return len(
        await write.connection.fetch(f"DELETE FROM {TABLES[kind]} WHERE id = ANY($1) RETURNING id", ids)
    )


async def take_back_entries(write: Write, kind: type[Entry], import_id: int) -> int:
    """Puts back what an import replaced, wherever nothing has replaced it in turn."""
    table, run = TABLES[kind], write.connection.execute
    if kind is Account:
        own = await write.connection.fetch("SELECT id FROM accounts WHERE import_id = $1", import_id)
        await log_attributes(write, [id for (id,) in own])
    gone = await write.connection.fetch(f"DELETE FROM {table} WHERE import_id = $1 RETURNING id", import_id)
    await run(
        f"INSERT INTO {table} SELECT old.* FROM replaced_rows AS r, "
        f"jsonb_populate_record(NULL::{table}, previous) AS old "
        "WHERE r.import_id = $1 AND r.id = ANY($2)",
        import_id,
        [id for (id,) in gone],
    )
    # Undoing a later import must not bring this one's rows back.
    await run(
        "UPDATE replaced_rows AS later SET previous = own.previous FROM replaced_rows AS own "
        "WHERE own.import_id = $1 AND own.id = later.id AND (later.previous ->> 'import_id')::integer = $1",
        import_id,
    )
    await run(
        "DELETE FROM replaced_rows WHERE $1 IN (import_id, (previous ->> 'import_id')::integer)", import_id
    )
    write.changed(TOPIC)
    return len(gone)


async def fetch_categories(db: Database, _: None, keys: list[str]) -> list[Category | None]:
    rows = await db.fetch(f"SELECT key, shown.* FROM unnest($1::text[]) AS key, {_SHOWN}", keys)
    found = {row["key"]: Category(**{name: row[name] for name in Category.__struct_fields__}) for row in rows}
    return [found.get(key) for key in keys]


async def category_names(connection: Connection) -> list[str]:
    """The name and the id of every category."""
    rows = await connection.fetch('SELECT id FROM categories UNION SELECT name COLLATE "C" FROM categories')
    return [name for (name,) in rows if name]


def category_keys_sql(names: str) -> str:
    """Each value of `category` under which a row shows a category with one of these names or ids."""
    return f"""SELECT DISTINCT key FROM categories AS named, LATERAL (
            SELECT named.id UNION SELECT unnest(ARRAY[code, code::integer::text]) FROM unnest(codes) AS code
        ) AS keys (key), {_SHOWN}
        WHERE (named.id = ANY({names}) OR named.name = ANY({names})) AND shown.id = named.id ORDER BY key"""


async def category_keys(connection: Connection, names: Sequence[str]) -> list[str]:
    return [key for (key,) in await connection.fetch(category_keys_sql("$1"), names)]


async def list_categories(db: Database, after: str | None, limit: int) -> list[str]:
    rows = await db.fetch("SELECT id FROM categories WHERE id > $1 ORDER BY id LIMIT $2", after or "", limit)
    return [id for (id,) in rows]
