"""The list of accounts: those that are named, that have a transaction, or that have a recurring payment."""

from collections.abc import Sequence

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.sql import Parameters, hidden_order, words_query


@despite_moves
async def list_accounts(
    db: Database,
    words: Sequence[str] | None,
    after: str | None,
    limit: int,
    salt: str | None,
    also: Sequence[str] = (),
) -> list[str]:
    """With `words`, only those whose name has a word that begins with each, and those in `also`."""
    p = Parameters()
    if words is None:
        start, cut = (p(after or "", "text"), f"LIMIT {limit:d}") if salt is None else ("''", "")
        sources = _following(db, start, cut)
    else:
        query = words_query(words, p)
        sources = [f"SELECT id FROM accounts WHERE words @@ {query}", f"SELECT unnest({p(also, 'text[]')})"]
    order = hidden_order("id", salt, p)
    beyond = "true" if after is None else f"{order} > {hidden_order(p(after, 'text'), salt, p)}"
    async with db.snapshot() as connection:
        rows = await connection.fetch(
            f"SELECT id FROM ({' UNION '.join(sources)}) AS known "
            f"WHERE {beyond} ORDER BY {order} LIMIT {limit:d}",
            *p.values,
        )
    return [id for (id,) in rows]


@despite_moves
async def accounts_beginning(db: Database, prefixes: Sequence[str], limit: int) -> list[str]:
    """The first ids that begin with one of these and go on after it."""
    p = Parameters()
    sources = [
        source for prefix in prefixes for source in _following(db, p(prefix, "text"), f"LIMIT {limit:d}")
    ]
    async with db.snapshot() as connection:
        rows = await connection.fetch(f"SELECT id FROM ({' UNION '.join(sources)}) AS known", *p.values)
    return sorted(id for (id,) in rows if id.startswith(tuple(prefixes)))[:limit]


def _following(db: Database, start: str, limit: str) -> list[str]:
    """A query for each table that names accounts, which gives its ids after `start`, in order."""
    hops = (
        db.backend.distinct(table, "account", start, limit)
        for table in ("transactions", "recurring_payments")
    )
    return [f"(SELECT id FROM accounts WHERE id > {start} ORDER BY id {limit})", *hops]


async def fetch_described(db: Database, _: None, ids: list[str]) -> list[bool]:
    """Whether each account is known apart from any transaction."""
    rows = await db.fetch(
        "SELECT EXISTS (SELECT FROM accounts WHERE id = key) "
        "OR EXISTS (SELECT FROM recurring_payments WHERE account = key) "
        "FROM unnest($1::text[]) WITH ORDINALITY AS wanted(key, place) ORDER BY place",
        ids,
    )
    return [known for (known,) in rows]
